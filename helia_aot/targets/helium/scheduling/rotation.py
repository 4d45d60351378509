"""Searches for the order in which a short loop's iterations overlap best."""

import random
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import cycle, islice, repeat

from helia_aot.targets.helium.scheduling.block import Block
from helia_aot.targets.helium.scheduling.stagger import timetable
from helia_aot.targets.helium.scheduling.steps import Step, after_issuing, turn_cycles
from helia_aot.targets.helium.timing import Pipeline

_MOST_ROTATION = 24  # Instructions of one iteration that may start during the one before.
_MOST_AHEAD = 12
_SEARCH_EFFORT = 3000  # Instructions scheduled while looking for a loop's best order.


@cache
def rotation_of(body: tuple[Step, ...], runs_ahead: bool) -> tuple[list[int], list[int], list[int]]:
    """The body's (head, loop, tail): each turn of the loop is a tail mixed with the next head."""
    costs = [cost for step in body for cost in step.costs]
    held = (sum(c.hold for c in costs if c.pipe == p) for p in ("memory", "multiply", "integer"))
    bound = max(sum(cost.stall for cost in costs), *held)
    attempts = islice(_attempts(body, runs_ahead), max(14, _SEARCH_EFFORT // len(body)))
    tries = []
    for order, split, by_urgency, noise in attempts:
        turned = order[split:] + order[:split]
        block = Block([body[index] for index in turned])
        ranks = block.urgencies() if by_urgency else range(0, -len(body), -1)
        priorities = [rank + extra for rank, extra in zip(ranks, noise, strict=False)]
        loop = [turned[i] for i in block.schedule(priorities, after_issuing(block.steps[-2:]))]
        cycles = turn_cycles([body[index] for index in loop])
        tries.append((cycles, order[:split], loop, order[split:]))
        if cycles <= bound:
            break
    return min(tries, key=lambda found: found[0])[1:]


def _attempts(
    body: Sequence[Step], runs_ahead: bool
) -> Iterator[tuple[list[int], int, bool, Iterable[float]]]:
    """An order, the length of its head, how to rank steps, and noise for the ranks."""

    def longest_head(order: list[int]) -> int:
        stores = (place for place, index in enumerate(order) if "memory" in body[index].writes)
        return min(_MOST_AHEAD, *stores) if runs_ahead else min(len(body), _MOST_ROTATION)

    written = [*range(len(body))]
    for split in range(4, min(longest_head(written), _MOST_AHEAD) + 1):
        yield written, split, False, repeat(0)  # The author's order is often right as it is.
    whole = Block(body)
    if not runs_ahead and (staggered := _staggered(whole)):
        yield staggered
    chance = random.Random(0).random  # The one method whose results Python promises to keep.
    spread = 3 + max(cost.stall for step in body for cost in step.costs)  # A gather hides a lot.
    for order in cycle([written, whole.schedule(whole.urgencies(), Pipeline())]):
        split = 1 + int(chance() * longest_head(order))
        yield order, split, chance() < 0.5, [spread * chance() for _ in body]


def _staggered(whole: Block) -> tuple[list[int], int, bool, Iterable[float]] | None:
    """The attempt for a body of like parts, each ending in a store. Scalar steps just tag along."""
    body = whole.steps
    slots = [index for index, step in enumerate(body) if step.costs[0].pipe != "core"]
    parts = sum("memory" in step.writes for step in body)
    period = len(slots) // max(parts, 1)
    costs = [body[index].costs[0] for index in slots]
    pipes = [(cost.pipe, cost.stall) for cost in costs]
    if parts < 2 or pipes != [(pipe, 1) for pipe, _ in pipes[:period]] * parts:
        return None
    twice = Block([body[index] for index in slots] * 2)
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
