"""The toy backend, with a function for each way in which a process can go wrong."""

import getpass
import os
import platform
import signal
import time
from pathlib import Path

from tests.plugin.site.toy_backend import ToyBackend

_WRECK = Path("wrecked")  # In the current folder, so that it outlasts the process.


def _wrecks_the_driver(x):
    _WRECK.touch()
    os._exit(1)


def _tells_all(x):
    raise OSError(f"{getpass.getuser()} on {platform.node()} cannot open {Path.cwd() / 'k.bin'}")


class TroubledBackend(ToyBackend):
    is_lost = False

    @classmethod
    def discover(cls):
        if _WRECK.exists():
            raise RuntimeError("the driver does not answer")
        return super().discover()

    def function(self, name):
        sound = super().function(name)

        def chatty(*args):
            os.write(1, b"not JSON\n")
            return sound(*args)

        def loses_device(x):
            self.is_lost = True
            raise RuntimeError("device lost")

        return {
            "sin": lambda x: os.kill(os.getpid(), signal.SIGKILL),
            "cos": lambda x: time.sleep(3600),
            "tan": lambda x: os._exit(0),
            "sinh": _tells_all,
            "cosh": chatty,
            "asin": loses_device,
            "log2": _wrecks_the_driver,
            "atan": super().function("tanh"),
        }.get(name, sound)

    def to_host(self, buffer):
        if self.is_lost:
            raise RuntimeError("device lost")
        return super().to_host(buffer)
