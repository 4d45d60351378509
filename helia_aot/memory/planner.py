"""Gives each block an offset, so that the arena is as small as a short search can make it."""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.memory.buffers import Block, Buffer
from helia_aot.memory.tightening import Ban, tightened

_SEARCH_STEPS = 1500  # Placements tried at one height, beyond one for each block.
_BISECTIONS = 7  # Times that the search halves the range of the arena's height.
# The search takes this many pairs of blocks that are alive together, and so many more a block.
_FREE_PAIRS, _PAIRS_PER_BLOCK = 20_000, 16
_MAX_MEMBERS = 24  # A block with more is planned as one buffer, to keep the search linear.

Offsets = dict[Buffer, int]
_Places = dict[Block, int]
_Span = tuple[int, int]  # Half-open.


def height(offsets: Offsets, alignment: int) -> int:
    return align_up(
        max((offset + buffer.size for buffer, offset in offsets.items()), default=0), alignment
    )


def side_by_side(blocks: Sequence[Block], alignment: int) -> Offsets:
    places, end = {}, 0
    for block in blocks:
        places[block], end = end, align_up(end + block.size, alignment)
    return _offsets(places)


def plan_offsets(blocks: Sequence[Block], alignment: int) -> Offsets:
    crowd = _crowd(blocks)
    offsets = _search([block for block in blocks if block not in crowd], alignment)
    by_time = sorted(crowd, key=lambda block: block.first)
    return offsets | _recycle(by_time, height(offsets, alignment), alignment)


def _crowd(blocks: Sequence[Block]) -> dict[Block, int]:
    """The blocks to leave out of the search, because too many others are alive beside them.

    That happens in a long unrolled sequence, whose steps all wait for the final concatenation.
    """
    births = sorted(block.first for block in blocks)
    met = {b: bisect_right(births, b.last) - bisect_left(births, b.first) for b in blocks}
    if sum(met.values()) <= _FREE_PAIRS + _PAIRS_PER_BLOCK * len(blocks):
        return {}
    return {block: count for block, count in met.items() if count > _PAIRS_PER_BLOCK}


def _recycle(by_time: Sequence[Block], end: int, alignment: int) -> Offsets:
    """Above `end`, each block takes the place of a dead one of its size, or else a new place."""
    places: _Places = {}
    slots: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # Heaps of (last, offset).
    for block in by_time:
        size = align_up(block.size, alignment)
        if slots[size] and slots[size][0][0] < block.first:
            places[block] = heapq.heappop(slots[size])[1]
        else:
            places[block], end = end, end + size
        heapq.heappush(slots[size], (block.last, places[block]))
    return _offsets(places)


