"""Template filters that order Helium instructions so that the core's pipes overlap.

A kernel is written in dataflow order, and these filters interleave it. They follow registers, P0
and the flags, and keep stores in order. They do not follow memory: a block must not load what it
stores, except at `[sp]`. It has no labels or branches; instructions joined by ";" stay together.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice, pairwise, repeat

from helia_aot.targets.helium.reach import INSTRUCTION_BYTES, LOOP_REACH
from helia_aot.targets.helium.stagger import timetable
from helia_aot.targets.helium.timing import Cost, Pipeline, cost_of

_COMMENT = re.compile(r"/\*.*?\*/")
_WRITE_BACK = re.compile(r"\[(\w+)(?:[^\]]*\]!|\],)")
_POST_INCREMENT = re.compile(r"\[(\w+)\], #(\d+)")
_TRUNCATING_NARROW = re.compile(r"vqshr(u?)n([bt])\.s(\d+) q(\d), q(\d), #(\d+)")
_WIDEN_HALVES = re.compile(r"vcvtb\.f32\.f16 q(\d), q\1")
_IMPLICIT_WRITES = (
    ("vctp|vmsr|vpt|vcmp|vldr P0", "p0"),
    (r"cmp|tst|(add|sub|mov|ls[lr])s\b", "flags"),
    ("v?st", "memory"),
)
_LOOP, _DONE = ".Lscheduled_loop%=", ".Lscheduled_done%="  # The emitter numbers them.
_MOST_ROTATION = 24  # Instructions of one iteration that may start during the one before.
_MOST_AHEAD = 12
_SEARCH_EFFORT = 3000  # Instructions scheduled while looking for a loop's best order.


@dataclass(frozen=True)
class _Step:
    """Steps that differ only in their immediates are equal, so that loops share one search."""

    costs: tuple[Cost, ...]
    reads: frozenset[str]
    writes: frozenset[str]


def interleaved(text: str) -> str:
    return _straight(_lines(text), Pipeline())


def pipelined(text: str, runs_ahead: bool = False, compact: bool = False, again: str = "") -> str:
    """Code of the form `before / repeat rN / body / afterwards / after`, as an overlapped loop.

    The body runs once more than rN says, since a copy of it finishes the last iteration. With
    `runs_ahead` there is no copy and rN is the count, but the loads that start one more iteration
    must be harmless. With `compact`, iterations do not overlap, and need no copy either.
    With `again`, the end also starts the code afresh, harmlessly, so that a branch to that label
    can follow. The loop takes lr.
    """
    before, counter, rest = re.split(r"^ *repeat (\w+).*$", text, flags=re.MULTILINE)
    body, after = map(_lines, rest.partition("afterwards")[::2])
    if compact:
        start = interleaved(f"{before}add lr, {counter}, #1")
        loop = f"    dls lr, lr\n{_LOOP}:\n{_straight(body, Pipeline())}    le lr, {_LOOP}\n"
        return start + loop + _straight(after, Pipeline())
    parts = _rotate(tuple(map(_step, body)), runs_ahead or bool(again))
    head, kernel, tail = ([body[index] for index in part] for part in parts)
    if runs_ahead:  # Take back the steps that the extra head gave to pointers that are used again.
        used = {name for line in after for name in _step(line).reads}
        stepped = (found for line in head for found in _POST_INCREMENT.findall(line))
        tail = [f"sub {name}, {name}, #{step}" for name, step in stepped if name in used]
    opening = _lines(before) + head
    return (
        _straight(opening, Pipeline())
        + f"{again}:\n" * bool(again)
        + f"    wls lr, {counter}, {_DONE}\n{_LOOP}:\n{_render(kernel)}"
        + f"    le lr, {_LOOP}\n{_DONE}:\n"
        + _straight(tail + after + opening * bool(again), _after(map(_step, kernel[-8:])))
    )


def overlapped(vector: str) -> tuple[str, str]:
    """(what runs once beforehand, the loop), where each turn also starts the next vector.

    The last turn's extra work is never stored, so a tail-predicated loop needs no epilogue.
    """
    ahead, loop, _ = re.split(r" *wls .*\n.*:\n| *le lr, .*\n", pipelined(f"repeat lr\n{vector}"))
    return ("", interleaved(vector)) if "vstr" in ahead else (ahead, loop)


@dataclass(frozen=True)
class LongLoop:
    """Runs as `first`, `middle`, `seam`, `middle`, ... and `last`.

    The two ends must still go through a filter, which can mix them with the code round the loop.
    """

    cycles: int  # Of one turn.
    first: str
    middle: str
    seam: str  # The end of one turn mixed with the start of the next: `last` and `first`.
    last: str

    @property
    def is_within_reach(self) -> bool:
        """Of a loop instruction. If not, it takes a branch."""
        return INSTRUCTION_BYTES * ((self.seam + self.middle).count("\n") + 1) <= LOOP_REACH


def long_loop(lines: Sequence[str]) -> LongLoop:
    """For a body too long to search, whose dot products are already in their best order."""
    # Once a turn is scheduled, it can be cut in the middle at no cost. Its ends then meet.
    lines = [lines[index] for index in _between_products(lines)]
    split = len(lines) // 2
    turned = [*range(split, len(lines)), *range(split)]
    loop = [turned[place] for place in _between_products([lines[index] for index in turned])]
    return _cut(lines, loop, range(split))


def rotated_loop(text: str) -> LongLoop:
    """For a template's body: the better of `long_loop` and the search that `pipelined` makes."""
    lines = _lines(text)
    head, loop, _ = _rotate(tuple(map(_step, lines)), False)
    searched = _cut(lines, loop, head)
    return min(long_loop(lines), searched, key=lambda parts: parts.cycles)


