"""The two things that can be checked, a device and a namespace, and the trials that each gets."""

import importlib
import sys
from functools import partial
from pathlib import Path

import numpy as np

import xsparse as xs
from array_api.extend import resolve_device
from xsparse.ops import registry

from ..attempts import Attempt
from ..inputs import DTYPES, supported
from ..ops import table, trial
from ..standard import dense, foreign, sparse
from ..standard.cases import CASES
from ..standard.large import SIZES, large_dtypes
from ..standard.namespace import Namespace
from ..standard.requirements import is_standard
from ..standard.table import Sparse
from ..standard.trials import sampled
from . import modules, timings
from .trial import Trial, of_case, skipped

_KERNEL_DTYPES = ("bool", "int32", "int64", "float32", "float64")


class DeviceSubject:
    """An xsparse device."""

    def __init__(self, name):
        self.device = resolve_device(name)
        self._backend = self.device._backend

    def facts(self):
        fields = {key: getattr(self.device, key) for key in ("name", "is_gpu", "has_float64")}
        driver = getattr(self._backend, "driver", None)
        return {"device": str(self.device), **fields, "driver": driver}

    def modules(self):
        """Tell of each kernel module that the device would use whether it has been launched."""
        return getattr(self._backend, "kernel_modules", dict)()

    def is_alive(self):
        try:
            return xs.to_numpy(xs.arange(3, device=self.device)).tolist() == [0, 1, 2]
        except Exception:
            return False

    def timings(self):
        return timings.trials(self.device)

    def trials(self, full):
        yield from self._operations(full)
        yield from self._standard(full)
        if full:
            yield from modules.trials(self.device)

    def _operations(self, full):
        seen = set()
        for name, operation in registry().items():
            for function in table.CASES[name]:
                if function not in seen:
                    seen.add(function)
                    names = [each for each in table.CASES if function in table.CASES[each]]
                    label = f"ops/{operation.family}/{function.__name__}"
                    yield Trial(label, label, names, partial(self._runs_of, function))
            if full:
                run = partial(trial.try_operation, operation, self.device)
                runs = partial(list, [Attempt(name, "its cases in every mode", run)])
                yield Trial(f"ops/{operation.family}/{name}/modes", operation.family, [name], runs)

    def _runs_of(self, function):
        """Run a case as a user's calls would go, and forced, which makes the tiles tiny."""
        device = self.device
        every = [each for each in table.settings_of(function) if trial.is_possible(each, device)]
        if plan := getattr(self._backend, "default_mode", None):
            # Another plan's modules are not what this device would use. A processor's own tiles
            # are larger than most cases, so it learns little from running them unforced.
            yield from trial.attempts(function, device, [plan], every)
            yield from trial.attempts(function, device, [None], every[0 if device.is_gpu else -1 :])
        else:
            yield from trial.attempts(function, device, [None], every)
            yield from trial.attempts(function, device, self._backend.modes, every[-1:])

    def _standard(self, full):
        device = self.device
        # Where each function and dtype costs a compilation, the self-test can afford few.
        is_narrow = bool(self.modules()) and not full
        for case in CASES.values():
            dtypes = DTYPES if full else supported(filter(case.requires, DTYPES), device)
            for dtype in filter(partial(self._is_cheap, case), dtypes) if is_narrow else dtypes:
                yield of_case(case, dtype, attempts=partial(dense.attempts, case, dtype, device))
            for dtype in supported(large_dtypes(case, most=1 if is_narrow else 2), device):
                is_extra = is_narrow and dtype != _main_dtype(case)
                sizes = SIZES if full else SIZES[2:3] if is_extra else SIZES[:3]
                runs = partial(dense.large_attempts, case, dtype, device, sizes)
                yield of_case(case, dtype, "large", attempts=runs)
        for case, format, dtype, is_main in sparse.trials(exhaustive=full):
            if full or (is_main and (not is_narrow or _is_typical(case, format))):
                runs = partial(sparse.attempts, case, format, dtype, device)
                yield of_case(case, dtype, format, attempts=runs)

    def _is_cheap(self, case, dtype):
        """Keep the main dtype, and for the device's own kernels one dtype of each build."""
        is_built = case.name in self._backend.kernel_functions and dtype in _KERNEL_DTYPES
        return is_built or dtype == _main_dtype(case)


def _is_typical(case, format):
    """Choose one format for each function that has an algorithm of its own for sparse arrays."""
    is_own = not case.elementwise or case.name in ("add", "subtract", "multiply", "divide")
    is_supported = case.sparse is not Sparse.MAY_REFUSE and not case.stands_for
    return is_own and is_supported and [format] == sampled(sparse.FORMATS, 0, case.name, first=0)


def _main_dtype(case):
    return next(filter(case.requires, ["float32", "int64", "complex64", "bool"]))


class NamespaceSubject:
    """Any Array API namespace, on its default device or on the one whose text is `device`."""

    def __init__(self, name, device):
        sys.path.append(str(Path.cwd()))
        try:
            xp = importlib.import_module(name)
        except Exception as error:
            raise RuntimeError(f"cannot import {name}: {type(error).__name__}: {error}") from error
        if not callable(getattr(xp, "asarray", None)):
            raise ValueError(f"{name} is not an Array API namespace: it has no asarray")
        self.space = Namespace(xp, name)
        if device is not None:
            found = self.space.devices()
            named = [each for each in found if device in (str(each), repr(each))]
            if not named:
                raise ValueError(f"{name} has no device {device!r}, only {list(map(str, found))}")
            self.space = Namespace(xp, name, named[0])
        if not self.space.dtypes:
            raise ValueError(f"{name} has none of the standard's dtypes")

    def facts(self):
        space = self.space
        return {
            "namespace": space.name,
            "api_version": space.version,
            "device": str(space.home),
            "second_device": space.elsewhere and str(space.elsewhere.device),
            "dtypes": list(space.dtypes),
            "versions": _versions(space.name, type(space.put(np.zeros(1, bool))).__module__),
        }

    def modules(self):
        return {}

    def timings(self):
        return []

    def is_alive(self):
        try:
            return bool(self.space.fetch(self.space.put(np.ones(1, bool))).all())
        except Exception:
            return False

    def trials(self, full):
        space = self.space
        for case in CASES.values():
            if not is_standard(case.name, "9999"):
                continue
            for dtype in filter(case.requires, DTYPES):
                if dtype == "float16":
                    continue
                reason = self._skip_reason(case, dtype)
                other = space.elsewhere if full or dtype == _main_dtype(case) else None
                runs = partial(foreign.attempts, case, dtype, space, other)
                yield of_case(case, dtype, attempts=skipped(reason) if reason else runs)
                if dtype in large_dtypes(case) and not reason:
                    sizes = SIZES if full or not case.method else SIZES[:-1]
                    runs = partial(foreign.large_attempts, case, dtype, space, sizes)
                    yield of_case(case, dtype, "large", attempts=runs)

    def _skip_reason(self, case, dtype):
        space, extension = self.space, case.name.rpartition(".")[0]
        if not is_standard(case.name, space.version):
            return f"not in the standard of {space.version}"
        if extension and not hasattr(space.xp, extension):
            return f"it has no {extension} extension"
        return None if dtype in space.dtypes else f"it has no {dtype}"


def _versions(*module_names):
    """Give the version of the package that each module is in."""
    packages = {name.partition(".")[0] for name in module_names}
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
    return {name: str(version) for name, version in found.items() if version}
