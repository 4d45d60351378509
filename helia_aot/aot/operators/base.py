"""What every operator provides: its rules, its shapes, its NumPy arithmetic and its C."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Graph, Node, Shape, Tensor
from helia_aot.air.layout import Layout
from helia_aot.aot.operators.kernel_runtime import (
    Address,
    KernelCall,
    KernelHelper,
    collect_kernel_helpers,
)
from helia_aot.aot.operators.state_reset import reset_call
from helia_aot.aot.operators.target_facts import TargetFacts
from helia_aot.errors import Obstacle, Unsupported

RunGraph = Callable[[Sequence[np.ndarray], Graph], list[np.ndarray]]
_MAX_FOLDED_GROWTH = 1024  # Bytes of flash that folding a node may add.
_PLUG_IN_READ_SLACK = 32  # Bytes, on every target.


class CtxBufUsage(Enum):
    """What an operator's kernel does with `ctx.buf`, its working memory."""

    NO_CTX = auto()  # It is passed none.
    IGNORED = auto()  # It is passed, and never read.
    REQUIRED = auto()
    CONDITIONAL = auto()  # `ctx_buf_required()` says.


@dataclass(frozen=True)
class Overlap:
    """An output may share memory with an input that dies here, if it starts in this range.

    The bounds are on the output's address minus the input's. A kernel that works upwards through
    memory gives `at_most` (0 for plain in-place work); one that works downwards gives `at_least`.
    """

    at_most: int | None = None
    at_least: int | None = None

    def allows(self, distance: int) -> bool:
        high_enough = self.at_least is None or distance >= self.at_least
        return high_enough and (self.at_most is None or distance <= self.at_most)


@dataclass(frozen=True)
class PlainCopy:
    """Bytes that a node only copies, and that no other part of it writes."""

    source: Address
    target: Address
    size: int


@dataclass(frozen=True)
class Rule:
    statement: str
    advice: str
    check: Callable[[Any], object]


def rule(statement: str, advice: str = "Export the model again.") -> Callable[[Callable], Rule]:
    """Marks a method that returns what it found if `statement` is false, and None otherwise.

    The statement serves both the error message and the operator table in the docs.
    """
    return lambda check: Rule(statement, advice, check)


