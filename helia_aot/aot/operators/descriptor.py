"""The constant struct that tells a routine what to do, declared once for C and for assembly."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from helia_aot.arithmetic import align_up

_WORD = 4  # Assembly runs only on cores whose pointers have this many bytes.
_DECLARATION = re.compile(r"([^:\[]+)((?:\[\d+\])*)(?:: (.*))?", re.DOTALL)


@dataclass(frozen=True)
class Field:
    ctype: str  # "{prefix}" in it stands for the module's prefix.
    shape: tuple[int, ...] = ()
    comment: str = ""
    struct: "Descriptor | None" = field(default=None, repr=False)  # That `ctype` mentions.

    @classmethod
    def parse(cls, text: str) -> "Field":
        """From text such as "const int8_t *", or "int32_t[2]: A comment"."""
        found = _DECLARATION.fullmatch(text)
        assert found, text
        return cls(found[1], tuple(map(int, re.findall(r"\d+", found[2]))), found[3] or "")

    @property
    def element_size(self) -> int:
        if "*" in self.ctype:
            return _WORD
        bits = re.fullmatch(r"u?int(8|16)_t", self.ctype)
        return self.struct.size if self.struct else int(bits[1]) // 8 if bits else _WORD

    def declaration(self, name: str, prefix: str) -> str:
        ctype = self.ctype.replace("{prefix}", prefix)
        if "(*)" in ctype:
            return ctype.replace("(*)", f"(*{name})")
        return f"{ctype} {name}".replace("* ", "*") + "".join(f"[{n}]" for n in self.shape)


class Descriptor:
    """`<prefix>_<kind>_t`. A field is text for `Field.parse`, or another descriptor.

    Assembly names fields through `at` and `fields`. A path such as "steps.1" or "walk.rows" goes
    into an array or a nested struct.
    """

    def __init__(self, kind: str, about: str = "", /, **members: "str | Field | Descriptor"):
        self.kind, self.about = kind, about
        self.members: dict[str, Field] = {}
        self.offsets: dict[str, int] = {}
        end = 0
        for name, given in members.items():
            member = given.field() if isinstance(given, Descriptor) else given
            member = self.members[name] = Field.parse(member) if isinstance(member, str) else member
            self.offsets[name] = align_up(end, min(member.element_size, _WORD))
            end = self.offsets[name] + member.element_size * math.prod(member.shape)
        self.size = align_up(end, _WORD)

    def __repr__(self) -> str:
        return f"Descriptor({self.kind!r}, {self.members!r})"

    def field(self, comment: str = "", shape: tuple[int, ...] = ()) -> Field:
        return Field(f"{{prefix}}_{self.kind}_t", shape, comment, self)

    def pointer(self, comment: str = "") -> Field:
        return replace(self.field(comment), ctype=f"const {{prefix}}_{self.kind}_t *")

    def with_nested(self) -> list["Descriptor"]:
        """This struct and those inside it, in the order in which C must see them."""
        structs = (member.struct for member in self.members.values() if member.struct)
        return [*(inner for struct in structs for inner in struct.with_nested()), self]

    def symbol(self, name: str) -> str:
        return f"{self.kind}_{name}".upper()

    def offset(self, path: str) -> int:
        return self._locate(path)[0]

    def at(self, *paths: str) -> str:
        """The first one's offset, for assembly. The others must be the words that follow it."""
        offsets = [self._locate(path)[0] for path in paths]
        if any(later - earlier != _WORD for earlier, later in pairwise(offsets)):
            raise ValueError(f"{', '.join(paths)} are not consecutive words of {self.kind}")
        return self._locate(paths[0])[1]

    def fields(self, after: str | None = None, **registers: str) -> str:
        """The list of an `ldm` from the start of the struct, or from the word after `after`."""
        paths = [*registers.values()]
        self.at(*filter(None, [after, *paths]))
        numbers = [14 if name == "lr" else int(name[1:]) for name in registers]
        if numbers != sorted(numbers) or (not after and self._locate(paths[0])[0]):
            raise ValueError(f"ldm would not load {registers} from {self.kind}")
        return f"{{{', '.join(registers)}}} /* {', '.join(paths)} */"

    def record(self, **registers: str) -> str:
        """As `fields`, for an `ldm` that moves its pointer on to the next struct of an array."""
        if _WORD * len(registers) != self.size:
            raise ValueError(f"ldm would not load all of {self.kind} into {registers}")
        return self.fields(None, **registers)

    def table(self, records: Iterable[Mapping[str, Any]], ends_in_zero: bool = False) -> np.ndarray:
        """An array of these structs, whose fields must all be words, to store among the weights."""
        assert _WORD * len(self.members) == self.size, self.kind
        words = [record[name] for record in records for name in self.members]
        return np.array(words + [0] * ends_in_zero, np.int32)

    def _locate(self, path: str) -> tuple[int, str]:
        """The offset as a number, and as an expression."""
        name, *rest = path.split(".")
        member, offset, text = self.members[name], self.offsets[name], self.symbol(name)
        for axis in range(min(len(member.shape), len(rest))):
            step = int(rest.pop(0)) * math.prod(member.shape[axis + 1 :]) * member.element_size
            offset, text = offset + step, f"{text} + {step}" if step else text
        if rest and member.struct:
            inner_offset, inner_text = member.struct._locate(".".join(rest))
            return offset + inner_offset, f"{text} + {inner_text}"
        return offset, text


CTX = Descriptor("ctx", "A kernel's working memory, or NULL.", buf="void *")
