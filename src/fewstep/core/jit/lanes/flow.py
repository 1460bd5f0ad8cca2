"""One path through a function for lanes that may branch apart.

This is partial linearisation (Moll and Hack, 2018). The blocks are put in order, and control always
goes to the earliest one that any lane waits at. A branch on which all lanes agree stays a branch.
"""

from collections import defaultdict

from fewstep.core.jit.lanes.listing import Block, UnfitError


class Flow:
    """Needs loops with one way back, whose values leave them only through a phi."""

    def __init__(self, blocks: dict[str, Block]) -> None:
        self.blocks = blocks
        self.loops: dict[str, set[str]] = {}
        """The blocks of the loop that each header begins."""
        self._latches: dict[str, str] = {}
        self._find_loops()
        self.order = self._ordered()
        self._rank = {label: rank for rank, label in enumerate(self.order)}
        self.varying: set[str] = set()
        """The values that may differ between lanes."""
        self.waiting: dict[str, set[str]] = defaultdict(set)
        """For each block, the later ones that other lanes may be waiting at meanwhile."""
        self.joins: set[str] = set()
        """The blocks that are waited at, so that lanes may reach them by different ways."""
        self.maybe_empty: set[str] = set()
        """The blocks that control may reach with no lane in them."""
        known = -1
        while known < (known := len(self.varying) + sum(map(len, self.waiting.values()))):
            for label in self.order:
                self._follow(label)

    def after(self, label: str, targets: list[str]) -> str:
        """Where control goes from a block whose lanes leave for these ``targets``."""
        return min([*self.waiting[label], *targets], key=self._rank.__getitem__)

    def _follow(self, label: str) -> None:
        block = self.blocks[label]
        for it in block.instructions:
            differs = it.operation == "load" or (it.operation == "phi" and label in self.joins)
            if it.name and (differs or any(value in self.varying for _, value in it.operands)):
                self.varying.add(it.name)
        ways = [[successor] for successor in block.successors]
        if block.condition in self.varying:
            ways = [block.successors]
            self.maybe_empty.update(block.successors)
        if label in self.maybe_empty and self.waiting[label]:
            ways.append([])
        for targets in ways:
            first = self.after(label, targets)
            later = {*self.waiting[label], *targets} - {first}
            self.waiting[first] |= later
            self.joins |= later
            self.maybe_empty |= later

    def _find_loops(self) -> None:
        """Each way back gets a block of its own, where lanes wait for the next round."""
        entry, before = next(iter(self.blocks)), defaultdict(list)
        rank = {label: rank for rank, label in enumerate(self._ordered())}
        for label, block in [*self.blocks.items()]:
            for k, header in enumerate(block.successors):
                if rank[header] <= rank[label]:
                    if header in self._latches:
                        raise UnfitError("A loop has two ways back.")
                    latch = block.successors[k] = self._latches[header] = f"{header}$again"
                    self.blocks[latch] = Block([], [header])
        for label, block in self.blocks.items():
            for successor in block.successors:
                before[successor].append(label)
        for header, latch in self._latches.items():
            phis = self.blocks[header].instructions
            for k, it in enumerate(phis):
                sources = (latch if b == before[latch][0] else b for b in it.detail.split())
                phis[k] = it._replace(detail=" ".join(sources))
            body, found = {header}, {latch}
            while found:
                body |= found
                found = {source for label in found for source in before[label]} - body
            if entry in body:
                raise UnfitError("A loop has two ways in.")
            self.loops[header] = body

    def _ordered(self) -> list[str]:
        """Every block before its successors, and each loop in one piece that its latch ends."""
        finished: list[str] = []
        seen = {entry := next(iter(self.blocks))}
        path = [entry]
        while path:
            label = path[-1]
            body = self.loops.get(label, set())
            exits = [s for b in sorted(body) for s in self.blocks[b].successors if s not in body]
            latch = [self._latches[label]] if body else []
            onward = [*exits, *latch, *self.blocks[label].successors]
            if unseen := next((s for s in onward if s not in seen), None):
                seen.add(unseen)
                path.append(unseen)
            else:
                finished.append(path.pop())
        return finished[::-1]
