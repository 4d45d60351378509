"""A stand-in for Arm's Ethos-U driver and Infineon's middleware, behind the generated C.

It checks each call against Vela's file, which it reads by itself. It cannot execute a command
stream, so TFLite-Micro computes a job's results from the same part of the original model.
"""

import copy
import io
import math
import struct
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from elftools.elf.elffile import ELFFile

from packager.base.flatbuffer import pack, unpack
from packager.boards.virtual.cm55 import start_cm55
from packager.engine.contract import KIT_STACK_BYTES
from packager.native import toolchain
from packager.native.build import building
from tests.support.oracles import tflm

Request = IntEnum(
    "Request", "INIT WRITE_INPUT RUN READ_OUTPUT CLOSE PACK_INIT ENQUEUE DEQUEUE FINALIZE", start=0
)
CALLS = ("ml_init", "ml_deinit", "reserve", "release", "invoke")
HANDLE = 0x5500
CACHE_LINE = 32
TYPES = {v: k.lower() for k, v in vars(schema.TensorType).items() if isinstance(v, int)}


def size_of(tensor):
    return math.prod(tensor.shape) * np.dtype(TYPES[tensor.type]).itemsize


def in_lines(size):
    return -(-size // CACHE_LINE) * CACHE_LINE


class Driver:
    def __init__(self, vela_output, original):
        self.calls = []
        self.arenas = []  # Before and after each job.
        self.shares = 0  # The middleware's count.
        self.failing = set()  # Calls that report an error. "arithmetic" gives wrong results.
        self.section = None  # The addresses that the NPU can reach, if they are known.
        self._is_powered = self._is_reserved = False
        self._model, self._original = unpack(vela_output), unpack(original)
        self._tensors = self._model.subgraphs[0].tensors
        (plan,) = (it for it in self._model.metadata if it.name == b"OfflineMemoryAllocation")
        self._offsets = self._model.buffers[plan.buffer].data.view("<i4")[3:].tolist()
        self.jobs = [
            job
            for job in self._model.subgraphs[0].operators
            if self._model.operatorCodes[job.opcodeIndex].customCode == b"ethos-u"
        ]

    def serve(self, message):
        number, argument = struct.unpack_from("<2Q", message)
        self.calls.append(call := CALLS[number])
        result, memory = -1 if call in self.failing else 0, b""
        if call == "ml_init":  # As Infineon's does, it counts a call that fails.
            assert argument == 3
            self._is_powered = self._is_powered if self.shares else not result
            self.shares += 1
        elif call == "ml_deinit":
            assert self.shares > 0 and not self._is_reserved, "it gave up another model's share"
            self.shares -= 1
            self._is_powered &= self.shares > 0
        elif call == "reserve":
            assert self._is_powered and not self._is_reserved, "the real driver would never return"
            self._is_reserved, result = not result, 0 if result else HANDLE
        else:
            assert self._is_reserved and argument == HANDLE
            self._is_reserved = call == "invoke"
            memory = self._invoke(message[16:]) if call == "invoke" else b""
        return struct.pack("<i", result) + memory

    def state_places(self):
        """Where each state is in the arena, and the bytes that it starts as."""
        places = []
        for index in (i for job in self.jobs for i in job.inputs if self._tensors[i].isVariable):
            tensor, offset = self._tensors[index], self._offsets[index]
            first = np.full(tensor.shape, tensor.quantization.zeroPoint[0], TYPES[tensor.type])
            places.append((slice(offset, offset + first.nbytes), first.tobytes()))
        return places

    def _data(self, index):
        data = self._model.buffers[self._tensors[index].buffer].data
        return b"" if data is None else data.tobytes()

    def _invoke(self, message):
        address, length, count = struct.unpack_from("<3Q", message)
        regions = [*struct.iter_unpack("<2Q", message[24:][: 16 * count])]
        (_, weights_size), (arena_base, _) = regions[:2]
        payload, memory = message[24 + 16 * count :][:length], message[24 + 16 * count + length :]
        self._check_payload(address, payload)
        (job,) = (job for job in self.jobs if self._data(job.inputs[0]) == payload)
        weights, *operands = [*job.inputs[1:], *job.outputs][:8]
        assert memory[:weights_size].rstrip(b"\0") == self._data(weights).rstrip(b"\0")
        assert weights_size == in_lines(len(self._data(weights)) or 1)
        assert regions[1:] == [
            (arena_base + self._offsets[i], in_lines(size_of(self._tensors[i]))) for i in operands
        ]
        assert all(base % CACHE_LINE == 0 for base, _ in regions[:2])
        for base, size in [*regions, (address, length)]:
            assert base % 16 == 0
            assert not self.section or (base in self.section and base + size - 1 in self.section)
        self.arenas.append((memory[weights_size:], self._compute(job, memory[weights_size:])))
        return self.arenas[-1][1]

    @staticmethod
    def _check_payload(address, payload):
        """As the real driver walks it."""
        assert payload[:4] == b"COP1" and len(payload) % 4 == 0
        words, at, seen = np.frombuffer(payload, "<u4").tolist(), 1, []
        while at < len(words):
            seen.append(action := words[at] & 0xFF)
            if action == 1:
                assert words[at + 1] == 0x1807 and words[at + 2] >> 20 == 0x100
                at += 2
            elif action == 2:
                assert (address + 4 * at + 4) % 16 == 0
                at += (words[at] >> 8 & 0xFF) << 16 | words[at] >> 16
            at += 1
        assert at == len(words) and [action for action in seen if action != 5] == [1, 2]

    def _compute(self, job, arena):
        """All of the arena but the results becomes junk, which stands for what Vela leaves there
        for later jobs. So they must find it as it was, but for their own inputs."""
        if job is self.jobs[0]:
            self._seen, self._left = {}, bytearray(arena)
        else:
            assert job is self.jobs[self.jobs.index(self._last_job) + 1], "a job was skipped"
        for index in (index for index in job.inputs[4:] if not self._tensors[index].isVariable):
            twin = self._original.subgraphs[0].tensors[self._twin(index)]
            place = slice(self._offsets[index], self._offsets[index] + size_of(twin))
            self._left[place] = arena[place]
            values = np.frombuffer(arena[place], TYPES[twin.type]).reshape(twin.shape)
            self._seen[self._twin(index)] = values
        assert self._left == arena
        self._last_job, self._left = job, bytearray(np.random.default_rng(0).bytes(len(arena)))
        results = self._run_original([*map(self._twin, job.outputs)])
        for index, result in zip(job.outputs, results, strict=True):
            data = (~result if "arithmetic" in self.failing else result).tobytes()
            self._left[self._offsets[index] : self._offsets[index] + len(data)] = data
        return bytes(self._left)

    def _twin(self, index):
        """Vela keeps the names of the tensors between its jobs."""
        names = [tensor.name for tensor in self._original.subgraphs[0].tensors]
        return names.index(self._tensors[index].name)

    def _run_original(self, outputs):
        """Only the layers that lead there from what this run has given the NPU."""
        part = copy.copy(self._original)
        graph = copy.copy(part.subgraphs[0])
        part.subgraphs, part.signatureDefs = [graph], None
        needed, layers, graph.operators = {*outputs}, graph.operators, []
        for layer in reversed(layers):
            if (needed - {*self._seen}).intersection(layer.outputs):
                needed.update(layer.inputs)
                graph.operators.insert(0, layer)
        graph.inputs, graph.outputs = [i for i in self._seen if i in needed], outputs
        assert needed.intersection(self._original.subgraphs[0].inputs) <= {*graph.inputs}
        return tflm(pack(part), [[self._seen[index] for index in graph.inputs]])[0]


class Harness:
    def __init__(self, core):
        self._core = core

    def call(self, request, payload=b"", *, index=0, wanted=0):
        """The function's status, and `wanted` bytes of its results."""
        reply = self._core.request(request, index, len(payload) or wanted, payload)
        return int.from_bytes(reply[:4], "little", signed=True), reply[4:]

    def status(self, request):
        return self.call(request)[0]

    def run(self, inputs, like):
        for index, values in enumerate(inputs):
            self.call(Request.WRITE_INPUT, values.tobytes(), index=index)
        assert self.status(Request.RUN) == 0
        read = (
            self.call(Request.READ_OUTPUT, index=i, wanted=o.nbytes) for i, o in enumerate(like)
        )
        return [
            np.frombuffer(data, output.dtype).reshape(output.shape)
            for (_, data), output in zip(read, like, strict=True)
        ]

    def replay(self, frames, classes):
        verdicts = []
        for frame in frames:
            assert self.call(Request.ENQUEUE, np.float32(frame).tobytes())[0] == 0
            status, scores = self.call(Request.DEQUEUE, wanted=4 * classes)
            if status != -1:
                verdicts.append(np.frombuffer(scores, np.float32) if status == 0 else status)
        return verdicts


@contextmanager
def start_harness(files, driver, cpu=toolchain.HOST):
    """Builds the module or pack "m". For the Cortex-M55, that is with the SDK's flags."""
    is_native = cpu == toolchain.HOST
    own = {"harness.c": Path(__file__).with_name("ethos_u_harness.c").read_bytes()}
    sources = {name: text for name, text in files.items() if name != "m_register.c"} | own
    flags = ["-Wextra", "-Werror", *["-DIS_PACK"] * ("m_pack.h" in files)]
    flags += [] if is_native else ["-DBENTO_HAS_EDGE_AI=1"]
    with building(sources, toolchain.find_compiler(cpu), flags) as build:
        image = build.link_program(stack_bytes=KIT_STACK_BYTES).read_bytes()
    if not is_native:
        section = ELFFile(io.BytesIO(image)).get_section_by_name(".ml_weights")
        driver.section = range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
    with start_cm55(image) as cm55:
        cm55.servers[b"?"] = driver.serve
        yield Harness(cm55)
