"""Runs the trials that a worker is sent, and sums up how each went."""

import traceback
import warnings

from array_api.extend import device_kinds, devices_of_kind

from ..progress import announce, current, listeners
from ..standard.comparison import InaccurateError
from .subjects import DeviceSubject, NamespaceSubject
from .trial import SkipError

_MAX_CHARACTERS = 600


def serve(options, requests, send):
    """Answer `requests` for the device or the namespace in `options`, or list the devices."""
    try:
        if options["namespace"]:
            subject = NamespaceSubject(options["namespace"], options["device"])
        elif options["device"]:
            subject = DeviceSubject(options["device"])
        else:
            send(**_survey())
            return
        trials = {trial.id: trial for trial in subject.trials(options["full"])}
        timings = {trial.id: trial for trial in subject.timings()}
        facts = subject.facts()
    except Exception as error:
        send(error=_explained(error, plain=(RuntimeError, ValueError)))
        return
    listed = [{"id": t.id, "group": t.group, "functions": t.functions} for t in trials.values()]
    send(facts=facts, trials=listed, timings=list(timings), kernel_modules=subject.modules())
    listeners.append(send)
    fail_on_faulty_kernels()
    launched = set()
    for name in requests:
        outcome = run_trial(trials.get(name) or timings[name], subject)
        new = [
            module for module, ran in subject.modules().items() if ran and module not in launched
        ]
        launched.update(new)
        send(done=outcome | {"launched": new})


def fail_on_faulty_kernels():
    """Where a kernel gives a wrong answer, a user gets a warning and a slower one. Report it."""
    warnings.filterwarnings("error", category=RuntimeWarning, module=r"xsparse\.backends\.xpu\.ops")


def _survey():
    found, missing = [], {}
    for kind in device_kinds():
        try:
            found += map(str, devices_of_kind(kind))
        except RuntimeError as error:
            missing[kind] = str(error)
    return {"devices": found, "missing": missing}


def run_trial(trial, subject):
    """Make every attempt, and keep the smallest that failed and the first that was inaccurate."""
    outcome, sizes = {"calls": 0}, {}
    announce(f"the case {trial.id}", ", ".join(trial.functions))
    try:
        for attempt in trial.attempts():
            announce(attempt.call, attempt.function)
            outcome["calls"] += 1
            try:
                result = attempt.run()
            except SkipError:
                raise
            except Exception as error:
                kind = "inaccuracy" if isinstance(error, InaccurateError) else "failure"
                if attempt.size < sizes.get(kind, attempt.size + 1):
                    sizes[kind] = attempt.size
                    details = {"message": _explained(error), "script": attempt.script()}
                    outcome[kind] = current | details
            else:
                outcome |= {"seconds": result} if isinstance(result, float) else {}
    except SkipError as reason:
        outcome["skipped"] = str(reason)
    except Exception as error:
        outcome["failure"] = current | {"message": _explained(error), "script": None}
    if not outcome["calls"] and "failure" not in outcome:
        outcome.setdefault("skipped", "the standard requires nothing of these calls here")
    # A lost device would fail every later trial in this process.
    return outcome | {"retire": "failure" in outcome and not subject.is_alive()}


def _explained(error, plain=AssertionError):
    text = " ".join(" ".join([str(error), *getattr(error, "__notes__", ())]).split())
    if isinstance(error, AssertionError) and not str(error):  # Without pytest, it says nothing.
        text = f"this does not hold: {traceback.extract_tb(error.__traceback__)[-1].line} {text}"
    text = text if isinstance(error, plain) else f"{type(error).__name__}: {text}"
    return text.strip()[:_MAX_CHARACTERS]
