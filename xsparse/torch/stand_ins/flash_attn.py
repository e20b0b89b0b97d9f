"""FlashAttention 2's functions, by PyTorch's own attention."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ._publishing import Modules, absent, by_name, refuse


class _Options(NamedTuple):
    """What follows the tensors in each function, in FlashAttention's order."""

    dropout_p: float = 0.0
    softmax_scale: float | None = None
    causal: bool = False
    window_size: tuple[int, int] = (-1, -1)
    softcap: float = 0.0
    alibi_slopes: Tensor | None = None
    deterministic: bool = False
    return_attn_probs: bool = False
    block_table: Tensor | None = None


def _options(arguments: tuple[object, ...], named: dict[str, object]) -> _Options:
    options = _Options(*arguments, **named)  # type: ignore[arg-type]
    if options.softcap or options.return_attn_probs or options.block_table is not None:
        refuse("flash_attn's softcap, return_attn_probs or block_table")
    return options


def _attend(q: Tensor, k: Tensor, v: Tensor, options: _Options) -> Tensor:
    """Attend within each item of ``(items, length, heads, channels)``."""
    dtype = torch.promote_types(q.dtype, torch.float32) if q.is_cpu else q.dtype
    queries, keys, values = (each.transpose(1, 2).to(dtype) for each in (q, k, v))
    attended = functional.scaled_dot_product_attention(
        queries,
        keys,
        values,
        _bias(queries, keys, options),
        options.dropout_p,
        scale=options.softmax_scale,
        enable_gqa=q.shape[2] != k.shape[2],
    )
    return attended.transpose(1, 2).to(q.dtype).contiguous()


def _bias(queries: Tensor, keys: Tensor, options: _Options) -> Tensor | None:
    """Return what is added to the scores. The last query lines up with the last key."""
    left, right = options.window_size
    right = 0 if options.causal else right
    if left < 0 and right < 0 and options.alibi_slopes is None:
        return None
    query_places, key_places = (
        torch.arange(-each.shape[2], 0, device=each.device) for each in (queries, keys)
    )
    ahead = key_places - query_places[:, None]
    bias = queries.new_zeros(ahead.shape)
    if options.alibi_slopes is not None:
        bias = (-options.alibi_slopes[..., None, None] * ahead.abs()).to(queries.dtype)
    is_hidden = ((ahead < -left) & (left >= 0)) | ((ahead > right) & (right >= 0))
    return bias.masked_fill(is_hidden, -torch.inf)


def _starts(cu_seqlens: Tensor, rows: int) -> list[int]:
    starts: list[int] = cu_seqlens.tolist()
    if not starts or starts != sorted(starts) or starts[0] < 0 or starts[-1] > rows:
        raise ValueError(f"cu_seqlens must rise from 0 to at most {rows} rows, got {cu_seqlens}")
    return starts


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    *arguments: object,
    **named: object,
) -> Tensor:
    """Sequences of the same lengths are one batch, so nothing is padded."""
    options = _options(arguments, named)
    q_starts, k_starts = _starts(cu_seqlens_q, len(q)), _starts(cu_seqlens_k, len(k))
    if len(q_starts) != len(k_starts):
        raise ValueError(f"q has {len(q_starts) - 1} sequences, but k has {len(k_starts) - 1}")
    by_lengths = collections.defaultdict(list)
    for item in range(len(q_starts) - 1):
        lengths = q_starts[item + 1] - q_starts[item], k_starts[item + 1] - k_starts[item]
        if all(lengths):
            by_lengths[lengths].append(item)
    if not by_lengths:
        return q * 0

    def rows(starts: Tensor, side: int) -> list[Tensor]:
        return [
            (starts[items, None] + torch.arange(lengths[side], device=q.device)).flatten()
            for lengths, items in by_lengths.items()
        ]

    def batches(x: Tensor, chosen: list[Tensor]) -> list[Tensor]:
        parts = x.index_select(0, torch.cat(chosen)).split_with_sizes(list(map(len, chosen)))
        counts = map(len, by_lengths.values())
        return [part.view(n, -1, *x.shape[1:]) for part, n in zip(parts, counts, strict=True)]

    q_rows, k_rows = rows(cu_seqlens_q.to(q.device), 0), rows(cu_seqlens_k.to(q.device), 1)
    slopes, attended = options.alibi_slopes, []
    sides = batches(q, q_rows), batches(k, k_rows), batches(v, k_rows)
    for items, queries, keys, values in zip(by_lengths.values(), *sides, strict=True):
        if slopes is not None and slopes.ndim == 2:
            options = options._replace(alibi_slopes=slopes[items])
        attended.append(_attend(queries, keys, values, options).flatten(0, 1))
    result = q.new_zeros(len(q), *attended[0].shape[1:])
    return result.index_copy_(0, torch.cat(q_rows), torch.cat(attended))


