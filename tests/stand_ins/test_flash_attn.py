"""FlashAttention's functions, against a softmax written out for each sequence."""

import itertools

import pytest

torch = pytest.importorskip("torch")


def attention(q, k, v, scale=None, window=(9, 9), slopes=None):
    """For one sequence of ``(length, heads, channels)``. The last query faces the last key."""
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = torch.einsum("qhc,khc->hqk", q, k) * (scale or q.shape[2] ** -0.5)
    ahead = torch.arange(len(k)) - torch.arange(len(q))[:, None] - len(k) + len(q)
    if slopes is not None:
        scores = scores - slopes[:, None, None] * ahead.abs()
    weights = scores.exp() * ((-window[0] <= ahead) & (ahead <= window[1]))
    return torch.einsum("hqk,khc->qhc", weights / weights.sum(2, True).clamp(min=1e-30), v)


def starts(lengths):
    return torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({}, {}),
        ({"softmax_scale": 0.1}, {"scale": 0.1}),
        ({"causal": True}, {"window": (9, 0)}),
        ({"window_size": (1, 2)}, {"window": (1, 2)}),
        ({"alibi_slopes": torch.arange(4.0)}, {"slopes": torch.arange(4.0)}),
    ],
)
def test_sequences_attend_within_themselves(load, given, meant):
    q_lengths, k_lengths = [3, 0, 5, 3, 2], [4, 1, 2, 4, 0]
    q, kv = torch.randn(13, 4, 8, requires_grad=True), torch.randn(11, 2, 2, 8, requires_grad=True)
    found = load("flash_attn").flash_attn_varlen_kvpacked_func(
        q, kv, starts(q_lengths), starts(k_lengths), 5, 4, **given
    )
    sequences = zip(q.split(q_lengths), kv.split(k_lengths), strict=True)
    expected = torch.cat([attention(a, *b.unbind(1), **meant) for a, b in sequences])
    torch.testing.assert_close(found, expected)
    upstream = torch.randn_like(q)
    gradients = (torch.autograd.grad(y, [q, kv], upstream) for y in (found, expected))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_packing_gives_halves(load, dtype):
    flash, old = load("flash_attn"), load("flash_attn.flash_attn_interface")
    qkv, cuts = torch.randn(2, 5, 3, 2, 4).to(dtype), starts([5, 5])
    expected = torch.stack([attention(*item.float().unbind(1), 0.3) for item in qkv]).to(dtype)
    flat = qkv.flatten(0, 1)
    for found in (
        flash.flash_attn_qkvpacked_func(qkv, 0.0, 0.3),
        flash.flash_attn_kvpacked_func(qkv[:, :, 0], qkv[:, :, 1:], softmax_scale=0.3),
        flash.flash_attn_func(*qkv.unbind(2), 0.0, 0.3),
        flash.flash_attn_varlen_qkvpacked_func(flat, cuts, max_seqlen=5, softmax_scale=0.3),
        old.flash_attn_unpadded_func(*flat.unbind(1), cuts, cuts, 5, 5, 0.0, 0.3, False, False),
    ):
        torch.testing.assert_close(found.view_as(expected), expected)


def test_dropout_zeroes_some_weights_and_scales_the_rest(load):
    found = load("flash_attn").flash_attn_qkvpacked_func(torch.ones(50, 1, 3, 1, 1), dropout_p=0.5)
    assert found.unique().tolist() == [0, 2]


def test_padding_comes_off_and_goes_back(load):
    padding, x = load("flash_attn.bert_padding"), torch.randn(2, 3, 4)
    mask = torch.tensor([[True, False, True], [True, False, False]])
    rows, places, cuts, longest, _ = padding.unpad_input(x, mask)
    assert (rows.tolist(), cuts.tolist(), longest) == (x[mask].tolist(), [0, 2, 3], 2)
    assert torch.equal(padding.pad_input(rows, places, 2, 3), x * mask[..., None])


def test_what_is_wrong_or_absent_is_named(load):
    flash, qkv = load("flash_attn"), torch.ones(4, 3, 1, 1)
    with pytest.raises(ValueError, match="cu_seqlens"):
        flash.flash_attn_varlen_qkvpacked_func(qkv, starts([5]), 5)
    with pytest.raises(NotImplementedError, match="softcap"):
        flash.flash_attn_qkvpacked_func(qkv[None], softcap=1.0)
    with pytest.raises(NotImplementedError, match="flash_attn_with_kvcache"):
        flash.flash_attn_with_kvcache(qkv)