def _search(blocks: Sequence[Block], alignment: int) -> Offsets:
    placer = _Placer(blocks, alignment)
    by_size = sorted(blocks, key=lambda block: -block.size)
    by_time = sorted(by_size, key=lambda block: block.first)
    unlimited = sum(align_up(size, alignment) for size in placer.sizes.values())
    best = min(
        (placer.fit(order, unlimited) or {} for order in (by_size, by_time, by_time[::-1])),
        key=placer.height,
    )
    too_low = align_up(max(placer.sizes.values(), default=0), alignment) - alignment
    for _ in range(_BISECTIONS):
        limit = align_up((too_low + placer.height(best)) // 2, alignment)
        if limit >= placer.height(best):
            break
        found = placer.fit(by_time, limit) or placer.fit(by_size, limit)
        if found:
            best = found
        else:
            too_low = limit
    return _offsets(placer.tighten(best))


def _offsets(places: _Places) -> Offsets:
    return {b: base + at for block, base in places.items() for b, at in block.members.items()}


def _mixed(turn: int, offset: int) -> int:
    """A tuple's hash is nearly linear in its items, so sums of those would often be equal."""
    return hash((turn, offset)) ** 2


def _clashes(buffer: Buffer, other: Buffer) -> list[_Span]:
    """The values of (the offset of `buffer` - that of `other`) at which one spoils the other."""
    start, stop = 1 - buffer.size, other.size
    if other not in buffer.overlaps:
        return [(start, stop)]
    least, most = buffer.overlaps[other]
    below = [] if least is None else [(start, min(stop, least))]
    return below if most is None else [*below, (max(start, most + 1), stop)]


class _Placer:
    def __init__(self, blocks: Sequence[Block], alignment: int) -> None:
        self.alignment = alignment
        self.sizes = {block: block.size for block in blocks}
        # For each block and neighbour, the distances from the neighbour that it may not take.
        self.banned: dict[Block, dict[Block, set[_Span]]] = {b: defaultdict(set) for b in blocks}
        parts = [(buffer, block, at) for block in blocks for buffer, at in _parts(block).items()]
        alive: list[tuple[Buffer, Block, int]] = []
        for buffer, block, at in sorted(parts, key=lambda part: part[0].first):
            alive = [part for part in alive if part[0].last >= buffer.first]
            for other, neighbour, other_at in alive:
                for start, stop in _clashes(buffer, other) if neighbour is not block else ():
                    if start < stop:
                        shift = other_at - at
                        self.banned[block][neighbour].add((start + shift, stop + shift))
                        self.banned[neighbour][block].add((1 - stop - shift, 1 - start - shift))
            alive.append((buffer, block, at))

    def height(self, places: _Places) -> int:
        ends = (at + self.sizes[block] for block, at in places.items())
        return align_up(max(ends, default=0), self.alignment)

    def tighten(self, places: _Places) -> _Places:
        """Offsets and sizes go to the search in units of the alignment."""
        unit, numbers = self.alignment, {block: number for number, block in enumerate(places)}
        bans = [
            Ban(numbers[block], numbers[other], ceil_div(start, unit), ceil_div(stop, unit))
            for block in places
            for other, spans in self.banned[block].items()
            if numbers[other] < numbers[block]
            for start, stop in sorted(spans)
        ]
        sizes = [ceil_div(self.sizes[block], unit) for block in places]
        offsets = tightened([offset // unit for offset in places.values()], sizes, bans)
        return {block: unit * offset for block, offset in zip(places, offsets, strict=True)}

    def fit(self, order: Sequence[Block], limit: int) -> _Places | None:
        """Places the blocks in turn under `limit`, going back from each dead end.

        Only the placed blocks that later ones meet can cause a dead end. So a dead end is
        remembered by a sum of the hashes of their places, which each turn can update.
        """
        leaving, dead_ends = self._leaving(order), set()
        sums = [0] * (len(order) + 1)  # At each turn.
        places: _Places = {}
        choices: list[Iterator[int]] = []
        for _ in range(len(order) + _SEARCH_STEPS):
            if len(places) == len(order):
                return places
            turn = len(places)
            block, state = order[turn], (turn, sums[turn])
            if len(choices) == turn:
                is_new = state not in dead_ends
                choices.append(self._free_offsets(block, places, limit) if is_new else iter(()))
            offset = next(choices[-1], None)
            if offset is not None:
                places[block] = offset
                left = sum(_mixed(other, places[order[other]]) for other in leaving[turn])
                sums[turn + 1] = sums[turn] + _mixed(turn, offset) - left
            elif places:
                dead_ends.add(state)
                choices.pop()
                places.popitem()
            else:
                break
        return None

    def _leaving(self, order: Sequence[Block]) -> list[list[int]]:
        """Lists, for each turn, the turns of the blocks that have no neighbour to come after it."""
        turns = {block: turn for turn, block in enumerate(order)}
        leaving: list[list[int]] = [[] for _ in order]
        for block, turn in turns.items():
            leaving[max([turn, *map(turns.__getitem__, self.banned[block])])].append(turn)
        return leaving

    def _free_offsets(self, block: Block, places: _Places, limit: int) -> Iterator[int]:
        """Both ends of each range of offsets that `block` could take, from the bottom up."""
        ceiling = limit - self.sizes[block] + 1
        banned = [
            (base + start, base + stop)
            for neighbour, spans in self.banned[block].items()
            if (base := places.get(neighbour)) is not None
            for start, stop in spans
        ]
        lowest = 0
        for start, stop in sorted([*banned, (ceiling, limit + 1)]):
            if start > lowest:
                highest = (min(start, ceiling) - 1) // self.alignment * self.alignment
                if lowest <= highest:
                    yield from dict.fromkeys((lowest, highest))
            if stop > lowest:
                lowest = align_up(stop, self.alignment)


def _parts(block: Block) -> dict[Buffer, int]:
    if len(block.members) <= _MAX_MEMBERS:
        return block.members
    return {Buffer(block.root, block.size, block.first, block.last): 0}
