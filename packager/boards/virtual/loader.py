"""The kit's loader of staged models, with its checks and codes. LiteRT is its runtime here."""

import struct
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from packager.base.errors import PackError
from packager.base.quantisation import stored_values
from packager.boards.virtual.middleware import Network
from packager.engine.contract import MAX_CLASSES
from packager.engine.feed import IMU
from packager.outputs.staged.container import (
    AXES_XY_NEGATED,
    CAPACITY,
    FRAME_BYTES,
    HEADER_BYTES,
    MAGIC,
    MAX_LOADS,
    MODEL_ALIGNMENT,
    SENSOR_NUMBER,
    VERSION,
    Header,
    Refusal,
)

_CALL = struct.Struct(f"<II{IMU.width}f")
_UNSIGNED, _NO_VERIFIER = -1, -10
_INIT, _ENQUEUE, _DEQUEUE = range(3)  # As in model_link.c. The fourth, finalize, has no work.
_NO_DATA, _ERROR = -1, -2
_PORT_TYPES = (np.int8, np.int16, np.float32)


class Loader:
    def __init__(self, add_row: Callable[[int, Sequence[bytes]], int], *, int8_only: bool) -> None:
        self.counters = {"staged_loaded": 0, "staged_rejects": 0, "staged_last_rc": 0}
        self._add_row = add_row
        self._int8_only = int8_only
        self._declared = 0
        self._buffer = bytearray()
        self._signed = False
        self._models: dict[int, _StagedModel] = {}

    def begin(self, size: int) -> None:
        if not 0 < size <= CAPACITY:
            raise PackError(f"edge_ai: a staged model takes 1 to {CAPACITY} bytes")
        self._declared, self._buffer = size, bytearray()

    def write(self, digits: str) -> None:
        chunk = bytes.fromhex(digits)
        if len(self._buffer) + len(chunk) > self._declared:
            raise PackError("edge_ai: more bytes than stage_begin() declared")
        self._buffer += chunk

    def load(self) -> None:
        code = self._load(bytes(self._buffer))
        self.counters["staged_last_rc"] = int(code)
        self.counters["staged_rejects" if code < 0 else "staged_loaded"] += 1

    def info(self) -> dict[str, Any]:
        return {
            "capacity": CAPACITY,
            "header_bytes": HEADER_BYTES,
            "declared": self._declared,
            "signed": self._signed,
            "sig_rc": _NO_VERIFIER if self._signed else _UNSIGNED,
        }

    def serve(self, call: bytes) -> bytes:
        """Answers the engine's call to one of a staged row's four functions."""
        function, row, *frame = _CALL.unpack(call)
        model, code, scores = self._models[row], 0, np.zeros(0)
        if function == _INIT:
            model.reset()
        elif function == _ENQUEUE:
            model.enqueue(frame)
        elif function == _DEQUEUE:
            code, scores = model.dequeue()
        return struct.pack("<i", code) + scores[:MAX_CLASSES].astype("<f4").tobytes()

    def _load(self, container: bytes) -> int:
        """The new row's index, or a refusal."""
        if not (header := Header.decode(container)):
            return Refusal.BAD_CONTAINER
        end = header.model_offset + header.model_bytes
        flatbuffer = container[header.model_offset : end]
        self._signed = container[end + -end % 4 :].startswith(b"BSIG")
        if refusal := _refusal(header, flatbuffer):
            return refusal
        if len(self._models) == MAX_LOADS:
            return Refusal.FULL_OR_DUPLICATE
        try:
            model = _StagedModel(header, flatbuffer, self._int8_only)
        except (ValueError, RuntimeError, PackError):
            return Refusal.INIT_FAILED
        row = self._add_row(header.class_count, [text[:-1] for text in header.texts])
        if row < 0:
            return Refusal.FULL_OR_DUPLICATE
        self._models[row] = model
        return row


def _refusal(header: Header, flatbuffer: bytes) -> Refusal | None:
    is_sound = (
        (header.magic, header.version) == (MAGIC, VERSION)
        and header.model_offset >= HEADER_BYTES
        and header.model_offset % MODEL_ALIGNMENT == 0
        and len(flatbuffer) == header.model_bytes
        and zlib.crc32(flatbuffer) == header.model_crc32
        and flatbuffer[4:8] == b"TFL3"
        and 1 <= header.class_count <= MAX_CLASSES
        and header.window_stride > 0
        and header.window_depth * header.frame_bytes == header.in_elements * 4 > 0
    )
    faults = {
        Refusal.BAD_CONTAINER: not is_sound,
        Refusal.SENSOR: header.sensor != SENSOR_NUMBER,
        Refusal.AXES: header.axis_convention != AXES_XY_NEGATED,
        Refusal.RATE: header.sample_rate_hz != IMU.rate_hz,
        Refusal.FRAME_WIDTH: header.frame_bytes != FRAME_BYTES,
    }
    return next((refusal for refusal, found in faults.items() if found), None)


class _StagedModel:
    """Windows, quantises, runs and dequantises, with the first input and output. Nothing more.

    With `int8_only` it takes its input for int8, whatever the type. The model loads, and is wrong.
    """

    def __init__(self, header: Header, flatbuffer: bytes, int8_only: bool) -> None:
        from packager.base.flatbuffer import Flatbuffer  # Slow to import.
        from packager.outputs.staged.runtime import objections

        self._header = header
        self._int8_only = int8_only
        self._network = Network(flatbuffer)
        self._input, self._output = self._network.input, self._network.output
        input_bytes = header.in_elements * np.dtype(self._input["dtype"]).itemsize
        if (
            self._input["dtype"] not in _PORT_TYPES
            or self._output["dtype"] not in _PORT_TYPES
            or objections(Flatbuffer.read(flatbuffer))
            or np.prod(self._input["shape"]) != header.in_elements
            or np.prod(self._output["shape"]) < header.class_count
            or 0 < header.arena_bytes < input_bytes
        ):
            raise ValueError("the model does not match its header, or the kit's runtime")
        self.reset()

    def reset(self) -> None:
        self._window: deque[Sequence[float]] = deque(maxlen=self._header.window_depth)
        self._frames_wanted = self._header.window_depth

    def enqueue(self, frame: Sequence[float]) -> None:
        self._window.append(frame)
        self._frames_wanted -= 1

    def dequeue(self) -> tuple[int, np.ndarray]:
        if self._frames_wanted > 0:
            return _NO_DATA, np.zeros(0)
        self._frames_wanted = self._header.window_stride
        try:
            scores = self._network.run(self._quantised_window()).astype(np.float32)
        except RuntimeError:
            return _ERROR, np.zeros(0)
        scale, zero_point = self._output["quantization"]
        return 0, (scores - zero_point) * scale if scale else scores

    def _quantised_window(self) -> bytes:
        window, stored = np.array(self._window, np.float32).ravel(), self._input["dtype"]
        written = np.dtype(np.int8 if self._int8_only else stored)
        scale, zero_point = self._input["quantization"]
        memory = stored_values(window, written, scale or 1, zero_point).tobytes()
        return memory.ljust(window.size * stored().itemsize, b"\0")
