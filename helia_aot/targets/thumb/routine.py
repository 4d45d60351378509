"""Joins a function that writes with `Code` to the emitter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from helia_aot.aot.operators import Descriptor, KernelHelper
from helia_aot.targets.thumb.code import Code, Register

Values = Mapping[str, Any]  # Those of the routine's template.
C = TypeVar("C", bound=Code)


class LeftToC(Exception):
    """The routine's C form serves this case."""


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

    def advance(self, records: int = 1) -> None:
        self.pointer += records * self.descriptor.size


def generators(
    core: type[C], writers: Mapping[str, Callable[[C, Record, Values], None]]
) -> dict[str, Callable[[KernelHelper, Values], str | None]]:
    """An `Assembly`'s generators. A writer's record is the routine's first argument."""

    def generate(helper: KernelHelper, values: Values) -> str | None:
        code = core(values["name"])
        try:
            writers[helper.template or helper.key](
                code, Record(code, code.argument(0), values["op"]), values
            )
        except LeftToC:
            return None
        return code.finish()

    return dict.fromkeys(writers, generate)
