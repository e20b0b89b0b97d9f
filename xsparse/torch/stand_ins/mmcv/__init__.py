"""What 3-D models use of mmcv: `extension` under mmcv's own Python, and `ops` without it."""
