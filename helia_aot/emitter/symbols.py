"""The C name or expression for each thing that a template can mention."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Graph, Model, Node, Tensor
from helia_aot.aot.operators import Address, KernelCall, KernelHelper
from helia_aot.arithmetic import align_up
from helia_aot.c_text import c_array_body, c_float, c_integer
from helia_aot.emitter.templating import kernel_folders
from helia_aot.memory.placement import MemoryPlan
from helia_aot.options import CompileOptions
from helia_aot.rules import Bank, CodeChoice

CONSTANT_ALIGNMENT = 4


@dataclass(frozen=True)
class Owner:
    """Who mentions a value. It decides which copy of a routine is meant, and where arrays go."""

    name: str = "data"
    node: Node | None = None
    code: CodeChoice = field(default_factory=CodeChoice)
    bank: Bank | None = None

    def part(self, name: str) -> "Owner":
        return Owner(f"{self.name}_{name}", self.node, self.code, self.bank)


NOBODY = Owner()


@dataclass(frozen=True)
class Constant:
    member: str  # Of the pool's struct.
    array: np.ndarray
    reader: Node | None  # The first one.

    @property
    def ctype(self) -> str:
        name = self.array.dtype.name
        return "uint16_t" if name == "uint16" else DType(name).ctype

    @property
    def body(self) -> str:
        return c_array_body(self.array)


@dataclass(frozen=True)
class ConstantPool:
    """One constant C struct."""

    bank: Bank | None
    read_slack: int
    constants: dict[tuple[str, bytes], Constant] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"weights_in_{self.bank.name}" if self.bank else "weights"

    @property
    def size(self) -> int:
        sizes = (align_up(c.array.nbytes, CONSTANT_ALIGNMENT) for c in self.constants.values())
        return sum(sizes) + self.read_slack


@dataclass(frozen=True)
class RenderedCall:
    function: str
    descriptor: str
    definition: str  # Empty when an equal descriptor is already defined.


@cache
def _sources_digest(*folders: Path) -> bytes:
    """A digest of all that writes kernels: templates, and the Python that generates assembly."""
    every = (file for folder in folders for file in sorted(folder.rglob("*")))
    files = (file for file in every if file.suffix in (".j2", ".py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class Symbols:
    def __init__(
        self, model: Model, plan: MemoryPlan, options: CompileOptions, plug_ins: Sequence[Path]
    ) -> None:
        self.prefix = options.prefix
        self.pools: dict[Bank | None, ConstantPool] = {}
        self._source_folders = (
            *(folder.parent for folder in kernel_folders(options.cpu.core.target)),
            *(p / "kernels" for p in plug_ins),
        )
        self._plan = plan
        self._link_once = options.link_once
        self._descriptors: dict[tuple[str | None, str], str] = {}
        self.routine = cache(self._routine_name)
        self._graphs = {g: f"{self.prefix}_graph{i}_run" for i, g in enumerate(model.graphs)}
        self._graphs |= {g: f"{self.prefix}_{name}_run" for name, g in model.entries.items()}

    def _routine_name(self, helper: KernelHelper, code: CodeChoice) -> str:
        """Layers that the rules treat differently each get their own copy."""
        name = helper.key + "_portable" * code.portable
        if code.section:
            name += f"_in_{hashlib.sha256(code.section.encode()).hexdigest()[:6]}"
        if not self._link_once:
            return f"{self.prefix}_{name}"
        values = self.finish(helper.values, Owner(code=code))
        recipe = repr((helper.template, helper.helium, helper.declarations, values)).encode()
        digest = hashlib.sha256(_sources_digest(*self._source_folders) + recipe)
        return f"helia_{name}_{digest.hexdigest()[:8]}"

    def finish(self, value: Any, owner: Owner = NOBODY) -> Any:
        """`value` as a template takes it. What it needs stored is named after `owner`."""
        match value:
            case KernelCall():
                return self._call(value, owner)
            case KernelHelper():
                return self.routine(value, owner.code)
            case Graph():
                return self._graphs[value]
            case Tensor() | Address() | np.ndarray():
                return self._pointer(value, owner)
            case Mapping():
                return {key: self.finish(item, owner) for key, item in value.items()}
            case list():
                return [self.finish(item, owner) for item in value]
        return value

    def _call(self, call: KernelCall, owner: Owner) -> RenderedCall:
        kind = call.helper.struct_kind
        body = "".join(
            f"  .{name} = {self._initializer(value, owner.part(name))},\n"
            for name, value in call.fields.items()
        )
        definition = ""
        if (kind, body) not in self._descriptors:
            name = self._descriptors[kind, body] = f"{self.prefix}_op{len(self._descriptors)}"
            definition = f"static const {self.prefix}_{kind}_t {name} = {{\n{body}}};\n"
        function, descriptor = self.routine(call.helper, owner.code), self._descriptors[kind, body]
        return RenderedCall(function, descriptor, definition)

    def _initializer(self, value: Any, owner: Owner) -> str:
        match value:
            case None:
                return "NULL"
            case np.ndarray() if value.ndim == 0:
                return self._initializer(value.item(), owner)
            case int() | np.integer() | np.bool_():
                return c_integer(int(value))
            case float() | np.floating():
                return c_float(float(value))
            case Mapping():
                fields = (f".{k} = {self._initializer(v, owner.part(k))}" for k, v in value.items())
                return f"{{{', '.join(fields)}}}"
            case list() | tuple():
                return f"{{{', '.join(self._initializer(item, owner) for item in value)}}}"
        return self.finish(value, owner)

    def _pointer(self, target: Tensor | Address | np.ndarray, owner: Owner) -> str:
        if isinstance(target, np.ndarray):
            return f"(const void *){self._store(target, owner)}"
        address = target if isinstance(target, Address) else Address(target)
        holder, offset = self._plan.locate(address.tensor)
        offset += address.offset
        if not isinstance(holder, Tensor):
            return f"(void *)({self.prefix}_{holder.name} + {offset})"
        name = self._store(holder.values, owner)
        return (
            f"(const void *)((const char *){name} + {offset})"
            if offset
            else f"(const void *){name}"
        )

    def _store(self, array: np.ndarray, owner: Owner) -> str:
        array = array if array.size else np.zeros(1, array.dtype)  # C has no empty arrays.
        pool = self.pools.setdefault(owner.bank, ConstantPool(owner.bank, self._plan.read_slack))
        fresh = Constant(f"{owner.name}_{len(pool.constants)}", array, owner.node)
        stored = pool.constants.setdefault((array.dtype.name, array.tobytes()), fresh)
        return f"{self.prefix}_{pool.name}.{stored.member}"
