"""Runs the networks that imported models give to Infineon's middleware. LiteRT stands in for it.

The other end is `lib/ml_middleware/mtb_ml.c`.
"""

import struct
from typing import Any

import numpy as np

from packager.base.libraries import check_litert

_CALL = struct.Struct("<II")
_PORT = struct.Struct("<3if")
_LOAD = 0  # The only other function runs a network.
_SUCCESS, _FAILED = struct.pack("<I", 0), struct.pack("<I", 1)


class Network:
    """A .tflite of which only the first input and output are used, as the kit's runtime does.

    Raises ValueError or RuntimeError, as LiteRT does.
    """

    def __init__(self, flatbuffer: bytes) -> None:
        check_litert("Running a staged model or a Studio export")
        from packager.native.litert_worker import reference_interpreter  # It imports LiteRT.

        self._interpreter = reference_interpreter(flatbuffer)
        self.input, *_ = self._interpreter.get_input_details()
        self.output, *_ = self._interpreter.get_output_details()

    def run(self, memory: bytes) -> np.ndarray:
        values = np.frombuffer(memory, self.input["dtype"]).reshape(self.input["shape"])
        self._interpreter.set_tensor(self.input["index"], values)
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self.output["index"]).ravel()


class Middleware:
    def __init__(self) -> None:
        self.refusal: str | None = None  # Why a network did not load. The kit gives only a code.
        self._networks: dict[int, Network] = {}

    def serve(self, call: bytes) -> bytes:
        (function, handle), data = _CALL.unpack_from(call), call[_CALL.size :]
        if function == _LOAD:
            return self._load(handle, data)
        return self._networks[handle].run(data).tobytes()

    def _load(self, handle: int, flatbuffer: bytes) -> bytes:
        try:
            network = self._networks[handle] = Network(flatbuffer)
        except (ValueError, RuntimeError) as error:
            self.refusal = (
                "its network is compiled for the Ethos-U55, which only a kit has"
                if "ethos-u" in str(error)
                else f"LiteRT cannot load its network: {str(error).strip()}"
            )
            return _FAILED
        return _SUCCESS + _describe(network.input) + _describe(network.output)


def _describe(port: dict[str, Any]) -> bytes:
    scale, zero_point = port["quantization"]
    return _PORT.pack(
        np.prod(port["shape"], dtype=int), port["dtype"]().itemsize, zero_point, scale
    )