def flash_attn_varlen_kvpacked_func(
    q: Tensor, kv: Tensor, *arguments: object, **named: object
) -> Tensor:
    k, v = kv.unbind(1)
    return flash_attn_varlen_func(q, k, v, *arguments, **named)  # type: ignore[arg-type]


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, *arguments: object, **named: object
) -> Tensor:
    q, k, v = qkv.unbind(1)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *arguments, **named
    )


def flash_attn_func(q: Tensor, k: Tensor, v: Tensor, *arguments: object, **named: object) -> Tensor:
    return _attend(q, k, v, _options(arguments, named))


def flash_attn_kvpacked_func(q: Tensor, kv: Tensor, *arguments: object, **named: object) -> Tensor:
    k, v = kv.unbind(2)
    return flash_attn_func(q, k, v, *arguments, **named)


def flash_attn_qkvpacked_func(qkv: Tensor, *arguments: object, **named: object) -> Tensor:
    q, k, v = qkv.unbind(2)
    return flash_attn_func(q, k, v, *arguments, **named)


def _version_1(function: Callable[..., Tensor], leading: int) -> Callable[..., Tensor]:
    """Give a function its old spelling. `leading` counts the arguments before the options."""
    names = "dropout_p", "softmax_scale", "causal", "return_attn_probs", "deterministic"

    def call(*arguments: object, **named: object) -> Tensor:
        named |= dict(zip(names, arguments[leading:], strict=False))
        if named.get("causal") and function is not flash_attn_varlen_qkvpacked_func:
            refuse("causal attention across sequences, as flash_attn 1 aligned it")
        return function(*arguments[:leading], **named)

    return call


def index_first_axis(input: Tensor, indices: Tensor) -> Tensor:
    return input[indices]


def unpad_input(
    hidden_states: Tensor, attention_mask: Tensor, unused_mask: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor, int, Tensor]:
    present = attention_mask if unused_mask is None else attention_mask + unused_mask
    lengths, used = (mask.sum(-1, dtype=torch.int32) for mask in (present, attention_mask))
    rows = present.flatten().nonzero()[:, 0]
    starts = functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
    return hidden_states.flatten(0, 1)[rows], rows, starts, int(lengths.max()), used


def pad_input(hidden_states: Tensor, indices: Tensor, batch: int, seqlen: int) -> Tensor:
    padded = hidden_states.new_zeros(batch, seqlen, *hidden_states.shape[1:])
    return padded.index_put_((indices // seqlen, indices % seqlen), hidden_states)


_FUNCTIONS = {
    **by_name(flash_attn_func, flash_attn_kvpacked_func, flash_attn_qkvpacked_func),
    **by_name(flash_attn_varlen_func, flash_attn_varlen_kvpacked_func),
    **by_name(flash_attn_varlen_qkvpacked_func),
    **absent("flash_attn", "flash_attn_with_kvcache"),
}
MODULES: Modules = {
    "flash_attn": {"__version__": "2.8.3", **_FUNCTIONS},
    "flash_attn.bert_padding": by_name(index_first_axis, pad_input, unpad_input),
    "flash_attn.flash_attn_interface": {
        **_FUNCTIONS,
        "flash_attn_unpadded_func": _version_1(flash_attn_varlen_func, 7),
        "flash_attn_unpadded_kvpacked_func": _version_1(flash_attn_varlen_kvpacked_func, 6),
        "flash_attn_unpadded_qkvpacked_func": _version_1(flash_attn_varlen_qkvpacked_func, 3),
    },
}
