"""LiteRT itself. `litert.py` calls `answer` in a process of its own."""

import math
from contextlib import suppress
from importlib import import_module

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def reference_interpreter(flatbuffer: bytes, keep_tensors: bool = False) -> Interpreter:
    interpreter = Interpreter(
        model_content=flatbuffer,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,  # As TFLite-Micro rounds.
        experimental_preserve_all_tensors=keep_tensors,
    )
    interpreter.allocate_tensors()
    return interpreter


class Worker:
    def load(self, flatbuffer: bytes, keep_tensors: bool) -> None:
        self._interpreter = reference_interpreter(flatbuffer, keep_tensors)
        self._inputs = self._interpreter.get_input_details()
        self._outputs = self._interpreter.get_output_details()

    def run(self, runs: list[list[np.ndarray]], keep_state: bool) -> list[list[np.ndarray]]:
        return [self._run_once(inputs, keep_state) for inputs in runs]

    def tensors(self, indices: list[int]) -> dict[int, np.ndarray]:
        found = {}
        for index in indices:
            with suppress(ValueError):  # It has no memory, or is a handle.
                found[index] = self._interpreter.get_tensor(index)
        return found

    def quantized(self, flatbuffer: bytes, runs: list[list[np.ndarray]]) -> bytes:
        """If an operator has no int8 form it stays float, and if need be, so do the outputs."""
        calibration = import_module("ai_edge_litert._pywrap_tensorflow_lite_calibration_wrapper")

        int8, int32, float32 = (np.dtype(name).num for name in ("int8", "int32", "float32"))
        # The calibrator does not keep its bytes alive, so they need a name.
        model = calibration.AddIntermediateTensors(flatbuffer)
        calibrator = calibration.CalibrationWrapper(model, [], [])
        calibrator.Prepare()
        for inputs in runs:
            calibrator.FeedTensor(inputs)

        def quantize(ports: int, allow_float: bool) -> bytes:
            scales_by_tensor = False, False  # For all layers, and for dense ones.
            return calibrator.QuantizeModel(
                ports, ports, allow_float, int8, int32, *scales_by_tensor
            )

        for allow_float in False, True:
            with suppress(RuntimeError):
                return quantize(int8, allow_float)
        return quantize(float32, allow_float=True)

    def _resize_for(self, inputs: list[np.ndarray]) -> None:
        """The file stores an open axis with the size 1."""
        is_resized = False
        for port, values in zip(self._inputs, inputs, strict=True):
            if values.size != math.prod(port["shape"]):
                self._interpreter.resize_tensor_input(port["index"], values.shape)
                port["shape"], is_resized = values.shape, True
        if is_resized:
            self._interpreter.allocate_tensors()

    def _run_once(self, inputs: list[np.ndarray], keep_state: bool) -> list[np.ndarray]:
        self._resize_for(inputs)
        if not keep_state:
            self._interpreter.reset_all_variables()
        for port, values in zip(self._inputs, inputs, strict=True):
            self._interpreter.set_tensor(port["index"], values.reshape(port["shape"]))
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(port["index"]) for port in self._outputs]


_worker = Worker()


def answer(method: str, *arguments: object) -> object:
    try:
        return getattr(_worker, method)(*arguments)
    except (ValueError, RuntimeError) as error:
        return error