def _cut(lines: Sequence[str], loop: list[int], head: Container[int]) -> LongLoop:
    """`loop` is an order of the lines, in which those of the `head` belong to the next turn."""
    opens = next(place for place, index in enumerate(loop) if index in head)
    closes = max((1 + place for place, index in enumerate(loop) if index not in head), default=0)
    seam = loop[opens:closes]
    first, last = (
        "".join(f"{lines[index]}\n" for index in seam if (index in head) == side)
        for side in (True, False)
    )
    middle = _render(lines[index] for index in loop[closes:] + loop[:opens])
    cycles = _turn_cycles([_step(lines[index]) for index in loop])
    return LongLoop(cycles, first, middle, _render(lines[index] for index in seam), last)


def _between_products(lines: Sequence[str]) -> list[int]:
    """Keeps the dot products in order, and fills the slots between them with what is due first."""
    block = _Block([*map(_step, lines)])
    dots = [index for index, line in enumerate(lines) if line.startswith("vmladav")]
    for earlier, later in pairwise(dots):
        block.followers[earlier].add(later)
    # Any other multiply takes the place of a dot product, so nothing is gained by putting it off.
    priorities: list[float] = [*block.urgencies()]
    for index in {*range(len(lines))} - {*dots}:
        if block.steps[index].costs[0].pipe == "multiply":
            priorities[index] = math.inf
    return block.schedule(priorities, _after(block.steps[-1:]))


def _turn_cycles(loop: Sequence[_Step]) -> int:
    pipeline = _after(loop[-8:])
    start = pipeline.now
    return _after(loop, pipeline).now - start


def _straight(lines: Sequence[str], pipeline: Pipeline) -> str:
    block = _Block([*map(_step, lines)])
    return _render(lines[index] for index in block.schedule(block.urgencies(), pipeline))