class AotOperator:
    """One node on its way to C. Several classes may serve one type, for different data types.

    Generated code may rely on this: every tensor and stored array starts on a 4-byte boundary, and
    `read_slack` bytes after it can be read, though they hold junk.
    """

    TYPES: ClassVar[tuple[str, ...]] = ()
    # The data types that the class takes, by input index. Other inputs are left to the rules.
    INPUT_TYPES: ClassVar[dict[int, tuple[DType, ...]]] = {}
    REQUIRED_INPUTS: ClassVar[int] = 1
    OUTPUTS: ClassVar[int | None] = 1  # None for any number.
    CONSTANT_INPUTS: ClassVar[tuple[int, ...]] = ()
    LOWERED_ON_LOAD: ClassVar[bool] = False  # So that every pass sees only its simpler nodes.

    CTX_BUF_USAGE: ClassVar[CtxBufUsage | None] = None
    CTX_BUF_BACKING_TENSOR_NAMES: ClassVar[tuple[str, ...]] = ()

    TEMPLATE: ClassVar[str] = "kernel_calls"  # operators/<TEMPLATE>.c.j2, and any .h.j2
    TEMPLATE_FOLDER: ClassVar[Path | None] = None  # A plug-in's own operators/ and kernels/.
    MAY_FAIL: ClassVar[bool] = False  # The _run of its own TEMPLATE returns 0 on success.

    target = TargetFacts()  # The registry gives each operator its own.

    def __init__(self, node: Node) -> None:
        self.node = node
        self.named_tensors: dict[str, Tensor] = {}  # Working memory, alive only during the node.

    # Rules

    @classmethod
    def matches(cls, node: Node) -> bool:
        for index, dtypes in cls.INPUT_TYPES.items():  # Faster than all(), and each pass asks.
            tensor = node.optional_input(index)
            if tensor is None or tensor.dtype not in dtypes:
                return False
        return True

    @classmethod
    def signature(cls) -> str:
        return " with ".join("/".join(dtypes) for dtypes in cls.INPUT_TYPES.values()) or "any"

    @classmethod
    @cache
    def rules(cls) -> list[Rule]:
        names = dict.fromkeys(name for base in reversed(cls.__mro__) for name in vars(base))
        return [member for name in names if isinstance(member := getattr(cls, name, None), Rule)]

    def check_operands(self) -> None:
        """Raises unless the rules can at least be asked."""
        node, required = self.node, self.REQUIRED_INPUTS
        if len(node.inputs) < required or None in node.inputs[:required]:
            raise Unsupported(f"it has {len(node.present_inputs)} inputs and needs {required}")
        if self.OUTPUTS not in (None, len(node.outputs)):
            raise Unsupported(f"it has {len(node.outputs)} outputs and needs {self.OUTPUTS}")
        for index in self.CONSTANT_INPUTS:
            tensor = node.optional_input(index)
            if tensor and not tensor.is_constant:
                raise Unsupported(
                    f"input {index} ({tensor.name!r}) depends on the data, and must be a constant",
                    "Give the layer fixed sizes and weights, and export with a fixed input shape.",
                )

    def validate(self) -> list[Obstacle]:
        """Every broken rule. Rules run before `infer_shapes`, and each whatever the others say."""
        return [
            Obstacle(self.node.describe(), f"{rule.statement}, but found {found}", rule.advice)
            for rule in self.rules()
            if (found := rule.check(self)) is not None
        ]

    # Shapes and arithmetic

    def bind_subgraphs(self) -> None:
        """Gives the inputs of the node's subgraphs their shapes."""

    def infer_shapes(self) -> Sequence[Shape]:
        """Raises Unsupported if the operands do not fit together."""
        return [self.node.input().shape]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        """The outputs, from the inputs' arrays. The caller casts and reshapes them."""
        raise Unsupported("it has no NumPy arithmetic", "Add evaluate() to its operator.")

    def execute(self, inputs: list[Any], run_graph: RunGraph) -> Sequence[np.ndarray]:
        """As `evaluate`, for an operator that runs subgraphs."""
        return self.evaluate(*inputs)

    def fold(self) -> Sequence[np.ndarray] | None:
        """The outputs, if they are known now and worth storing."""
        node, inputs = self.node, self.node.present_inputs
        if node.subgraphs or node.touches_state or not all(t.is_constant for t in inputs):
            return None
        growth = sum(t.nbytes for t in node.outputs) - sum(t.nbytes for t in inputs)
        if growth > _MAX_FOLDED_GROWTH or type(self).evaluate is AotOperator.evaluate:
            return None
        with np.errstate(all="ignore"):
            return self.evaluate(*(tensor and tensor.values for tensor in node.inputs))

    def macs(self) -> int:
        return 0

    def lower(self) -> list[Node] | None:
        """Simpler nodes that do the same, which are lowered in turn; or None to be emitted."""
        return None

    # Memory

    def view(self) -> Address | None:
        """Where in an input the output already lies. If the planner agrees, no code is emitted."""
        return None

    def plain_copies(self) -> list[PlainCopy]:
        """The planner gives both ends of each the same place, if it safely can."""
        source = self.view()
        if source is None:
            return []
        return [PlainCopy(source, Address(self.node.output), self.node.output.nbytes)]

    def settle(self, coincide: Callable[[Address, Address], bool]) -> bool:
        """Hears which places the plan has made one, and says whether the node still needs code."""
        source = self.view()
        return source is None or not coincide(source, Address(self.node.output))

    def overlap(self, input_index: int) -> Overlap | None:
        """How the first output may share memory with this input."""
        return None

    def can_write(self, layout: Layout) -> bool:
        """Whether its one output may have this layout. It must then leave the gaps untouched, and
        `overlap` must heed it. Only a Mover may be slower for it.
        """
        return False

    @property
    def read_slack(self) -> int:
        return _PLUG_IN_READ_SLACK if self.TEMPLATE_FOLDER else self.target.read_slack

    def output_slack(self) -> int:
        """How many bytes of junk the kernel may write after each output."""
        return 0

    def compute_scratch_size(self) -> int:
        return 0

    def ctx_buf_required(self) -> bool:
        """A CONDITIONAL operator answers from its kernel's branches, not from the scratch size."""
        return self.CTX_BUF_USAGE is CtxBufUsage.REQUIRED

    def resolve(self) -> None:
        """Creates the working memory, and checks that the kernel has what it will use."""
        if size := self.compute_scratch_size():
            self.named_tensors["scratch"] = Tensor("scratch", DType.INT8, (size,))
        if self.CTX_BUF_USAGE is not None and self.ctx_buf_required() and not self.ctx["buf"]:
            raise Unsupported(
                f"{type(self).__name__} needs ctx.buf, but no scratch tensor backs it",
                "This is a fault in the operator: correct its compute_scratch_size().",
            )

    @property
    def ctx(self) -> dict[str, Tensor | None]:
        """The value of a descriptor's `<prefix>_ctx_t` field."""
        names = self.CTX_BUF_BACKING_TENSOR_NAMES or self.named_tensors
        backing = (self.named_tensors.get(name) for name in names)
        return {"buf": next((tensor for tensor in backing if tensor and tensor.nbytes), None)}

    # Emission

    def kernel_calls(self) -> list[KernelCall]:
        """What the node's _run does."""
        return []

    def one_call(self, kernel: KernelHelper, **fields: Any) -> list[KernelCall]:
        """Calls a routine whose descriptor takes the node's `input` and `output`, and `fields`."""
        ends = {"input": self.node.input(), "output": self.node.output}
        return [KernelCall(kernel, ends | fields)]

    def init_calls(self) -> list[KernelCall]:
        """What the node's _init does."""
        return [reset_call(tensor) for tensor in self.node.outputs if tensor.outlives_run]

    @property
    def has_init(self) -> bool:
        return bool(self.template_values["init_calls"])

    def compute_values(self) -> dict[str, Any]:
        """Finished values for the templates. Tensors, arrays and routines become C expressions,
        a Graph its function's name, and a KernelCall has `function`, `descriptor`, `definition`.
        """
        return {"run_calls": self.kernel_calls(), "init_calls": self.init_calls()}

    @cached_property
    def template_values(self) -> dict[str, Any]:
        return self.compute_values()

    def shared_kernel_helpers(self) -> list[KernelHelper]:
        return collect_kernel_helpers([self.template_values])
