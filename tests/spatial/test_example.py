"""The example of normals and ICP agrees with SciPy, and finds the motion that was applied."""

import pytest

from examples import normals_and_icp


@pytest.mark.extra
def test_normals_and_icp(device):
    report = normals_and_icp.main(points=20_000, device=str(device))
    assert report["share of normals within 1° of SciPy's"] > 0.999
    assert max(report["degrees from SciPy's"], report["metres from SciPy's"]) < 1e-3
    assert max(report["degrees from the truth"], report["metres from the truth"]) < 0.1
