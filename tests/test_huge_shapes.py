"""Memory follows the stored entries: 10**5 of them cost little, however large the shape."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")

PRELUDE = """
import json
from pathlib import Path
import numpy as np
import xsparse as xs

def status(field):
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) / 1000

def peak(job, before):
    Path("/proc/self/clear_refs").write_text("5")
    job()
    xs.synchronize()
    return status("VmHWM") - before

def matrix(seed, side=10**9):
    return xs.random_sparse((side, side), nnz=10**5, dtype=xs.float32, seed=seed)

def sites(channels):
    where = np.random.default_rng(0).integers(0, 4096, (4, 10**5)) * [[0], [1], [1], [1]]
    x = xs.coo(where, np.ones((10**5, channels), np.float32), (1, 4096, 4096, 4096, channels))
    return x, np.ones((3, 3, 3, channels, channels), np.float32)

xs.empty(1)  # Opens the device, which is part of the import.
"""

FROM_IMPORT = [
    "matrix(0) + matrix(1)",
    "xs.nn.subm_conv3d(*sites(16))",
    "xs.nn.conv3d(*sites(16), stride=2, padding=1)",
]

OPERATIONS = """
a * b; a / b; -a; xs.exp(a); a > 0.5; xs.where(a > 0.5, a, b); xs.clip(a, 0.2, 0.7); a * b[7, :]
xs.astype(a, xs.int32); xs.sum(a); xs.sum(a, axis=0); xs.prod(a, axis=1); xs.max(a, axis=0)
xs.mean(a, axis=1); xs.std(a, axis=0); xs.any(a, axis=1); xs.argmax(a, axis=0); xs.argmin(a)
xs.count_nonzero(a, axis=1); a @ a.T; a @ xs.sum(a, axis=0); xs.vecdot(a, a); xs.tensordot(a, a)
xs.reshape(a, (-1, 10)); a.mT; xs.concat([a, b], axis=1); xs.stack([a, b]); a[None]; xs.flip(a)
xs.broadcast_to(a, (2, *a.shape)); xs.roll(a, 5, axis=1); xs.tril(a); xs.ones_like(a)
xs.linalg.trace(a); xs.linalg.matrix_norm(a); xs.linalg.vector_norm(a, axis=0); a[5::3, ::-1]
a[a.indices[0]]; a[:, a.indices[1]]; a[tuple(a.indices)]; a[a > 0.5]; a[a < 0.5]; xs.nonzero(a)
xs.unique_values(a); xs.repeat(a, 2, axis=1); xs.sparse_mask(a, b)
"""


def run(device, code):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code],
        env=os.environ | {"XSPARSE_DEVICE": str(device)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("job", FROM_IMPORT)
def test_from_the_import_with_the_loading_of_kernels(device, job):
    assert run(device, f"print(peak(lambda: {job}, status('VmRSS')))") < 200


def test_each_operation(device):
    jobs = [job.strip() for job in OPERATIONS.strip().replace("\n", ";").split(";")]
    code = f"""
a, b, peaks = matrix(0), matrix(1), {{}}
for job in {jobs}:
    eval(job)  # What a compiler takes for a new kernel does not depend on the shape.
    xs.release_memory()
    peaks[job] = peak(lambda: eval(job), status("VmRSS"))
print(json.dumps(peaks))
"""
    assert {job: size for job, size in run(device, code).items() if size >= 200} == {}
