"""Neighbours, sampling and rotated boxes, for one cloud of points or a batch of them.

A batch is one array with ``offsets``: ``items + 1`` row numbers from zero, as an ``indptr``. Items
may be empty. Indices are rows of the whole array. Of equal candidates the lowest index wins.
"""

from ._boxes import box_iou, nms, points_in_boxes
from ._neighbours import knn, radius
from ._sampling import farthest_points

__all__ = ["box_iou", "farthest_points", "knn", "nms", "points_in_boxes", "radius"]
