"""Records NumPy code as a graph, so that the compiler's kernels run it on the board."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from helia_aot.air import options as air
from helia_aot.air.custom_options import Part, SpectrumOptions
from helia_aot.air.enums import SPECTRUM, DType, OpType
from helia_aot.air.graph import Graph, Node, Shape, Tensor
from helia_aot.registry import RegistryContext

_FFT_MULTIPLE = 16  # Of the lengths that the FFT kernel takes. Others are a matrix product.
_ARITHMETIC = {
    np.add: OpType.ADD,
    np.subtract: OpType.SUB,
    np.multiply: OpType.MUL,
    np.divide: OpType.DIV,
}
_FUNCTIONS = {
    np.maximum: OpType.MAXIMUM,
    np.square: OpType.SQUARE,
    np.sqrt: OpType.SQRT,
    np.absolute: OpType.ABS,
    np.sign: OpType.SIGN,
}
_COMPARISONS = {np.less: OpType.LESS, np.not_equal: OpType.NOT_EQUAL}
_REDUCTIONS = {
    np.mean: OpType.MEAN,
    np.sum: OpType.SUM,
    np.min: OpType.REDUCE_MIN,
    np.max: OpType.REDUCE_MAX,
}


class Tracer:
    """Appends float32 nodes to `graph`. A step that is asked for twice is added once."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._registry = RegistryContext.default()
        self._steps: dict[object, Traced] = {}

    def real_values(self, tensor: Tensor) -> Any:
        """Stands in for the array of the tensor's values, dequantised if need be."""
        traced = Traced(self, tensor)
        return traced if tensor.dtype is DType.FLOAT32 else self.add(OpType.DEQUANTIZE, [traced])

    def tensor_of(self, values: Any) -> Tensor:
        """The tensor that holds the result of traced code."""
        return values.tensor

    def add(
        self,
        kind: str,
        operands: Sequence[Any],
        options: object = None,
        dtypes: Sequence[DType] = (DType.FLOAT32,),
    ) -> "Traced":
        """Gives the node's first output. An operand that is not traced is a constant."""
        inputs = [x.tensor if isinstance(x, Traced) else _constant(x) for x in operands]
        key = (
            kind,
            options,
            *((t.shape, t.values.tobytes()) if t.is_constant else t for t in inputs),
        )
        if key not in self._steps:
            name = f"traced{len(self._steps)}"
            outputs = [Tensor(name, dtype, ()) for dtype in dtypes]
            node = Node(kind, [*inputs], outputs, options, name)
            shapes = self._registry.operator_for(node).infer_shapes()
            for tensor, shape in zip(outputs, shapes, strict=True):
                tensor.shape = tuple(map(int, shape))
            self._graph.nodes.append(node)
            self._steps[key] = Traced(self, outputs[0])
        return self._steps[key]


class Traced(NDArrayOperatorsMixin):
    """An array whose values exist only on the board. It has just what our own formulas use."""

    def __init__(self, tracer: Tracer, tensor: Tensor) -> None:
        self.tracer, self.tensor = tracer, tensor

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: tuple[object, slice]) -> "Traced":
        """Only `[..., start:stop]`."""
        kept = range(self.shape[-1])[index[1]]
        if len(kept) == self.shape[-1]:
            return self
        begin = [0] * (len(self.shape) - 1) + [kept.start]
        return self.tracer.add(
            OpType.SLICE, [self, _ints(begin), _ints([*self.shape[:-1], len(kept)])]
        )

    def astype(self, _: type[float]) -> "Traced":
        return self.tracer.add(OpType.CAST, [self])

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any) -> "Traced":
        if ufunc is np.matmul:
            return _dense(*operands)
        if ufunc in _ARITHMETIC:
            return self.tracer.add(_ARITHMETIC[ufunc], operands, air.ActivationOptions())
        if ufunc in _COMPARISONS:
            return self.tracer.add(_COMPARISONS[ufunc], operands, dtypes=[DType.BOOL])
        return self.tracer.add(_FUNCTIONS[ufunc], operands)

    def __array_function__(self, function: Any, types: object, args: Any, kwargs: Any) -> object:
        if function in _REDUCTIONS:
            operands = [self, _ints([kwargs["axis"] % len(self.shape)])]
            options = air.ReduceOptions(kwargs["keepdims"])
            return self.tracer.add(_REDUCTIONS[function], operands, options)
        return _ROUTINES[function](*args, **kwargs)


@dataclass(frozen=True)
class _Spectrum:
    """The FFT of `samples`, which can be traced only as far as its magnitudes."""

    samples: Traced

    def __array_ufunc__(self, ufunc: Any, method: str, _: object) -> object:
        assert ufunc is np.absolute
        x, n = self.samples, self.samples.shape[-1]
        if n % _FFT_MULTIPLE == 0:
            options = SpectrumOptions(n, Part.MAGNITUDE, bins=n // 2 + 1, step=n)
            return x.tracer.add(SPECTRUM, [x, np.ones(n)], options)
        basis = np.fft.rfft(np.eye(n))
        return np.sqrt(np.square(x @ basis.real) + np.square(x @ basis.imag))


def _constant(values: Any) -> Tensor:
    array = np.asarray(values)
    return Tensor.constant("constant", array if array.dtype == np.int32 else array.astype("f4"))


def _ints(values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def _dense(x: Traced, matrix: np.ndarray) -> Traced:
    options = air.FullyConnectedOptions(keep_dims=True)
    return x.tracer.add(OpType.FULLY_CONNECTED, [x, np.ascontiguousarray(matrix.T)], options)


def _reshape(x: Traced, shape: Shape) -> Traced:
    return x.tracer.add(OpType.RESHAPE, [x, _ints(shape)])


def _transpose(x: Traced, axes: Sequence[int]) -> Traced:
    return x.tracer.add(OpType.TRANSPOSE, [x, _ints(axes)])


def _take(x: Traced, indices: Sequence[int], axis: int) -> Traced:
    if [*indices] == [*range(x.shape[axis])]:
        return x
    return x.tracer.add(OpType.GATHER, [x, _ints(indices)], air.GatherOptions(axis))


def _concatenate(parts: Sequence[Traced], axis: int) -> Traced:
    if len(parts) == 1:
        return parts[0]
    return parts[0].tracer.add(OpType.CONCATENATION, parts, air.ConcatenationOptions(axis))


def _median(x: Traced, axis: int, keepdims: bool) -> Any:
    n = x.shape[-1]
    dtypes = DType.FLOAT32, DType.INT32
    upper_half: Any = x.tracer.add(OpType.TOPK_V2, [x, _ints(n // 2 + 1)], dtypes=dtypes)
    return np.mean(upper_half[..., (n - 1) // 2 :], axis=axis, keepdims=keepdims)


_ROUTINES: dict[object, Callable[..., object]] = {
    np.reshape: _reshape,
    np.transpose: _transpose,
    np.take: _take,
    np.concatenate: _concatenate,
    np.median: _median,
    np.fft.rfft: _Spectrum,
}
