"""The extensions for rotated boxes and voxels, on shapes whose answers are known by arithmetic."""

import math

import numpy as np
import pytest

torch = pytest.importorskip("torch")
oracles = pytest.importorskip("tests.stand_ins.oracles")
integers = oracles.integers

# A bar that leans from x towards y, a square along it, and that square's mirror image.
BOXES = torch.tensor(
    [[0, 0, 0, 8, 2, 2, math.pi / 4], [2, 2, 0, 1, 1, 2, 0], [2, -2, 0, 1, 1, 2, 0]]
)
FLAT = BOXES[:, [0, 1, 3, 4, 6]]
OVERLAPS = torch.tensor([[16.0, 1, 0], [1, 1, 0], [0, 0, 1]])
IOU = torch.tensor([[1, 1 / 16, 0], [1 / 16, 1, 0], [0, 0, 1]])
MIRRORED = [0, 2, 1]


def filled(kernel, shape, *inputs, **options):
    kernel(*inputs, out := torch.full(shape, torch.nan), **options)
    return out


def test_overlaps_turn_from_x_towards_y(load, device):
    pcdet, mmcv, close = load("iou3d_nms_cuda"), load("mmcv.ops"), torch.testing.assert_close
    close(filled(pcdet.boxes_overlap_bev_gpu, (3, 3), BOXES, BOXES), OVERLAPS)
    close(filled(pcdet.boxes_iou_bev_cpu, (3, 3), BOXES, BOXES), IOU)
    paired = filled(pcdet.paired_boxes_overlap_bev_gpu, (3, 1), BOXES, BOXES[[1, 0, 0]])
    close(paired[:, 0], torch.tensor([1.0, 1, 0]))
    close(mmcv.boxes_iou3d(BOXES, BOXES), IOU)
    close(mmcv.box_iou_rotated(FLAT, FLAT, "iof"), OVERLAPS / OVERLAPS.diag()[:, None])
    kernel = load("mmcv._ext").box_iou_rotated
    close(filled(kernel, (9,), FLAT, FLAT, mode_flag=0, aligned=False), IOU.flatten())


def test_older_boxes_turn_the_other_way(load, device):
    corners = torch.cat([FLAT[:, :2] - FLAT[:, 2:4] / 2, FLAT[:, :2] + FLAT[:, 2:4] / 2], 1)
    corners = torch.cat([corners, FLAT[:, 4:]], 1)
    found = filled(load("iou3d_cuda").boxes_iou_bev_gpu, (3, 3), corners, corners)
    torch.testing.assert_close(found[0], IOU[0, MIRRORED])
    found = load("mmcv.ops").box_iou_rotated(FLAT, FLAT, clockwise=False)
    torch.testing.assert_close(found[0], IOU[0, MIRRORED])


def test_kittis_evaluation_is_replaced(load, device, tmp_path, monkeypatch):
    (tmp_path / "kitti_object_eval_python").mkdir()
    (tmp_path / "kitti_object_eval_python" / "rotate_iou.py").write_text("raise SystemError")
    monkeypatch.syspath_prepend(tmp_path)
    evaluate = load("kitti_object_eval_python.rotate_iou").rotate_iou_gpu_eval
    bar, square = FLAT[:1].double().numpy(), FLAT[2:].double().numpy()
    found = [evaluate(bar, square, criterion).item() for criterion in (-1, 0, 1, 2)]
    np.testing.assert_allclose(found, [1 / 16, 1, 1 / 16, 1], rtol=1e-5)
    assert evaluate(bar[:0], square).shape == (0, 1)


def test_suppression_keeps_what_an_untrained_network_gives(load, device):
    boxes = torch.cat([BOXES, BOXES[:1] * torch.nan, BOXES[:1] * 1e30])
    module, keep = load("iou3d_nms_cuda"), torch.zeros(5, dtype=torch.int64)
    assert keep[: module.nms_gpu(boxes, keep, 0.05)].tolist() == [0, 2, 3, 4]
    assert module.nms_gpu(boxes, keep, 0.07) == module.nms_normal_gpu(boxes, keep, 0.05) == 5
    assert module.nms_gpu(boxes[:0], keep[:0], 0.05) == 0


def test_mmcv_suppresses_by_score(load, device):
    ops, extension, scores = load("mmcv.ops"), load("mmcv._ext"), torch.tensor([0.5, 0.9, 0.1])
    assert ops.nms3d(BOXES, scores, 0.05).tolist() == [1, 2]
    assert ops.nms3d_normal(BOXES, scores, 0.05).tolist() == [1, 0, 2]
    kept, places = ops.nms_rotated(FLAT, scores, 0.05)
    assert (places.tolist(), kept[:, 5].tolist()) == ([1, 2], scores[1:].tolist())
    order, keep, count = torch.tensor([1, 0, 2]), torch.zeros(3).long(), torch.tensor(0)
    assert extension.nms_rotated(FLAT, scores, order, FLAT[order], [], 0.05, 0).tolist() == [1, 2]
    extension.iou3d_nms3d_forward(BOXES, keep, count, nms_overlap_thresh=0.05)
    assert keep[:count].tolist() == [0, 2]
    touching = torch.tensor([[0.0, 0, 1, 1], [1, 0, 2, 1]])  # They share pixels if ends count.
    assert [len(extension.nms(touching, scores[:2], 0.3, offset)) for offset in (0, 1)] == [2, 1]
    infinite = torch.tensor([0.5, torch.inf, -torch.inf])
    assert extension.nms(touching[[0, 0, 0]], infinite, 0.3, 0).tolist() == [1]


