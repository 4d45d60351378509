"""What `verify` compares the compiled C with."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Model
from helia_aot.compiler import InputSizes, load_model
from helia_aot.converters.litert.reader import custom_operators
from helia_aot.interpreter import Interpreter
from packager.card.model_file import read_tflite
from packager.commands.verify.findings import Findings
from packager.native.litert import LiteRt, start_litert

_NOT_IN_LITERT = ("Flex", "Signal")  # How the names of the operators that it lacks begin.


class OwnArithmetic:
    """The compiler's NumPy arithmetic, in the place of LiteRT."""

    def __init__(self, model: Model, keep_state: bool) -> None:
        self._interpreter, self.keep_state = Interpreter(model), keep_state

    def restart(self, keep_tensors: bool = False) -> None:
        self._interpreter.reset()

    def run(self, runs: Iterable[Sequence[np.ndarray]]) -> list[list[np.ndarray]]:
        results = []
        for inputs in runs:
            if not self.keep_state:
                self.restart()
            results.append(self._interpreter.run(inputs))
        return results

    def tensors(self, indices: Iterable[int]) -> dict[int, np.ndarray]:
        """None, since there is nothing to learn from comparing its layers with themselves."""
        return {}


Reference = LiteRt | OwnArithmetic


@contextmanager
def start_reference(
    source: Path, model: Model, keep_state: bool, findings: Findings
) -> Iterator[Reference]:
    """`model` gives the inputs' shapes. A recipe may have added outputs to it."""
    flatbuffer = read_tflite(source)
    lacking = [name for name in custom_operators(flatbuffer) if name.startswith(_NOT_IN_LITERT)]
    if not lacking:
        with start_litert(source, flatbuffer, keep_state) as litert:
            yield litert
        return
    findings.reference = "NumPy"
    findings.notes.append(
        f"LiteRT has no {lacking[0]}, so the C is compared with this tool's own NumPy arithmetic. "
        "That cannot show a fault in how the file is read."
    )
    sizes = InputSizes(tuple(tensor.shape for tensor in model.main.inputs))
    yield OwnArithmetic(load_model(flatbuffer, sizes=sizes), keep_state)
