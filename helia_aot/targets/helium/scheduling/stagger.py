"""Searches for a timetable with no stall, for a loop that does the same work several times over.

Every part follows one timetable, a period after the last. With so few unknowns a full search is
quick, and finds the rare orders that keep all three pipes busy.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from helia_aot.targets.helium.timing import Cost

_MOST_PERIOD = 16
_MOST_WAIT = 8  # Cycles that an instruction may be later than it need be.
_MOST_TRIES = 4000


def timetable(costs: Sequence[Cost], delays: Mapping[tuple[int, int], int]) -> list[int] | None:
    """When each of a part's vector instructions starts, all within two periods.

    `delays` has the least cycles from one instruction to another. An index beyond the part's own
    instructions is one of a later part.
    """
    period = len(costs)
    if period > _MOST_PERIOD:
        return None
    # For each instruction and an earlier one: the bounds on the time from that one to this.
    least = [[-2 * period] * index for index in range(period)]
    most = [[2 * period - 1] * index for index in range(period)]
    for (before, after), delay in delays.items():
        parts, after = divmod(after, period)
        if after > before:
            least[after][before] = max(least[after][before], delay - parts * period)
        elif after < before:
            most[before][after] = min(most[before][after], parts * period - delay)

    def extended(times: list[int]) -> Iterator[list[int]]:
        yield times
        index = len(times)
        if index == period:
            return
        pipes = {time % period: cost.pipe for time, cost in zip(times, costs, strict=False)}
        first = max(0, *map(sum, zip(times, least[index], strict=True)))
        last = min(first + _MOST_WAIT, *map(sum, zip(times, most[index], strict=True)))
        for time in range(first, last + 1):
            neighbours = pipes.get((time - 1) % period), pipes.get((time + 1) % period)
            if time % period not in pipes and costs[index].pipe not in neighbours:
                yield from extended([*times, time])

    return next((t for t in islice(extended([0]), _MOST_TRIES) if len(t) == period), None)
