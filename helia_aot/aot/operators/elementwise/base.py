"""What the element-wise operators have in common: broadcasting, tables and working in place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.elementwise.broadcast import arrange, broadcast_shape, is_uniform
from helia_aot.aot.operators.elementwise.byte_table import (
    BYTES,
    every_byte,
    is_identity,
    table_call,
)
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall
from helia_aot.errors import RECONVERT, Unsupported

QUANTIZED = (*BYTES, DType.INT16)


class Elementwise(AotOperator):
    """A subclass gives `compute`, and `call` for whatever is not a function of a single byte."""

    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # map_loop and the activations, on every target.
    VARIADIC: ClassVar[bool] = False

    @property
    def inputs(self) -> list[Tensor]:
        return self.node.present_inputs

    @property
    def activation(self) -> Activation:
        return getattr(self.node.options, "activation", Activation.NONE)

    def check_operands(self) -> None:
        super().check_operands()
        wanted = len(self.inputs) if self.VARIADIC else self.REQUIRED_INPUTS
        if len(self.node.inputs) != wanted:
            raise Unsupported(f"it has {len(self.node.inputs)} inputs and takes {wanted}")

    def output_types(self) -> Sequence[DType]:
        return [self.node.input().dtype]

    def matching_inputs(self) -> Sequence[Tensor]:
        return self.inputs

    def scaled_tensors(self) -> Sequence[Tensor]:
        """The tensors whose scale and zero point the arithmetic uses."""
        return []

    @rule("The inputs have one type", RECONVERT)
    def one_input_type(self) -> object:
        dtypes = dict.fromkeys(tensor.dtype for tensor in self.matching_inputs())
        return " and ".join(dtypes) if len(dtypes) > 1 else None

    @rule("The output's type suits the input's", RECONVERT)
    def output_type(self) -> object:
        found = self.node.output.dtype
        return None if found in self.output_types() else f"{self.inputs[-1].dtype} to {found}"

    @rule("A quantised tensor has one scale")
    def one_scale(self) -> object:
        for tensor in self.scaled_tensors():
            if not tensor.quant or tensor.quant.per_channel:
                return f"{len(tensor.quant.scales) if tensor.quant else 0} on {tensor.name!r}"
        return None

    def infer_shapes(self) -> Sequence[Shape]:
        return [broadcast_shape(self.inputs)]

    def compute(self, *values: np.ndarray) -> np.ndarray:
        """The results, for arrays of any shapes that broadcast."""
        raise NotImplementedError

    def apply(self, *values: np.ndarray) -> np.ndarray:
        """`compute`, in the output's type."""
        with np.errstate(all="ignore"):
            return np.asarray(self.compute(*map(np.atleast_1d, values))).astype(
                self.node.output.dtype.numpy
            )

    def tabulate(self, tables: Mapping[Tensor, np.ndarray]) -> np.ndarray:
        """The results for tables of inputs. Any other input is a constant by channel."""
        return self.apply(*(tables[t] if t in tables else _by_channel(t) for t in self.inputs))

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        return [self.apply(*inputs)]

    @cached_property
    def table_source(self) -> Tensor | None:
        """The one tensor of bytes on which a byte output depends, if there is such a thing."""
        source, *others = {t: None for t in self.inputs if not is_uniform(t)} or self.inputs[:1]
        output = self.node.output
        fits = source.dtype in BYTES and output.dtype.size == 1 and source.size == output.size
        return source if fits and not others else None

    @cached_property
    def table(self) -> np.ndarray:
        assert self.table_source
        return self.tabulate({self.table_source: every_byte(self.table_source.dtype)})

    def lower(self) -> list[Node] | None:
        return None if self.table_source or not self.node.output.size else self.simplify()

    def simplify(self) -> list[Node] | None:
        """As `lower`, for a node that is no table. It expands inputs that rows cannot describe."""
        node, shape = self.node, self.node.output.shape
        _, layouts = arrange(self.inputs, shape)
        if None not in layouts:
            return None
        index = layouts.index(None)
        expanded = node.input(index).like("expanded", shape)
        wanted = Tensor.constant("shape", np.array(shape, np.int32))
        inputs = [*node.inputs[:index], expanded, *node.inputs[index + 1 :]]
        expand = Node(OpType.BROADCAST_TO, [node.input(index), wanted], [expanded])
        return [expand, replace(node, inputs=inputs)]

    def view(self) -> Address | None:
        source = self.table_source
        return Address(source) if source and is_identity(self.table) else None

    def overlap(self, input_index: int) -> Overlap | None:
        source, output = self.node.input(input_index), self.node.output
        # C lets only bytes alias another type.
        may_alias = source.dtype is output.dtype or 1 in (source.dtype.size, output.dtype.size)
        if source.size != output.size or not may_alias:
            return None
        return Overlap(at_most=min(0, source.nbytes - output.nbytes))

    def call(self) -> KernelCall:
        raise NotImplementedError

    def kernel_calls(self) -> list[KernelCall]:
        source, output = self.table_source, self.node.output
        if not output.size:
            return []
        return [table_call(self.table, source, output) if source else self.call()]


def _by_channel(constant: Tensor) -> np.ndarray:
    return constant.values.reshape(-1)[: 1 if is_uniform(constant) else None]


class Lookup(Elementwise):
    """A fused chain of operators. Its options are the table."""

    TYPES = ("LOOKUP",)
    INPUT_TYPES = {0: BYTES}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return self.node.options[values[0].view(np.int8).astype(int) + 128]
