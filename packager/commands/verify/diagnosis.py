"""Tells rounding from a fault, when the compiled C and LiteRT give different outputs.

The compiler's interpreter stands between the two. The C must equal it. And each of its layers,
given LiteRT's own input to that layer, must come within rounding of LiteRT's output.
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Model, Node, Tensor
from helia_aot.interpreter import Interpreter
from packager.commands.verify.drivers import record_of, start_model
from packager.commands.verify.findings import Difference
from packager.commands.verify.reference import Reference
from packager.native.toolchain import Compiler
from packager.outputs.aim.self_test import is_integer_inside

WORST_RUNS = 8  # Of a model without state, the runs that differ most are examined.
# With state, a run can be examined only after all those before it. So this many are kept from the
# start, and they are examined until this many after the first that differs.
FIRST_RUNS, RUNS_AFTER_FIRST = 2_000, 100
# float32 may round an input the other way. To see what that can do, the inputs are moved this many
# times, each by this share of the largest.
NUDGES, NUDGE = 16, 2e-6

# Differences, as shares of a tensor's largest value, or of 1 if that is larger.
FLOAT_NOISE = 1e-5  # Smaller ones are not reported.
FLOAT_ROUNDING = 1e-3
DYNAMIC_RANGE_ROUNDING = 0.05  # LiteRT quantises such a model's activations, and the C does not.
INT16_STEPS = 8  # LiteRT interpolates int16 curves from tables of another length.

Arrays = list[np.ndarray]


@dataclass(frozen=True, order=True)
class Run:
    difference: float  # Between the compiled C and LiteRT.
    number: int
    source: Arrays = field(compare=False)  # What the model's inputs are made from.
    compiled: Arrays = field(compare=False)


@dataclass
class Diagnosis:
    model: Model
    litert: Reference
    compiler: Compiler
    to_inputs: Callable[[Arrays], Arrays]
    to_results: Callable[[Arrays], Arrays]  # From the model's outputs to what the C gives.
    outside: str  # The stage to blame if the C is wrong and no layer is.
    _runs: list[Run] = field(default_factory=list)
    _largest_later: float = 0.0  # The largest difference after FIRST_RUNS.

    def consider(self, run: Run) -> None:
        if self.litert.keep_state:
            if len(self._runs) < FIRST_RUNS:
                self._runs.append(run)
            else:
                self._largest_later = max(self._largest_later, run.difference)
        elif run.difference > FLOAT_NOISE:
            push = heapq.heappush if len(self._runs) < WORST_RUNS else heapq.heappushpop
            push(self._runs, run)

    def first_difference(self) -> Difference | None:
        """A fault if there is one, and otherwise the first place where the two round apart."""
        if not any(run.difference > FLOAT_NOISE for run in self._runs):
            if self._largest_later <= DYNAMIC_RANGE_ROUNDING:
                return None
            late = f"it drifts by {self._largest_later:.2g}, after the first {FIRST_RUNS:,} runs"
            return Difference("the model's state", late)
        rounding = []
        for runs in self._histories():
            inputs = [self.to_inputs(run.source) for run in runs]
            if not self._c_follows_interpreter(runs):
                return self.faulty_layer(inputs) or Difference(
                    self.outside, "the C differs from its model, though each layer is right"
                )
            for difference in self._against_litert(inputs):
                if not difference.is_rounding:
                    return difference
                rounding.append(difference)
        tie = Difference("the model's input", "float32 puts a value on the next step", True)
        return rounding[0] if rounding else tie

    def _histories(self) -> list[list[Run]]:
        if not self.litert.keep_state:
            return [[run] for run in sorted(self._runs, reverse=True)]
        first = next(n for n, run in enumerate(self._runs) if run.difference > FLOAT_NOISE)
        return [self._runs[: first + RUNS_AFTER_FIRST]]

    def _c_follows_interpreter(self, runs: Sequence[Run]) -> bool:
        """The C may be as far from the interpreter as a nudge of the inputs can move that."""
        compiled = _joined([run.compiled for run in runs])
        expected = self._interpret([run.source for run in runs])
        share = FLOAT_NOISE / 10 if is_integer_inside(self.model) else FLOAT_ROUNDING
        excess = gap(compiled, expected) - share * _size(expected)
        rng = np.random.default_rng(0)
        nudged = ([[_nudge(x, rng) for x in run.source] for run in runs] for _ in range(NUDGES))
        return excess <= 0 or any(excess <= 2 * gap(self._interpret(n), expected) for n in nudged)

    def _interpret(self, sources: Sequence[Arrays]) -> np.ndarray:
        interpreter = Interpreter(self.model)
        return _joined([self.to_results(interpreter.run(self.to_inputs(s))) for s in sources])

    def _against_litert(self, history: Sequence[Arrays]) -> Iterator[Difference]:
        self.litert.restart(keep_tensors=True)
        interpreter, main = Interpreter(self.model), self.model.main
        used = {*main.consumers(), *main.outputs}  # LiteRT leaves a loop's other results unwritten.
        results = (tensor for node in main.nodes for tensor in node.outputs if tensor in used)
        in_file = {t: t.file_index for t in results if t.file_index is not None}
        for inputs in history:
            self.litert.run([inputs])
            theirs = self.litert.tensors(in_file.values())
            interpreter.run(inputs, Graph("inputs", main.inputs, [], []))
            known: dict[Tensor, np.ndarray] = {}
            for node in main.nodes:
                given = [tensor for tensor in node.present_inputs if tensor in known]
                one_layer = Graph(node.id, given, node.outputs, [node])
                outputs = interpreter.run([known[tensor] for tensor in given], one_layer)
                for tensor, ours in zip(node.outputs, outputs, strict=True):
                    values = theirs.get(in_file.get(tensor, -1))
                    if tensor.is_state or values is None or values.size != tensor.size:
                        continue
                    if values.dtype == np.uint8 and ours.dtype == np.int8:  # The reader moved it.
                        values = (values ^ 0x80).view(np.int8)
                    known[tensor] = values
                    if difference := _judge(node, ours, values):
                        yield difference

    def faulty_layer(self, history: Sequence[Arrays]) -> Difference | None:
        """The C keeps no layer's output, so this bisects, compiling the model up to a layer."""
        nodes = self.model.main.nodes
        cuts = [i for i, node in enumerate(nodes) if node.outputs and not node.output.is_state]
        fault_at = cache(lambda cut: self._fault_at(cut, history))
        if not cuts or not fault_at(cuts[-1]):
            return None
        return fault_at(cuts[bisect_left(cuts, True, key=lambda cut: bool(fault_at(cut)))])

    def _fault_at(self, cut: int, history: Sequence[Arrays]) -> Difference | None:
        model = self.model.copy()
        graph, node = model.main, model.main.nodes[cut]
        graph.nodes, graph.outputs = graph.nodes[: cut + 1], [node.output]
        items = np.array([tuple(inputs) for inputs in history], record_of(graph.inputs))
        with start_model(model, self.compiler, self.litert.keep_state) as program:
            found = _joined([[*record] for record in program.run(items).records])
        expected = _joined([*map(Interpreter(model).run, history)])
        allowed = FLOAT_ROUNDING * _size(expected) if node.output.dtype is DType.FLOAT32 else 0
        if (apart := gap(found, expected)) <= allowed:
            return None
        return Difference(node.describe(), f"the C is {_amount(node, apart)} from its arithmetic")


