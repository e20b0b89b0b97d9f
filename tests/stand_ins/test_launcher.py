"""``python -m xsparse.torch`` and `install`, each in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.nested_pytest import assert_passed, run_pytest

LAUNCHER = "-m", "xsparse.torch"


def run(folder, *arguments, **environment):
    finished = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return finished


def test_programs_that_name_cuda():
    assert_passed(run_pytest("tests/stand_ins/launched", launcher=LAUNCHER))


WORKERS = """
import multiprocessing, subprocess, sys
import spconv.pytorch
import torch

class Data(list):
    def __getitem__(self, item):
        return torch.ones(1, device="cuda").item()

if __name__ == "__main__":
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        options = {"num_workers": 1, "multiprocessing_context": method, "pin_memory": True}
        assert list(torch.utils.data.DataLoader(Data([0]), None, **options)) == [1]
    other_tool = "import sys, sitecustomize as s; print('torch' in sys.modules, s.owner)"
    subprocess.run([sys.executable, "-c", other_tool], check=True)
"""


def test_workers_inherit_it_and_other_tools_do_not_notice(tmp_path):
    (tmp_path / "train.py").write_text(WORKERS)
    (tmp_path / "sitecustomize.py").write_text("owner = 'user'")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    finished = run(tmp_path, *LAUNCHER, "train.py", PYTHONPATH=path, XSPARSE_DEVICE="cpu")
    assert finished.stdout == "False user\n"
    assert finished.stderr == "xsparse: cuda means the CPU, with kernels on cpu\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize("kernels", ["cpu", "xpu"])
def test_the_sycl_cpu_devices_tbb_is_loaded_before_a_programs_own(tmp_path, kernels):
    library = Path(sys.prefix, "lib", "libtbb.so.12")
    if not library.exists():
        pytest.skip("needs pip's TBB")
    (tmp_path / "train.py").write_text("print(open('/proc/self/maps').read())")
    loaded = run(tmp_path, *LAUNCHER, "train.py", XSPARSE_DEVICE=kernels).stdout
    assert (str(library.resolve()) in loaded) == (kernels == "xpu")


SETUP = """
import torch, xsparse.torch
assert not torch.cuda.is_available() and not torch.overrides.has_torch_function([torch.ones(1)])
from torch.utils import cpp_extension
xsparse.torch.install()
xsparse.torch.install()

from setuptools import setup
setup(
    name="ops",
    py_modules=["wrapper"],
    ext_modules=[cpp_extension.CUDAExtension("ops_cuda", ["absent.cu"])],
    cmdclass={"build_ext": cpp_extension.BuildExtension},
)
"""


def test_only_install_changes_pytorch_and_then_a_setup_builds_no_cuda(tmp_path):
    (tmp_path / "setup.py").write_text(SETUP)
    (tmp_path / "wrapper.py").touch()
    assert run(tmp_path, "setup.py", "build").stderr.count("xsparse: ") == 1
    assert [file.name for file in (tmp_path / "build").rglob("*.*") if file.is_file()] == [
        "wrapper.py"
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        "x.cuda()",
        "x.to('cuda:0')",
        "x.type('torch.cuda.FloatTensor')",
        "torch.ones(1, device=0)",
        "torch.ones(1, device=torch.device('cuda'))",
        "torch.nn.Linear(1, 1).to('cuda').weight",
    ],
)
def test_tensors_go_to_a_gpu_where_there_is_one(torch, spelling):
    """PyTorch's device without data plays the GPU."""
    from xsparse.torch.stand_ins.cuda._mode import CudaMode
    from xsparse.torch.stand_ins.cuda._target import Target

    with CudaMode(Target("meta")):
        x = torch.ones(1)
        found = eval(spelling, {"torch": torch, "x": x})
        assert (found.is_meta, found.is_cuda, x.is_cuda) == (True, True, False)
        assert x.to(x.get_device()) is x


LATE_THREAD = """
import atexit, ctypes, threading

libc = ctypes.PyDLL(None)  # Its calls keep the GIL.

def linger():
    # The system's thread ends 50 ms after `join` returns, as it can on a busy machine.
    libc.__cxa_thread_atexit_impl(libc.usleep, ctypes.c_void_p(50_000), libc.usleep)

def join_a_thread():
    thread = threading.Thread(target=linger)
    thread.start()
    thread.join()

atexit.register(libc.usleep, 200_000)
atexit.register(join_a_thread)  # As tqdm joins its monitor.

import xsparse.torch
xsparse.torch.install()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_thread_that_ends_as_the_program_does_causes_no_abort(tmp_path):
    assert "terminate" not in run(tmp_path, "-c", LATE_THREAD).stderr
