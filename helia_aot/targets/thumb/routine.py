"""Joins the Python that writes a routine with `Code` to the emitter.

A routine's *writer* is a function with the name of its template, or a `Writer` that names it. The
first paragraph of its docstring heads the assembly. One that raises `Declined` leaves the case to
this package's writer, or else to the C.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from helia_aot.aot.operators import Descriptor, members_of
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import Code, Register

Values = Mapping[str, Any]  # Those of the routine's template.


@dataclass
class Record:
    """A pointer to a struct. `record["field"]` loads a word of it."""

    code: Code
    pointer: Register
    descriptor: Descriptor

    def __getitem__(self, path: str) -> Register:
        value = self.code.word(self.pointer, self.descriptor.offset(path))
        self.code.remark(path)
        return value

    def address(self, path: str) -> Register:
        return self.pointer + self.descriptor.offset(path)

    def advance(self) -> None:
        self.pointer += self.descriptor.size


class Writer(ABC):
    TEMPLATE: ClassVar[str]

    def __init__(self, code: Code, op: Record, values: Values) -> None:
        self.code, self.op, self.values = code, op, values

    @abstractmethod
    def write(self) -> None: ...


@cache
def _writers(package: str) -> dict[str, Callable[[Any, Record, Values], Writer | None]]:
    return {vars(one).get("TEMPLATE", one.__name__): one for one in members_of(package)}


def generate(core: type[Code], package: str, template: str, values: Values) -> str:
    """The body of a routine. A writer's record is the routine's first argument."""
    for writer in filter(None, (_writers(one).get(template) for one in (package, __package__))):
        code = core(values["name"])
        with suppress(Declined):
            if started := writer(code, Record(code, code.argument(0), values["op"]), values):
                started.write()
            heading = " ".join((writer.__doc__ or "").partition("\n\n")[0].split())
            return f"/* {heading} */\n{code.finish()}"
    raise Declined