def gap(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference. Equal infinities and two NaNs agree."""
    a, b = np.ravel(first).astype(float), np.ravel(second).astype(float)
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    return float(np.nan_to_num(np.abs(a[differs] - b[differs]), nan=np.inf).max(initial=0))


def _judge(node: Node, ours: np.ndarray, theirs: np.ndarray) -> Difference | None:
    apart = gap(ours, theirs)
    if ours.dtype.kind == "f":
        if apart <= FLOAT_NOISE * _size(theirs):
            return None
        is_dynamic = any(t.quant for n in (node, *node.inner_nodes) for t in n.present_inputs)
        allowed = (DYNAMIC_RANGE_ROUNDING if is_dynamic else FLOAT_ROUNDING) * _size(theirs)
    elif not apart:
        return None
    elif node.subgraphs or node.type == OpType.UNIDIRECTIONAL_SEQUENCE_LSTM:
        allowed = np.inf  # Each step of time rounds, and feeds the next.
    else:
        allowed = INT16_STEPS if ours.dtype == np.int16 else 1
    return Difference(node.describe(), f"{_amount(node, apart)} from LiteRT", apart <= allowed)


def _amount(node: Node, apart: float) -> str:
    if any(tensor.dtype is DType.FLOAT32 for tensor in node.outputs):
        return f"{apart:.2g}"
    return f"{apart:.0f} step{'' if apart == 1 else 's'}"


def _size(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=1))


def _joined(results: Sequence[Arrays]) -> np.ndarray:
    return np.concatenate([np.ravel(array) for arrays in results for array in arrays], dtype=float)


def _nudge(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    reach = NUDGE * np.abs(np.nan_to_num(values)).max(axis=0 if values.ndim == 2 else None)
    return (values + reach * rng.choice([-1, 1], values.shape)).astype(values.dtype)
