"""The user's own model under LiteRT, in a process of its own: a native crash ends only that."""

import struct
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Model
from packager.base.errors import PackError
from packager.base.libraries import check_litert
from packager.base.worker import call, start_worker

WORKER = "packager.native.litert_worker"
SILENT_SECONDS = 120

_QUANTIZED_DIMENSION = 16  # The field's place in its table's vtable.


@dataclass
class LiteRt:
    _name: str
    _flatbuffer: bytes
    keep_state: bool
    _worker: subprocess.Popen

    def restart(self, keep_tensors: bool = False) -> None:
        self._call("load", self._flatbuffer, keep_tensors)

    def run(self, runs: Iterable[Sequence[np.ndarray]]) -> list[list[np.ndarray]]:
        """The outputs for each set of inputs. Each call waits for the worker, so send many."""
        return self._call("run", [[*map(np.asarray, inputs)] for inputs in runs], self.keep_state)

    def tensors(self, indices: Iterable[int]) -> dict[int, np.ndarray]:
        """With `keep_tensors`, the last run's values of the main graph's tensors."""
        return self._call("tensors", [*indices])

    def quantized(self, runs: Iterable[Sequence[np.ndarray]]) -> bytes:
        """The model as full int8, calibrated on `runs`."""
        return self._call("quantized", self._flatbuffer, [[*inputs] for inputs in runs])

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            answer = call(self._worker, SILENT_SECONDS, method, *arguments)
            if not isinstance(answer, Exception):
                return answer
        except TimeoutError:
            answer = f"it gave no answer in {SILENT_SECONDS} s"
        except ChildProcessError as crash:
            answer = crash
        raise PackError(
            f"LiteRT cannot run {self._name}, so there is nothing to compare with: {answer}",
            "Export it with built-in operators only, and check that it runs on the desktop.",
        )


@contextmanager
def start_litert(model: Path, flatbuffer: bytes, keep_state: bool) -> Iterator[LiteRt]:
    """Runs `flatbuffer`. `model` is the user's file that it came from, which errors name."""
    check_litert("Checking against the desktop")
    with start_worker(WORKER) as worker:
        litert = LiteRt(model.name, mended(flatbuffer), keep_state, worker)
        litert.restart()
        yield litert


def refuse_what_litert_misreads(model: Model) -> None:
    """LiteRT takes an integer SVDF's state to be int16 unchecked, and writes past an int8 one."""
    for node in model.nodes:
        if node.type == OpType.SVDF and node.present_inputs[-1].dtype is DType.INT8:
            raise PackError(
                f"LiteRT cannot run {node.describe()}, whose state is int8, so there is nothing "
                "to compare with.",
                "The model still compiles. Only TFLite-Micro can check it.",
            )


def mended(flatbuffer: bytes) -> bytes:
    """Old converters gave a depthwise bias its filter's axis, 3, which LiteRT now refuses."""
    mended = bytearray(flatbuffer)
    graph = tflite.Model.GetRootAs(flatbuffer).Subgraphs(0)
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        quantization = tensor.Quantization()
        if tensor.ShapeLength() == 1 and quantization and quantization.QuantizedDimension():
            table = quantization._tab
            struct.pack_into("<i", mended, table.Pos + table.Offset(_QUANTIZED_DIMENSION), 0)
    return bytes(mended)
