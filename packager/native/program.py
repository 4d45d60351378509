"""Runs generated C on any core, and talks to it as `templates/replay.h` describes."""

import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.base import processes
from packager.base.errors import PackError
from packager.native.build import ROOMY_STACK, building
from packager.native.qemu import EXIT_FAULT, EXIT_STACK_OVERFLOW, qemu_command
from packager.native.toolchain import HOST, Compiler

DRIVER = "replay-driver.c"  # A name for the driver's file. No generated file's has a hyphen.
REPLAY = "replay.c"  # The runtime's `main`, which calls the driver.
ANSWER_SECONDS = 300  # For one request. Callers keep those to a few seconds' work.

_WORD = struct.Struct("<I")
_END = 0xFFFFFFFF
_INIT_FAILED, _STEP_FAILED = 3, 4  # Exit statuses, as in replay.c.
_STOP_CAUSES = {
    _INIT_FAILED: "its init failed",
    _STEP_FAILED: "a call gave an error",
    EXIT_STACK_OVERFLOW: "it overflowed its stack",
    EXIT_FAULT: "the processor faulted",
}


class StoppedError(PackError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The compiled C stopped: {cause}.",
            "Check that the model's loops end for any input. If the card names a C function of "
            "your own, look there. Otherwise please report it.",
        )


class InitFailedError(StoppedError):
    """In a pack, this is its known-answer test."""


@dataclass(frozen=True)
class Answer:
    items: list[int]  # Which item of the request gave each record.
    records: np.ndarray


@dataclass
class Program:
    process: subprocess.Popen
    record: np.dtype  # Of the records that the next request gives.
    log: Path  # What QEMU has said.
    pool: ThreadPoolExecutor

    def send(self, items: np.ndarray) -> None:
        """Returns at once, so that the caller can work meanwhile."""
        self.pool.submit(processes.send, self.process, _WORD.pack(len(items)) + items.tobytes())
        self._answer: Future[Answer | None] = self.pool.submit(self._read)

    def receive(self) -> Answer:
        try:
            if answer := self._answer.result(ANSWER_SECONDS):
                return answer
        except TimeoutError:
            raise StoppedError(f"it gave no answer in {ANSWER_SECONDS} s") from None
        status, said = self.process.wait(), self.log.read_text(errors="replace")
        cause = _STOP_CAUSES.get(status, f"it ended with status {status} {said}".strip())
        raise (InitFailedError if status == _INIT_FAILED else StoppedError)(cause)

    def run(self, items: np.ndarray) -> Answer:
        self.send(items)
        return self.receive()

    def _read(self) -> Answer | None:
        output, items, records = self.process.stdout, list[int](), bytearray()
        assert output
        while len(word := output.read(_WORD.size)) == _WORD.size:
            if (item := _WORD.unpack(word)[0]) == _END:
                return Answer(items, np.frombuffer(records, self.record))
            items.append(item)
            records += output.read(self.record.itemsize)
        return None


@contextmanager
def start_program(
    files: Mapping[str, str | bytes],
    record: np.dtype,
    compiler: Compiler,
    flags: Sequence[str] = (),
    stack_bytes: int = ROOMY_STACK,
) -> Iterator[Program]:
    """Builds and starts `files`, among which a driver defines `replay_start` and `replay_step`."""
    with building(files, compiler, flags) as build:
        image = build.link_program(REPLAY, stack_bytes=stack_bytes)
        with start_image(image, compiler.cpu, record) as program:
            yield program


@contextmanager
def start_image(
    image: Path, cpu: str, record: np.dtype, qemu_options: Sequence[str] = ()
) -> Iterator[Program]:
    """Runs it in its own folder. On the host, what it prints goes to our own stderr."""
    command = [str(image)] if cpu == HOST else [*qemu_command(image, cpu), *qemu_options]
    log, pipe = image.with_suffix(".log"), subprocess.PIPE
    with (
        log.open("wb") as errors,
        ThreadPoolExecutor(2) as pool,
        processes.running(
            command,
            cwd=image.parent,
            stdin=pipe,
            stdout=pipe,
            stderr=None if cpu == HOST else errors,
        ) as process,
    ):
        try:
            yield Program(process, record, log, pool)
        finally:
            if cpu != HOST:
                process.kill()  # QEMU hears no other signal while the program waits for input.
