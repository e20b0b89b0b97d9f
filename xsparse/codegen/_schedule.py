"""Decides which nodes are stored, and which of those share a kernel.

Most nodes are inlined into what reads them. The rest are roots: results, reductions, and values
that would otherwise be computed several times. A root joins the earliest kernel that loops over its
shape and in which it needs, of that kernel's other roots, only the same element or the same row's
reduction. It is written to memory only if something outside that kernel reads it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from . import graph, strided
from ._terms import Fields, Term, Terms
from .graph import Node, Write
from .kernel import Target
from .strided import Shape, View

MAX_TERM_SIZE = 160  # Beyond these a kernel takes long to compile, or has too many arguments.
MAX_KERNEL_SIZE = 400
MAX_ARGUMENTS = 200  # Intel's devices take 256.
MAX_PASSES = 4  # Over a row. Each computes again what the ones before did.
MAX_RECOMPUTED_COST = 3  # A term this cheap is quicker to compute again than to store.
MAX_BROADCAST_COST = 6  # The same for one that is broadcast, since storing it costs a launch.
MIN_EXPANSION = 4  # A term with so many elements for each that it reads is not stored for reuse.
SHORT_ROW, MAX_PER_ROW_COST = 64, 12  # Dearer work on each short row's result wants vectors.
MIN_PART_ROWS = 32
MAX_JOB_TILES = 2**12  # On a CPU, Ctrl-C waits for a job. A broadcast can have any number of terms.
MAX_JOB_COLUMNS = 256  # Those that one job on a CPU reduces side by side.
# A kernel holds all its operands and results at once. Unrelated ones only save a launch by that.
MAX_UNRELATED, MIN_SIZE_TO_SEPARATE = 2, 2**18


class Store(NamedTuple):
    """A term that a kernel writes, over its domain."""

    term: Term
    target: Node
    view: View
    offsets: Term | None = None


class Group:
    """The roots of one kernel. Its domain has no extent of one."""

    def __init__(self, domain: Shape, *stores: Store) -> None:
        self.domain = domain
        self.reduced: Shape = ()
        self.parts = 0  # If not zero, its reductions only give this many partial results each.
        self.members: dict[Node, Store] = {}
        self.stores = list(stores)
        self.subterms: dict[Term, None] = {}
        self.labels: dict[int, str] = {}
        self.unrelated = 0  # How many of its large results had no array in common with the rest.

    def terms(self) -> dict[Term, None]:
        """List all that its stores compute, each after its operands."""
        found: dict[Term, None] = {}
        for store in self.stores:
            found |= store.term.subterms | (store.offsets.subterms if store.offsets else {})
        return found

    def spread(self, view: View) -> View:
        """See a view of the kept axes, or of the whole domain, as one of the whole domain."""
        if len(view.shape) == len(self.domain):
            return view
        own = iter(view.strides)
        steps = [0 if axis in self.reduced else next(own) for axis in range(len(self.domain))]
        return View(self.domain, tuple(steps), view.offset)


def schedule(results: Sequence[Node], writes: Sequence[Write], target: Target) -> list[Group]:
    """Return the kernels that compute `results` and carry out `writes`, in order."""
    return _Scheduler(results, writes, target).groups


def _squeezed(view: View) -> View:
    return strided.permuted(view, [axis for axis, extent in enumerate(view.shape) if extent != 1])


def _passes(subterms: Iterable[Term]) -> int:
    depth: dict[Term, int] = {}
    for term in subterms:
        before = max([depth[each] for each in term.fields.operands], default=0)
        depth[term] = before + (term.fields.name == "reduce")
    return max(depth.values())


def _arguments(subterms: Iterable[Term], roots: int, rank: int) -> int:
    """Bound the arguments of a kernel. An array has a pointer, an origin, a limit and strides."""
    fields = [each.fields for each in subterms]
    views = sum(each.view is not None for each in fields) + roots
    return views * (rank + 2) + sum(2 * len(each.sources) for each in fields if each.view is None)


class _Scheduler:
    def __init__(self, results: Sequence[Node], writes: Sequence[Write], target: Target) -> None:
        self.groups: list[Group] = []
        self._target, self._terms = target, Terms()
        self._term_of: dict[Node, Term] = {}
        self._home: dict[Node, Group] = {}
        self._labels: dict[Node, dict[int, str]] = {}  # The calls that are inlined in each node.
        self._partials: dict[tuple[object, ...], list[Node]] = {}
        self._wanted = dict.fromkeys([*results, *(write.value for write in writes)])
        nodes = self._reachable([*self._wanted, *(w.offsets for w in writes if w.offsets)])
        self._uses = Counter(each for node in nodes for each in set(node.operands))
        for node in nodes:
            self._visit(node)
        for node in self._wanted:  # Single elements come last, and so share a kernel.
            self._make_root(node)
        self._choose_stores(results, writes)
        self.groups = [group for group in self.groups if group.stores]

    @staticmethod
    def _reachable(ends: list[Node]) -> list[Node]:
        found = set(ends)
        for node in ends:
            new = set(node.operands) - found
            found |= new
            ends += new
        return sorted(found, key=lambda node: node.serial)

    def _visit(self, node: Node) -> None:
        self._labels[node] = labels = {node.serial: node.label} if node.label else {}
        if isinstance(node, graph.Reduced):
            for each in node.operands:
                labels |= self._labels[each]
            self._reduce(
                node, [self._term_of[each] for each in node.operands], node.operands[0].shape
            )
            return
        self._term_of[node] = term = self._inlined(node)
        for each in node.operands:
            labels |= self._labels[each]
        is_shared = self._uses[node] > 1 and self._is_worth_storing(node)
        if ((node in self._wanted or is_shared) and node.size > 1) or not self._fits(
            term.subterms, 1, node.shape, MAX_TERM_SIZE, MAX_ARGUMENTS // 3
        ):
            self._make_root(node)

    def _fits(
        self, subterms: dict[Term, None], roots: int, shape: Shape, size: int, most: int
    ) -> bool:
        rank = len(shape) - shape.count(1)
        most = max(most, 4 * (rank + 2))  # Any one call must fit.
        return len(subterms) < 4 or (
            len(subterms) <= size and _arguments(subterms, roots, rank) <= most
        )

    def _is_worth_storing(self, node: Node) -> bool:
        term = self._term_of[node]
        is_cheap = term.cost() <= MAX_RECOMPUTED_COST and sum(1 for _ in term.reads()) <= 1
        return not is_cheap and node.size < MIN_EXPANSION * term.elements_read()

    def _load(self, node: Node, view: View) -> Term:
        return self._terms[Fields("load", node.dtype, sources=(node,), view=view)]

    def _inlined(self, node: Node) -> Term:
        terms, dtype = self._terms, node.dtype
        match node:
            case graph.Applied(name="copy"):
                return self._term_of[node.operands[0]]
            case graph.Applied():
                operands = tuple([self._term_of[each] for each in node.operands])
                return terms[Fields(node.name, dtype, operands)]
            case graph.Scalar():
                return terms[Fields("scalar", dtype, sources=(node,))]
            case graph.Position():
                return terms[Fields("position", dtype, view=node.line)]
            case graph.Inside():
                return terms[Fields("inside", dtype, view=node.line, number=node.extent)]
            case graph.Viewed():
                return self._viewed(node.base, node.view)
            case graph.Shifted():

                def shift(old: View) -> View:
                    skipped = sum(map(math.prod, zip(node.start, old.strides, strict=True)))
                    return View(node.shape, old.strides, old.offset - skipped)

                return terms.viewed(self._term_of[node.operands[0]], shift, may_stray=True)
            case graph.Gathered():
                source, offsets = node.operands
                self._make_root(source.base)
                extra = (self._term_of[offsets],)
                return terms[Fields("load", dtype, extra, (source.base,), node.line, True)]
            case graph.RowProducts():
                for each in node.operands:
                    self._make_root(each)
                row = self._inlined(graph.coordinate(node.shape, 0))
                return terms[Fields("spmv", dtype, (row,), node.operands)]
        return self._load(node, node.view)

    def _viewed(self, base: Node, view: View) -> Term:
        repeats = math.prod(view.shape) > strided.distinct(view)
        if repeats and base.size > 1 and self._term_of[base].cost() > MAX_BROADCAST_COST:
            is_expansion = base.size >= MIN_EXPANSION * self._term_of[base].elements_read()
            if not is_expansion or math.prod(view.shape) > MIN_EXPANSION * base.size:
                self._make_root(base)

        def rewrite(old: Fields) -> Fields | None:
            new = old.view and strided.composed(old.view, base.strides, view)
            return new and old._replace(view=new)

        if not isinstance(base, graph.Input) and base not in self._home:
            if (term := self._terms.rewritten(self._term_of[base], rewrite)) is not None:
                return term
            self._make_root(base)
        return self._load(base, view)

    def _make_root(self, node: Node) -> None:
        """Store a node. A view or a shift cannot be, so what they read is."""
        if isinstance(node, graph.Viewed | graph.Shifted):
            self._make_root(node.operands[0])
            self._term_of[node] = self._inlined(node)
        elif not isinstance(node, graph.Input) and node not in self._home:
            self._place([node], [self._term_of[node]], node.shape, (), 0)

    def _reduce(self, node: graph.Reduced, state: list[Term], shape: Shape) -> None:
        axes = node.axes
        count = math.prod([shape[axis] for axis in axes])
        if count == 1:  # Only the shape changes.
            order = [a for a in range(len(shape)) if a not in axes or len(node.shape) == len(shape)]
            self._term_of[node] = self._terms.viewed(
                state[node.part], lambda v: strided.permuted(v, order)
            )
            return
        parts = self._parts(state[0], self._cost_with_producers(state[0]), shape, axes)
        is_whole = node.size == 1 and (parts > 1 or len(state) > 1 or self._uses[node] > 0)
        is_whole &= parts <= self._target.busy_groups  # Each job that reads it adds them all up.
        if parts == 1 and not is_whole:
            self._place([node], self._state(node, state)[node.part :][:1], shape, axes, 0)
            return
        key = node.monoid, shape, axes, node.shape, *state
        if key not in self._partials:
            whole, strides = (parts, *node.shape), (node.size, *node.strides)
            self._partials[key] = [Node(each.fields.dtype, whole, strides) for each in state]
            for each in self._partials[key]:
                self._labels[each] = self._labels[node]
            self._place(self._partials[key], self._state(node, state), shape, axes, parts)
        partials = self._partials[key]
        self._labels[node] = {node.serial: node.label} if node.label else {}
        if is_whole:
            total = self._terms[
                Fields("total", node.dtype, (), tuple(partials), monoid=node.monoid)
            ]
            self._term_of[node] = self._terms[
                Fields("part", node.dtype, (total,), number=node.part)
            ]
            return
        rest = graph.Reduced(node.monoid, partials, (0,), False, node.part)
        rest.strides, self._labels[rest] = node.strides, self._labels[node]
        self._reduce(rest, [self._load(each, each.view) for each in partials], partials[0].shape)
        self._term_of[node], self._labels[node] = self._term_of[rest], self._labels[rest]

    def _cost_with_producers(self, term: Term) -> int:
        """Count in the roots that it reads, whose kernel it is likely to join."""
        read = {each for fields in term.reads() for each in fields.sources if each in self._home}
        return term.cost() + sum([self._home[each].members[each].term.cost() for each in read])

    def _state(self, node: graph.Reduced, state: list[Term]) -> list[Term]:
        whole = self._terms[
            Fields("reduce", state[0].fields.dtype, tuple(state), monoid=node.monoid)
        ]
        dtypes = [each.fields.dtype for each in state]
        return [self._terms[Fields("part", t, (whole,), number=k)] for k, t in enumerate(dtypes)]

    def _parts(self, term: Term, cost: int, shape: Shape, axes: Shape) -> int:
        """Cut a reduction up into short jobs that fill the device and read memory in order."""
        group_size, _, busy_groups = self._target
        tile_size = self._target.tile(cost)
        count = math.prod([shape[axis] for axis in axes])
        kept = math.prod(shape) // count
        views = [read.view for read in term.reads() if read.view]
        widest = max(views, key=strided.distinct, default=View(shape, strided.row_major(shape)))
        last = [axis for axis in strided.memory_order(widest.strides) if shape[axis] > 1][-1]
        terms = count if last in axes else count * min(kept, MAX_JOB_COLUMNS)
        min_parts = -(-terms // (MAX_JOB_TILES * tile_size)) if group_size == 1 else 1
        if last in axes:
            return max(min(-(-busy_groups // kept), count // tile_size), min_parts)
        parts = count // max(MIN_PART_ROWS, tile_size // group_size // kept)
        if group_size > 1 or kept * count >= MIN_EXPANSION * term.elements_read():
            parts = min(parts, busy_groups * max(group_size, 16) // kept)
        parts = max(parts, min_parts)
        return parts if parts >= 4 else 1

    def _place(
        self, roots: list[Node], terms: list[Term], shape: Shape, axes: Shape, parts: int
    ) -> None:
        """Put roots in a kernel: one node, or the partial results of one reduction."""
        long = [axis for axis, extent in enumerate(shape) if extent != 1]
        domain = tuple([shape[axis] for axis in long])
        reduced = tuple([place for place, axis in enumerate(long) if axis in axes])
        if len(long) < len(shape):
            terms = [self._terms.viewed(term, _squeezed) for term in terms]
        homes = {self._home.get(each) for read in terms[0].reads() for each in read.sources}
        earliest = max([self.groups.index(home) for home in homes if home], default=0)
        for group in self.groups[earliest:]:
            if group.unrelated >= MAX_UNRELATED and self._is_unrelated(roots[0], terms[0], group):
                continue
            if joined := self._joined(group, terms, domain, reduced, parts):
                break
        else:
            self.groups.append(group := Group(domain))
            joined = terms
        group.unrelated += self._is_unrelated(roots[0], terms[0], group)
        if reduced:
            group.reduced, group.parts = reduced, parts
        for root, term in zip(roots, joined, strict=True):
            view = _squeezed(strided.subscripted(root.view, 0) if parts else root.view)
            group.members[root] = Store(term, root, group.spread(view))
            group.subterms |= term.subterms
            group.labels |= self._labels[root]
            self._home[root], self._labels[root] = group, {}
            self._term_of[root] = self._load(root, root.view)

    def _is_unrelated(self, root: Node, term: Term, group: Group) -> bool:
        """Tell whether a root is a large result that reads no large array that a group has."""
        if root.size < MIN_SIZE_TO_SEPARATE or root not in self._wanted:
            return False
        known = {x for each in group.subterms for x in each.fields.sources} | group.members.keys()
        read = [x for each in term.reads() for x in each.sources]
        return known.isdisjoint([x for x in read if MIN_EXPANSION * x.size >= root.size])

    def _joined(
        self, group: Group, terms: list[Term], domain: Shape, reduced: Shape, parts: int
    ) -> list[Term] | None:
        """Return the terms as part of a group, or None if they cannot be."""
        kept = tuple([n for axis, n in enumerate(group.domain) if axis not in group.reduced])
        is_per_row = domain == kept and domain != group.domain and not (reduced or group.parts)
        if not is_per_row and domain != group.domain:
            return None
        has_short_rows = math.prod(group.domain) <= SHORT_ROW * math.prod(kept)
        if is_per_row and has_short_rows and terms[0].cost() > MAX_PER_ROW_COST:
            return None
        if reduced and group.reduced and (reduced, parts) != (group.reduced, group.parts):
            return None

        def rewrite(old: Fields) -> Fields | Term | None:
            assert old.view is not None
            view = group.spread(old.view)
            member = group.members.get(old.sources[0]) if old.sources else None
            if member is None:
                return old._replace(view=view)
            is_partial = group.parts and member.term.fields.name == "part"
            return None if is_partial or old.may_stray or view != member.view else member.term

        joined, subterms = [], dict(group.subterms)
        for term in terms:
            unviewed = (each for read in term.reads() if not read.view for each in read.sources)
            if not group.members.keys().isdisjoint(unviewed):
                return None
            if (new := self._terms.rewritten(term, rewrite)) is None:
                return None
            joined.append(new)
            subterms |= new.subterms
        roots = sum(each in self._wanted for each in group.members) + len(terms)
        fits = self._fits(subterms, roots, group.domain, MAX_KERNEL_SIZE, MAX_ARGUMENTS)
        return joined if fits and _passes(subterms) <= MAX_PASSES else None

    def _choose_stores(self, results: Sequence[Node], writes: Sequence[Write]) -> None:
        """Go from the last kernel, so that each knows what the later ones read of it."""
        needed, read_later = set(results), set[int]()
        copies: list[Group] = []
        for place, group in reversed([*enumerate(self.groups)]):
            reads = [each.fields for each in group.subterms if each.fields.sources]
            for write in writes:
                if (member := group.members.get(write.value)) is None:
                    continue
                view = group.spread(_squeezed(write.target.view))
                if write.offsets:
                    offsets = self._terms.viewed(self._term_of[write.offsets], _squeezed)
                    group.stores.append(Store(member.term, write.target.base, view, offsets))
                elif read_later.isdisjoint(write.overlaps) and _is_in_step(reads, write, view):
                    group.stores.append(Store(member.term, write.target.base, view))
                else:
                    needed.add(write.value)
                    last = Group(_squeezed(write.value.view).shape)
                    if read_later.isdisjoint(write.overlaps):  # The sooner its value is freed.
                        self.groups.insert(place + 1, last)
                    else:
                        copies.append(last)
                    term = self._load(write.value, _squeezed(write.value.view))
                    last.stores.append(Store(term, write.target.base, _squeezed(write.target.view)))
            group.stores += [store for root, store in group.members.items() if root in needed]
            sources = {each for term in group.terms() for each in term.fields.sources}
            needed |= sources
            read_later |= {each.slot for each in sources if isinstance(each, graph.Input)}
        self.groups += copies


def _is_in_step(reads: list[Fields], write: Write, view: View) -> bool:
    """Tell whether each element of a write's target is read only where it is also written."""
    return all(
        write.overlaps[source.slot] and read.view == view and not read.may_stray
        for read in reads
        for source in read.sources
        if isinstance(source, graph.Input) and source.slot in write.overlaps
    )
