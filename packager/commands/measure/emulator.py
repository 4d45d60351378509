"""Runs built code under a driver on QEMU, and counts what it executes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from packager.base.errors import PackError
from packager.base.rendering import render
from packager.commands.measure.cycles import BEGIN, END, MARKS, Listing, Spent
from packager.native import qemu, toolchain
from packager.native.build import Build
from packager.native.program import DRIVER, REPLAY, start_image

_PLUGIN = Path(__file__).with_name("templates") / "count_blocks.c"


@dataclass(frozen=True)
class Run:
    by_label: dict[int, Spent]  # By layer, if they are marked. The rest is under -1.
    records: list[int]  # What the driver reported.

    @property
    def total(self) -> Spent:
        return sum(self.by_label.values(), Spent())


@dataclass(frozen=True)
class Emulator:
    compiler: toolchain.Compiler
    versions: str  # Of the tools that the counts depend on.
    plugin: Path

    def run(
        self, build: Build, driver: str, feed: bytes, layers: int = 1, /, **values: object
    ) -> Run:
        """`driver` is a template that takes `values`, and reads `feed` as its one item."""
        files = {
            DRIVER: render(__package__, driver, **values),
            "replay-markers.S": render(__package__, "markers.S.j2", layers=layers),
        }
        image = build.adding(files).link_program(REPLAY)
        listing = Listing(image)
        begin, end, marks = (listing.addresses[name] for name in (BEGIN, END, MARKS))
        counting = qemu.plugin_option(self.plugin, f"{begin=},{end=},{marks=},{layers=}")
        with start_image(image, self.compiler.cpu, np.dtype(np.uint32), counting) as program:
            answer = program.run(np.frombuffer(feed, np.uint8)[None])
        with (build.folder / "counts.txt").open() as lines:
            return Run(listing.spent_by_label(lines), answer.records.tolist())


@contextmanager
def open_emulator() -> Iterator[Emulator]:
    cpu = toolchain.CORTEX_M55
    compiler, has_qemu = toolchain.arm_gcc(cpu), qemu.find_qemu(cpu)
    if not (compiler and has_qemu):
        hints = [toolchain.ARM_GCC_HINT] * (not compiler) + [qemu.QEMU_HINT] * (not has_qemu)
        raise PackError("Counting cycles needs both the Arm GCC and QEMU.", "\n".join(hints))
    if sys.platform == "win32":
        raise PackError(
            "Counting cycles needs a QEMU plugin, which is not built on Windows.", "Use WSL."
        )
    gcc_version = toolchain.tool_version(compiler.command[0], "-dumpversion")
    versions = "GCC {}.{}, QEMU {}.{}".format(*(*gcc_version, 0)[:2], *qemu.qemu_version(cpu)[:2])
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        yield Emulator(compiler, versions, qemu.build_plugin(_PLUGIN, Path(folder), cpu))
