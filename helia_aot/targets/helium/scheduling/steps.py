"""Lines of assembly: what each reads, writes and costs, and how it is written out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from helia_aot.targets.helium.timing import Cost, Pipeline, cost_of

_COMMENT = re.compile(r"/\*.*?\*/")
_WRITE_BACK = re.compile(r"\[(\w+)(?:[^\]]*\]!|\],)")
_TRUNCATING_NARROW = re.compile(r"vqshr(u?)n([bt])\.s(\d+) q(\d), q(\d), #(\d+)")
_WIDEN_HALVES = re.compile(r"vcvtb\.f32\.f16 q(\d), q\1")
_IMPLICIT_WRITES = (
    ("vctp|vmsr|vpt|vcmp|vldr P0", "p0"),
    (r"cmp|tst|(add|sub|mov|ls[lr])s\b", "flags"),
    ("v?st", "memory"),
)


@dataclass(frozen=True)
class Step:
    """Steps that differ only in their immediates are equal, so that loops share one search."""

    costs: tuple[Cost, ...]
    reads: frozenset[str]
    writes: frozenset[str]


def lines_of(text: str) -> list[str]:
    """Each instruction with its comment, which must end on the same line."""
    return [" ".join(line.split()) for line in text.splitlines() if _COMMENT.sub("", line).strip()]


@cache
def step_of(source: str) -> Step:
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
    return Step(costs, frozenset(reads), frozenset(writes))


def rendered(lines: Iterable[str]) -> str:
    def by_macro(found: re.Match[str]) -> str:
        unsigned, half, bits, *operands = found.groups()
        return f"QSHR{unsigned.upper()}N {bits}, {int(half == 't')}, {', '.join(operands)}"

    lines = (_WIDEN_HALVES.sub(r"CVTB \1", line) for line in lines)
    return "".join(f"    {_TRUNCATING_NARROW.sub(by_macro, line)}\n" for line in lines)


def after_issuing(steps: Iterable[Step], pipeline: Pipeline | None = None) -> Pipeline:
    pipeline = pipeline or Pipeline()
    for step in steps:
        for cost in step.costs:
            pipeline.issue(cost)
    return pipeline


def turn_cycles(loop: Sequence[Step]) -> int:
    pipeline = after_issuing(loop[-8:])
    start = pipeline.now
    return after_issuing(loop, pipeline).now - start
