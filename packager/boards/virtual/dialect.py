"""Finds what a script uses that the kit's MicroPython lacks, though the virtual board has it."""

import ast
import warnings
from collections.abc import Iterator

THREADING_MODULES = ("_thread", "asyncio", "uasyncio")
_MODULES = (
    *THREADING_MODULES,
    *("cmath", "uctypes", "framebuf", "platform", "socket", "network", "requests", "ssl"),
)
_MATH = "log10 log2 sinh cosh tanh asinh acosh atanh erf gamma inf nan tau isclose factorial"
_NAMES = {
    *(f"math.{name}" for name in _MATH.split()),
    *("re.sub", "binascii.crc32", "sys.maxsize", "sys.stdin", "sys.stdout", "sys.stderr"),
    *("machine.Timer", "machine.PWM", "machine.ADC"),
}
_BUILTINS = ("input", "compile", "frozenset")
_STRING_METHODS = ("center", "partition", "rpartition", "splitlines")
_OPERATOR_METHODS = ("__mul__", "__neg__", "__radd__")
_INSTEAD = {
    "f-strings": "Use % or format().",
    "math.log10": "Use math.log(x) / math.log(10).",
    "math.log2": "Use math.log(x) / math.log(2).",
    "math.inf": 'Use float("inf").',
    "math.nan": 'Use float("nan").',
    "str.splitlines": 'Use split("\\n").',
}


def lacking_on_kit(source: str) -> dict[str, int]:
    """Each feature, with the first line that uses it. The interpreter reports a syntax error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = [*ast.walk(ast.parse(source))]
    except (SyntaxError, ValueError, RecursionError):
        return {}
    script = _Script(nodes)
    uses = [(getattr(n, "lineno", 0), feature) for n in nodes for feature in script.features(n)]
    first_lines: dict[str, int] = {}
    for line, feature in sorted(uses):
        first_lines.setdefault(feature, line)
    return first_lines


def remark(file: str, line: int, feature: str) -> str:
    said = f"{file}, line {line}: the kit's MicroPython has no {feature}, so this would fail there."
    return f"{said} {_INSTEAD.get(feature, '')}".strip()


class _Script:
    """What the script's names stand for, as far as its imports and assignments show."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self._modules: dict[str, str] = {}
        self._star_modules: list[str] = []
        self._made_by: dict[str, str] = {}  # `buffer = bytearray(8)` is made by "bytearray".
        self._own_names: set[str] = set()
        for node in nodes:
            match node:
                case ast.Import(names):
                    self._modules |= {name.asname or name.name: name.name for name in names}
                case ast.ImportFrom(str(module), [ast.alias("*")]):
                    self._star_modules.append(module)
                case ast.Assign([target], ast.Call(ast.Name(maker) | ast.Attribute(_, maker))):
                    self._made_by[ast.unparse(target)] = maker
                case ast.FunctionDef(name) | ast.arg(name) | ast.Name(name, ast.Store()):
                    self._own_names.add(name)

    def features(self, node: ast.AST) -> Iterator[str]:
        yield from (name for name in self._dotted_names(node) if name in _NAMES or name in _MODULES)
        match node:
            case ast.JoinedStr():
                yield "f-strings"
            case ast.FunctionDef(name) if name in _OPERATOR_METHODS:
                yield name
            case ast.Call(ast.Name("next"), [_, _]):
                yield "next(iterator, default)"
            case ast.Call(ast.Name(name)) if name in _BUILTINS and name not in self._own_names:
                yield f"{name}()"
            case ast.Call(ast.Attribute(_, name)) if name in _STRING_METHODS:
                yield from [f"str.{name}"] * (name not in self._own_names)
            case ast.Subscript(value, ast.Slice(), ast.Store()):
                if (maker := self._made_by.get(ast.unparse(value))) in ("bytearray", "array"):
                    yield f"assignment to a slice of {maker}"
            case ast.Subscript(value) | ast.For(_, value):
                if self._made_by.get(ast.unparse(value)) == "deque":
                    yield "iterating or indexing of a deque"

    def _dotted_names(self, node: ast.AST) -> list[str]:
        match node:
            case ast.Import(names):
                return [name.name for name in names]
            case ast.ImportFrom(str(module), names):
                return [module, *(f"{module}.{name.name}" for name in names)]
            case ast.Attribute(ast.Name(name), attribute) if name in self._modules:
                return [f"{self._modules[name]}.{attribute}"]
            case ast.Name(name) if name not in self._own_names:
                return [f"{module}.{name}" for module in self._star_modules]
        return []