@cache
def _rotate(body: tuple[_Step, ...], runs_ahead: bool) -> tuple[list[int], list[int], list[int]]:
    """The body's (head, loop, tail): each turn of the loop is a tail mixed with the next head."""
    costs = [cost for step in body for cost in step.costs]
    held = (sum(c.hold for c in costs if c.pipe == p) for p in ("memory", "multiply", "integer"))
    bound = max(sum(cost.stall for cost in costs), *held)
    attempts = islice(_attempts(body, runs_ahead), max(14, _SEARCH_EFFORT // len(body)))
    tries = []
    for order, split, by_urgency, noise in attempts:
        turned = order[split:] + order[:split]
        block = _Block([body[index] for index in turned])
        ranks = block.urgencies() if by_urgency else range(0, -len(body), -1)
        priorities = [rank + extra for rank, extra in zip(ranks, noise, strict=False)]
        loop = [turned[i] for i in block.schedule(priorities, _after(block.steps[-2:]))]
        cycles = _turn_cycles([body[index] for index in loop])
        tries.append((cycles, order[:split], loop, order[split:]))
        if cycles <= bound:
            break
    return min(tries, key=lambda found: found[0])[1:]


def _attempts(
    body: Sequence[_Step], runs_ahead: bool
) -> Iterator[tuple[list[int], int, bool, Iterable[float]]]:
    """An order, the length of its head, how to rank steps, and noise for the ranks."""

    def longest_head(order: list[int]) -> int:
        stores = (place for place, index in enumerate(order) if "memory" in body[index].writes)
        return min(_MOST_AHEAD, *stores) if runs_ahead else min(len(body), _MOST_ROTATION)

    written = [*range(len(body))]
    for split in range(4, min(longest_head(written), _MOST_AHEAD) + 1):
        yield written, split, False, repeat(0)  # The author's order is often right as it is.
    whole = _Block(body)
    if not runs_ahead and (staggered := _staggered(whole)):
        yield staggered
    chance = random.Random(0).random  # The one method whose results Python promises to keep.
    spread = 3 + max(cost.stall for step in body for cost in step.costs)  # A gather hides a lot.
    for order in cycle([written, whole.schedule(whole.urgencies(), Pipeline())]):
        split = 1 + int(chance() * longest_head(order))
        yield order, split, chance() < 0.5, [spread * chance() for _ in body]


def _staggered(whole: "_Block") -> tuple[list[int], int, bool, Iterable[float]] | None:
    """The attempt for a body of like parts, each ending in a store. Scalar steps just tag along."""
    body = whole.steps
    slots = [index for index, step in enumerate(body) if step.costs[0].pipe != "core"]
    parts = sum("memory" in step.writes for step in body)
    period = len(slots) // max(parts, 1)
    costs = [body[index].costs[0] for index in slots]
    pipes = [(cost.pipe, cost.stall) for cost in costs]
    if parts < 2 or pipes != [(pipe, 1) for pipe, _ in pipes[:period]] * parts:
        return None
    twice = _Block([body[index] for index in slots] * 2)
    delays: dict[tuple[int, int], int] = {}
    for index in range(len(slots)):
        for follower in twice.followers[index]:
            pair = index % period, follower - index // period * period
            delays[pair] = max(delays.get(pair, 0), twice.delay(index, follower))
    if not (table := timetable(costs[:period], delays)):
        return None
    starts = {index: table[n % period] + n // period * period for n, index in enumerate(slots)}
    times = [0]
    for index in range(1, len(body)):
        times.append(starts.get(index, times[-1]))
    if any(times[f] < times[i] for i, followers in enumerate(whole.followers) for f in followers):
        return None
    order = sorted(range(len(body)), key=times.__getitem__)
    split = sum(time < period for time in times)
    turned = [times[i] for i in order[split:]] + [times[i] + len(slots) for i in order[:split]]
    return order, split, False, [place - time for place, time in enumerate(turned)]


def _after(steps: Iterable[_Step], pipeline: Pipeline | None = None) -> Pipeline:
    pipeline = pipeline or Pipeline()
    for step in steps:
        for cost in step.costs:
            pipeline.issue(cost)
    return pipeline


class _Block:
    """Straight code, and which steps must follow which."""

    def __init__(self, steps: Sequence[_Step]) -> None:
        self.steps = steps
        self.followers: list[set[int]] = [set() for _ in steps]
        writer: dict[str, int] = {}
        readers: dict[str, list[int]] = {}
        for index, step in enumerate(steps):
            for name in step.reads | step.writes:
                if name in writer:
                    self.followers[writer[name]].add(index)
            for name in step.writes:
                for reader in readers.pop(name, ()):
                    self.followers[reader].add(index)
                writer[name] = index
            for name in step.reads - step.writes:
                readers.setdefault(name, []).append(index)

    def delay(self, index: int, follower: int) -> int:
        """The least cycles from the start of a step to that of its follower."""
        cost, other = self.steps[index].costs[-1], self.steps[follower].costs[0]
        feeds = not set(cost.writes).isdisjoint(other.reads)
        return max(cost.latency if feeds else 1, cost.hold * (cost.pipe == other.pipe))

    def urgencies(self) -> list[int]:
        """The cycles that must pass between each step and the end."""
        urgency = [0] * len(self.steps)
        for index in reversed(range(len(self.steps))):
            waits = (self.delay(index, other) + urgency[other] for other in self.followers[index])
            urgency[index] = max(waits, default=0)
        return urgency

    def schedule(self, priorities: Sequence[float], pipeline: Pipeline) -> list[int]:
        """Always issues what can start soonest, and of those the one with the highest priority."""

        def preference(index: int) -> tuple[int, float, int]:
            start = max(pipeline.now, pipeline.ready(self.steps[index].costs[0]))
            return start, -priorities[index], index

        waiting = Counter(follower for followers in self.followers for follower in followers)
        ready = [index for index in range(len(self.steps)) if not waiting[index]]
        order = []
        while ready:
            order.append(min(ready, key=preference))
            ready.remove(order[-1])
            _after([self.steps[order[-1]]], pipeline)
            for follower in self.followers[order[-1]]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    ready.append(follower)
        return order


def _lines(text: str) -> list[str]:
    """Each instruction with its comment, which must end on the same line."""
    return [" ".join(line.split()) for line in text.splitlines() if _COMMENT.sub("", line).strip()]


@cache
def _step(source: str) -> _Step:
    instructions = [part.strip() for part in _COMMENT.sub("", source).split(";")]
    costs = tuple(map(cost_of, instructions))
    reads = {name for cost in costs for name in cost.reads}
    writes = {name for cost in costs for name in cost.writes}
    for instruction in instructions:
        writes.update(_WRITE_BACK.findall(instruction))
        writes.update(name for form, name in _IMPLICIT_WRITES if re.match(form, instruction))
        reads.update(["p0"] if re.match("vpst|vpsel", instruction) else [])
        if instruction.endswith("[sp]"):
            (writes if "memory" in writes else reads).add("top of the stack")
            writes.discard("memory")
    return _Step(costs, frozenset(reads), frozenset(writes))


def _render(lines: Iterable[str]) -> str:
    def by_macro(found: re.Match[str]) -> str:
        unsigned, half, bits, *operands = found.groups()
        return f"QSHR{unsigned.upper()}N {bits}, {int(half == 't')}, {', '.join(operands)}"

    lines = (_WIDEN_HALVES.sub(r"CVTB \1", line) for line in lines)
    return "".join(f"    {_TRUNCATING_NARROW.sub(by_macro, line)}\n" for line in lines)
