"""What a check found."""

from __future__ import annotations

import shlex
from collections import Counter
from dataclasses import dataclass, field

from ._worker import Message, Target


@dataclass(frozen=True)
class Finding:
    """A call gone wrong. `kind` is ``"wrong"``, ``"crash"``, ``"hang"`` or ``"inaccurate"``."""

    function: str
    case: str
    kind: str
    call: str
    message: str
    target: Target
    script: list[str] | None = None

    @property
    def arguments(self) -> list[str]:
        """Those of the command that runs its case alone."""
        target = self.target
        words = ["check", *["--full"] * target.full]
        words += ["--namespace", target.namespace] if target.namespace else []
        words += ["--device", target.device] if target.device else []
        return [*words, "--only", self.case]

    @property
    def command(self) -> str:
        return shlex.join(["xsparse", *self.arguments])

    @property
    def reproduction(self) -> list[str]:
        """Lines of Python: the call itself if its operands are small, and otherwise its case."""
        return self.script or [
            "from xsparse.cli import main",
            f"raise SystemExit(main({self.arguments}))",
        ]


@dataclass
class Result:
    """The outcome for one device or namespace."""

    target: Target
    facts: Message
    modules: dict[str, bool]  # Whether each kernel module was launched.
    passed: int = 0
    calls: int = 0
    seconds: float = 0.0
    skipped: Counter[str] = field(default_factory=Counter)
    failures: list[Finding] = field(default_factory=list)
    inaccuracies: list[Finding] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return str(self.target.namespace or self.facts["device"])

    def add(self, case: str, outcome: Message) -> None:
        """Count a case, given the worker's last word on it."""
        self.calls += outcome.get("calls", 0)
        self.modules.update(dict.fromkeys(outcome.get("launched", ()), True))
        failure, inaccuracy = outcome.get("failure"), outcome.get("inaccuracy")
        if inaccuracy:
            self.inaccuracies.append(self._finding(case, "inaccurate", inaccuracy))
            # The standard sets no bound on these errors, but xsparse sets its own devices one.
            if not (failure or self.target.namespace):
                self.failures.append(self.inaccuracies[-1])
                return
        if failure:
            self.failures.append(self._finding(case, failure.get("kind", "wrong"), failure))
        elif "skipped" in outcome:
            self.skipped[outcome["skipped"]] += 1
        elif "seconds" in outcome:
            self.timings[case] = outcome["seconds"]
        else:
            self.passed += 1

    def _finding(self, case: str, kind: str, told: Message) -> Finding:
        return Finding(
            told["function"], case, kind, told["call"], told["message"], self.target, told["script"]
        )