def test_points_in_boxes(load, device):
    points = torch.tensor([[2, 2, -0.5], [2, -2, 0.5], [2.505, -2, 0.5], [2, 2, 1.5]])
    module, out = load("roiaware_pool3d_cuda"), integers(2, 4)
    module.points_in_boxes_gpu(torch.stack([BOXES, BOXES.flip(0)]), points.expand(2, 4, 3), out)
    assert out.tolist() == [[0, 2, -1, -1], [1, 0, -1, -1]]
    module.points_in_boxes_cpu(BOXES, points, out := integers(3, 4))  # With a margin of 1 cm.
    assert out.tolist() == [[1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 1, 0]]
    mmcv = load("mmcv.ops")  # Its boxes stand on their z.
    assert mmcv.points_in_boxes_part(points[None], BOXES[None]).tolist() == [[-1, 2, -1, 0]]
    assert mmcv.points_in_boxes_all(points[None], BOXES[None])[0, 3].tolist() == [1, 1, 0]


@pytest.mark.parametrize("method", [0, 1])
def test_pooling_over_the_voxels_of_a_box(load, device, method):
    """The bar is cut in two along its length, and a voxel keeps two points."""
    points = torch.tensor([[1.0, 1, 0], [5, 5, 0], [-1, -1, 0], [2, 2, 0], [1, 2, 0]])
    features, module = torch.randn(5, 3, requires_grad=True), load("roiaware_pool3d_cuda")
    argmax, members, out = (
        integers(1, 2, 1, 1, 3),
        integers(1, 2, 1, 1, 3),
        torch.ones(1, 2, 1, 1, 3),
    )
    module.forward(BOXES[:1], points, features, argmax, members, out, method)
    reduce = torch.mean if method else torch.amax
    expected = torch.stack([features[2], reduce(features[[0, 3]], 0)]).view(out.shape)
    torch.testing.assert_close(out, expected)
    oracles.assert_backward(
        lambda up, total: module.backward(members, argmax, up, total, method), expected, features
    )


def test_a_box_repeats_its_few_points(load, device):
    points, features = torch.tensor([[[2.0, 2, 0], [7, 7, 7], [0, 0, 0]]]), torch.randn(1, 3, 2)
    out, is_empty = torch.zeros(1, 3, 3, 5), integers(1, 3)
    load("roipoint_pool3d_cuda").forward(points, BOXES[None], features, out, is_empty)
    rows = torch.cat([points, features], 2)[0]
    assert torch.equal(out[0], torch.stack([rows[[0, 2, 0]], rows[[0, 0, 0]], 0 * rows]))
    assert is_empty.tolist() == [[0, 0, 1]]


def test_ranks_in_groups_and_sums_from_above(load):
    load("ingroup_inds_cuda").forward(torch.tensor([7, 2, 7, 7]), ranks := integers(4))
    assert ranks.tolist() == [0, 0, 1, 2]
    module, x = load("bev_pool_ext"), torch.tensor([[1.0], [2], [4]])
    places = torch.tensor([[2, 3, 0, 1], [2, 3, 0, 1], [1, 0, 1, 0]]).int()
    pooled = module.bev_pool_forward(x, places, None, None, 2, 2, 3, 4)
    assert (pooled[1, 0, 2, 3], pooled[0, 1, 1, 0], pooled.sum()) == (3, 4, 7)
    assert module.bev_pool_backward(pooled, places, None, None, 2, 2, 3, 4).tolist() == [
        [3],
        [3],
        [4],
    ]


def test_mmcvs_voxels(load, device):
    module, coors = load("mmcv._ext"), integers(4, 3)
    points = torch.tensor([[1.5, 0, 0, 1], [0, 0, 9, 2], [0, 1, 0, 3], [1, 0.5, 0, 4]])
    grid = torch.ones(3), torch.tensor([0.0, 0, 0, 2, 2, 1])
    module.dynamic_voxelize_forward(points, *grid, coors, NDim=3)
    assert coors.tolist() == [[0, 0, 1], [-1, -1, -1], [0, 1, 0], [0, 0, 1]]
    outs = torch.zeros(3, 2, 4), integers(3, 3), integers(3), torch.tensor(0)
    module.hard_voxelize_forward(points, *grid, *outs, max_points=2, max_voxels=3, NDim=3)
    assert (outs[0][..., 3].tolist(), outs[3]) == ([[1, 4], [3, 0], [0, 0]], 2)
    features = torch.randn(4, 2, requires_grad=True)
    reduced, sites, *kept = module.dynamic_point_to_voxel_forward(features, coors, "max")
    expected = torch.stack([features[[0, 3]].amax(0), features[2]])
    torch.testing.assert_close((reduced, sites), (expected, outs[1][:2]))
    oracles.assert_backward(
        lambda up, total: module.dynamic_point_to_voxel_backward(
            total, up, features, reduced, *kept, "max"
        ),
        expected,
        features,
    )
