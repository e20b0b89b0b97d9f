"""Cases for `xsparse.ops.boxes`."""

import numpy as np

from xsparse.ops.boxes import box_overlaps, enclosing_boxes, unsuppressed

from ...checks import assert_equal
from ...geometry import crowded_boxes, enclosing_of, iou_of, offsets_of, unsuppressed_of
from ..operands import put
from ..table import case, varying

_FLOATS = ["float64", "float32"]


def _put_boxes(boxes):
    return put(np.c_[boxes[:, :3], boxes[:, 3:6] / 2, np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])


@case(box_overlaps)
@varying("has_height", over=[False, True])
@varying("dtype", over=_FLOATS)
def overlaps_of_crowded_boxes(device, rng, dtype, has_height):
    for count, others in [(0, 3), (3, 0), (1, 1), (9, 14), (70, 61)]:
        boxes = crowded_boxes(rng, max(count, others), dtype)
        found = box_overlaps(_put_boxes(boxes[:count]), _put_boxes(boxes[:others]), has_height)
        expected = iou_of(boxes[:count], boxes[:others], has_height).astype(dtype)
        assert_equal(found, expected, atol=16 * np.finfo(dtype).eps)


@case(unsuppressed)
@varying("dtype", over=_FLOATS)
def suppression_across_words_and_blocks(device, rng, dtype):
    for sizes in [], [0], [1], [70], [0, 31, 1, 33, 0], [90, 600, 2]:
        offsets = offsets_of(sizes)
        boxes = crowded_boxes(rng, sum(sizes), dtype, spread=sum(sizes) ** 0.5 / 1.5)
        threshold = float(np.float32(0.1234))
        found = unsuppressed(_put_boxes(boxes), offsets, threshold)
        assert_equal(found, unsuppressed_of(boxes, offsets, threshold))


@case(enclosing_boxes)
@varying("dtype", over=_FLOATS)
def points_inside_and_on_faces(device, rng, dtype):
    for sizes, box_sizes in [([], []), ([4], [0]), ([0], [4]), ([9, 0, 7, 2500], [3, 2, 0, 30])]:
        offsets, box_offsets = offsets_of(sizes), offsets_of(box_sizes)
        points = (rng.integers(-12, 13, (sum(sizes), 3)) / [2, 2, 4]).astype(dtype)
        boxes = crowded_boxes(rng, sum(box_sizes), dtype)
        boxes[boxes[:, 6] != 0, :2] += 0.01  # Only an upright box's faces are exact.
        found = enclosing_boxes(put(points), offsets, _put_boxes(boxes), box_offsets)
        assert_equal(found, enclosing_of(points, offsets, boxes, box_offsets))
