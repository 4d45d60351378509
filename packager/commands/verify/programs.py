"""Builds generated C into a program, and talks to it as `templates/replay.h` describes."""

import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from packager.base import processes
from packager.base.errors import PackError
from packager.boards.virtual.tree import LINKER_SCRIPT, STUBS
from packager.engine.contract import FIRMWARE_MACRO
from packager.native import toolchain
from packager.native.harness import INIT_FAILED, PLATFORM, STOP_CAUSES, source_folder

TEMPLATES = Path(__file__).with_name("templates")
SILENT_SECONDS = 120  # For one request, which callers keep to a few seconds' work.

_WORD = struct.Struct("<I")
_END = 0xFFFFFFFF


class InitFailedError(PackError):
    """In a pack, this is its known-answer test."""


@dataclass(frozen=True)
class Answer:
    items: list[int]  # Which item of the request gave each record.
    records: np.ndarray


class Program:
    def __init__(
        self, process: subprocess.Popen, record: np.dtype, pool: ThreadPoolExecutor
    ) -> None:
        self._process, self._record, self._pool = process, record, pool
        assert process.stdout
        self._output = process.stdout
        self._answer: Future[Answer | None] = Future()

    def send(self, items: np.ndarray) -> None:
        """Returns at once, so that the desktop's path can run meanwhile."""
        self._pool.submit(processes.send, self._process, _WORD.pack(len(items)) + items.tobytes())
        self._answer = self._pool.submit(self._read)

    def receive(self) -> Answer:
        try:
            if answer := self._answer.result(SILENT_SECONDS):
                return answer
            status = self._process.wait()
            if status == INIT_FAILED:
                raise InitFailedError("The compiled C failed its init.", "Please report it.")
            cause = STOP_CAUSES.get(status, f"it crashed with status {status}")
        except TimeoutError:
            cause = f"it gave no answer in {SILENT_SECONDS} s"
        raise PackError(
            f"The compiled C stopped: {cause}.",
            "If the card names a C function of your own, look there. Otherwise please report it.",
        )

    def run(self, items: np.ndarray) -> Answer:
        self.send(items)
        return self.receive()

    def _read(self) -> Answer | None:
        items: list[int] = []
        records = bytearray()
        while len(word := self._output.read(_WORD.size)) == _WORD.size:
            if (item := _WORD.unpack(word)[0]) == _END:
                return Answer(items, np.frombuffer(records, self._record))
            items.append(item)
            records += self._output.read(self._record.itemsize)
        return None


def default_cpu() -> str:
    return toolchain.CORTEX_M55 if toolchain.find_qemu() else toolchain.HOST


@contextmanager
def start_program(
    files: Mapping[str, str | bytes],
    record: np.dtype,
    compiler: toolchain.Compiler,
    flags: Sequence[str] = (),
) -> Iterator[Program]:
    """`files` define `replay_start` and `replay_step`. Cortex-M55 has the kit's memory map."""
    with source_folder(files) as folder, ThreadPoolExecutor(2) as pool:
        sources = [TEMPLATES / "replay.c", *sorted(folder.glob("*.[cS]"))]
        flags = [*flags, f"-I{TEMPLATES}", f"-I{folder}"]
        if compiler.cpu == toolchain.HOST:
            command = [str(compiler.build(sources, folder / "replay.exe", flags=flags))]
        else:
            image = compiler.build(
                [*sources, PLATFORM],
                folder / "replay.elf",
                flags=[*flags, f"-I{PLATFORM.parent}", f"-D{FIRMWARE_MACRO}=1"],
                link_flags=["-T", str(STUBS / LINKER_SCRIPT)],
            )
            command = toolchain.qemu_command(image)
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        # QEMU announces its own end. On the host, this is where a user's function prints.
        errors = None if compiler.cpu == toolchain.HOST else subprocess.DEVNULL
        with processes.running(command, cwd=folder, stderr=errors, **pipes) as process:
            yield Program(process, record, pool)
