"""Lowers a finished plan, by a search that decides which block of each pair lies above the other.

It reaches plans that placing one block after another cannot: a block stays free to rise, so it may
end in the middle of a gap, just high enough for a later output that must start below it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# The search starts again after so many dead ends, and allows this many times more each time.
_FIRST_PATIENCE, _MORE_PATIENCE = 8, 1.5
# Work is counted rather than timed, so that every computer makes the same plan. A round of pushing
# costs one for each ban, and this much besides.
_MOST_WORK, _ROUND_WORK = 5_000_000, 600


class Ban(NamedTuple):
    """The offset of `block` less that of `other` may not lie from `start` up to `stop`."""

    block: int
    other: int
    start: int
    stop: int


class _State(NamedTuple):
    lows: np.ndarray  # The least offset that each block can still have.
    highs: np.ndarray
    taken: np.ndarray  # [side, ban]: whether that side must hold.


def tightened(offsets: Sequence[int], sizes: Sequence[int], bans: Sequence[Ban]) -> list[int]:
    """Offsets that keep to the bans, as `offsets` do, and end lower if the search finds such."""
    best = np.array(offsets, int)
    if bans:
        search = _Search(np.array(sizes), bans)
        while (lower := search.below(best)) is not None:
            best = lower
    return best.tolist()


class _Search:
    """A ban is kept on one of two sides, each of the form: upper's offset >= lower's + gap."""

    def __init__(self, sizes: np.ndarray, bans: Sequence[Ban]) -> None:
        block, other, start, stop = np.array(bans).T
        self._sizes, self._widths = sizes, stop - start
        self._uppers, self._lowers = np.array([block, other]), np.array([other, block])
        self._gaps = np.array([stop, 1 - start])
        self._blame = np.ones(len(sizes))  # For each block, the dead ends that it has met.
        self._rounds = _MOST_WORK // (_ROUND_WORK + len(bans))

    def below(self, guide: np.ndarray) -> np.ndarray | None:
        """A plan that ends lower than `guide`, whose sides it tries first."""
        highs = (guide + self._sizes).max() - 1 - self._sizes
        root = _State(np.zeros_like(highs), highs, np.zeros(self._gaps.shape, bool))
        favoured = self._holds(guide, guide).argmax(axis=0)
        waiting, dead_ends, patience = [root], 0, float(_FIRST_PATIENCE)
        while waiting and self._rounds > 0:
            if state := self._pushed(waiting.pop()):
                broken = ~self._holds(state.lows, state.lows).any(axis=0)
                if not broken.any():
                    return state.lows
                # Large blocks, and those that have met dead ends, are settled first.
                ban = int((broken * self._widths * self._blame[self._uppers].sum(axis=0)).argmax())
                side = favoured[ban]
                waiting += _taking(state, 1 - side, ban), _taking(state, side, ban)
            elif (dead_ends := dead_ends + 1) > patience and waiting:
                waiting, dead_ends, patience = [root], 0, patience * _MORE_PATIENCE
        return None

    def _holds(self, uppers: np.ndarray, lowers: np.ndarray) -> np.ndarray:
        """[side, ban]: whether it is kept, with its upper and lower blocks at these offsets."""
        return uppers[self._uppers] >= lowers[self._lowers] + self._gaps

    def _pushed(self, state: _State) -> _State | None:
        """Narrows the offsets by the sides taken, and takes each side whose opposite is lost."""
        lows, highs, taken = state
        rounds_alike = 0  # With the same sides taken. A chain of pushes needs one for each block.
        while rounds_alike <= len(lows):
            self._rounds -= 1
            forced = ~self._holds(highs, lows)[::-1] & ~taken
            taken, rounds_alike = taken | forced, 1 if forced.any() else rounds_alike + 1
            uppers, lowers, gaps = self._uppers[taken], self._lowers[taken], self._gaps[taken]
            raised, lowered = lows.copy(), highs.copy()
            np.maximum.at(raised, uppers, lows[lowers] + gaps)
            np.minimum.at(lowered, lowers, highs[uppers] - gaps)
            if (stuck := raised > lowered).any():
                self._blame += stuck
                return None
            moved = (raised != lows) | (lowered != highs)
            if not moved.any():
                return _State(lows, highs, taken)
            lows, highs = raised, lowered
        self._blame += moved  # They push one another in a ring.
        return None


def _taking(state: _State, side: int, ban: int) -> _State:
    taken = state.taken.copy()
    taken[side, ban] = True
    return state._replace(taken=taken)
