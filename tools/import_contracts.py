"""The two rules on imports that import-linter has no contract for."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator

import grimp
from importlinter import Contract, ContractCheck, fields, output


class _Rule(Contract):
    """A contract that holds if it finds no fault."""

    @abstractmethod
    def faults(self, graph: grimp.ImportGraph) -> Iterator[str]:
        """Describe each way in which the imports break the rule."""

    def check(self, graph: grimp.ImportGraph, verbose: bool, **_: object) -> ContractCheck:
        faults = sorted(set(self.faults(graph)))
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for fault in check.metadata["faults"]:
            output.print_error(fault)


class PrivateModules(_Rule):
    """A module whose name starts with an underscore is imported only from within its package."""

    def faults(self, graph: grimp.ImportGraph) -> Iterator[str]:
        for importer in graph.modules:
            for imported in graph.find_modules_directly_imported_by(importer):
                owner, private, _ = imported.rpartition("._")
                if private and not f"{importer}.".startswith(f"{owner}."):
                    yield f"{importer} imports {imported}, which is private to {owner}"


class SmallCycles(_Rule):
    """At most `max_modules` modules reach each other. Imports for type checking do not count."""

    max_modules = fields.IntegerField(minimum=1)

    def faults(self, graph: grimp.ImportGraph) -> Iterator[str]:
        roots = self.session_options["root_packages"]
        graph = grimp.build_graph(*roots, exclude_type_checking_imports=True, cache_dir=None)
        for module in graph.modules:
            cycle = graph.find_upstream_modules(module) & graph.find_downstream_modules(module)
            if len(cycle) + 1 > int(str(self.max_modules)):
                yield f"these import each other: {', '.join(sorted({module, *cycle}))}"
