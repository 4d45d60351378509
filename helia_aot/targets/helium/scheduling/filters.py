"""The template filters that schedule straight code and short loops."""

import re
from collections.abc import Sequence

from helia_aot.targets.helium.scheduling.block import Block
from helia_aot.targets.helium.scheduling.rotation import rotation_of
from helia_aot.targets.helium.scheduling.steps import after_issuing, lines_of, rendered, step_of
from helia_aot.targets.helium.timing import Pipeline

_POST_INCREMENT = re.compile(r"\[(\w+)\], #(\d+)")
_LOOP, _DONE = ".Lscheduled_loop%=", ".Lscheduled_done%="  # The emitter numbers them.


def interleaved(text: str) -> str:
    return _straight(lines_of(text), Pipeline())


def pipelined(text: str, runs_ahead: bool = False, compact: bool = False, again: str = "") -> str:
    """Code of the form `before / repeat rN / body / afterwards / after`, as an overlapped loop.

    The body runs once more than rN says, since a copy of it finishes the last iteration. With
    `runs_ahead` there is no copy and rN is the count, but the loads that start one more iteration
    must be harmless. With `compact`, iterations do not overlap, and need no copy either.
    With `again`, the end also starts the code afresh, harmlessly, so that a branch to that label
    can follow. The loop takes lr.
    """
    before, counter, rest = re.split(r"^ *repeat (\w+).*$", text, flags=re.MULTILINE)
    body, after = map(lines_of, rest.partition("afterwards")[::2])
    if compact:
        start = interleaved(f"{before}add lr, {counter}, #1")
        loop = f"    dls lr, lr\n{_LOOP}:\n{_straight(body, Pipeline())}    le lr, {_LOOP}\n"
        return start + loop + _straight(after, Pipeline())
    parts = rotation_of(tuple(map(step_of, body)), runs_ahead or bool(again))
    head, kernel, tail = ([body[index] for index in part] for part in parts)
    if runs_ahead:  # Take back the steps that the extra head gave to pointers that are used again.
        used = {name for line in after for name in step_of(line).reads}
        stepped = (found for line in head for found in _POST_INCREMENT.findall(line))
        tail = [f"sub {name}, {name}, #{step}" for name, step in stepped if name in used]
    opening = lines_of(before) + head
    return (
        _straight(opening, Pipeline())
        + f"{again}:\n" * bool(again)
        + f"    wls lr, {counter}, {_DONE}\n{_LOOP}:\n{rendered(kernel)}"
        + f"    le lr, {_LOOP}\n{_DONE}:\n"
        + _straight(tail + after + opening * bool(again), after_issuing(map(step_of, kernel[-8:])))
    )


def overlapped(vector: str) -> tuple[str, str]:
    """(what runs once beforehand, the loop), where each turn also starts the next vector.

    The last turn's extra work is never stored, so a tail-predicated loop needs no epilogue.
    """
    ahead, loop, _ = re.split(r" *wls .*\n.*:\n| *le lr, .*\n", pipelined(f"repeat lr\n{vector}"))
    return ("", interleaved(vector)) if "vstr" in ahead else (ahead, loop)


def _straight(lines: Sequence[str], pipeline: Pipeline) -> str:
    block = Block([*map(step_of, lines)])
    return rendered(lines[index] for index in block.schedule(block.urgencies(), pipeline))
