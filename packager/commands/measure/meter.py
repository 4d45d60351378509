"""Runs built code under a driver, and measures what it spends between two markers."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from helia_aot.targets.cpus import Cpu
from packager.base.errors import PackError
from packager.base.rendering import render
from packager.commands.measure.cycles import BEGIN, END, MARKS, Listing, Spent
from packager.native import qemu, toolchain
from packager.native.build import Build
from packager.native.program import DRIVER, REPLAY, start_image

_TEMPLATES = Path(__file__).with_name("templates")


def unit_of(cpu: Cpu) -> str:
    """The field of `Spent` that says most about speed on this core."""
    if cpu is Cpu.HOST:
        return "nanoseconds"
    return "cycles" if cpu.core.clock.CORE else "instructions"


def caveat(cpu: Cpu) -> str:
    if cpu is Cpu.HOST:
        return "Times are of one cold run on this computer, and say nothing of a microcontroller."
    counted, modelled = "Instructions are counted on QEMU.", cpu.core.clock.CORE
    if not modelled:
        return f"{counted} There is no model of this core's cycles."
    is_borrowed = modelled.lower().replace("+", "plus") != cpu
    borrowed = f" A {cpu} has no model of its own, and will differ." * is_borrowed
    return (
        f"{counted} Cycles are modelled, for a {modelled} with no wait states or cache misses, and "
        f"have not been checked on hardware.{borrowed}"
    )


@dataclass(frozen=True)
class Run:
    by_label: dict[int, Spent]  # By layer, if they are marked. The rest is under -1.
    records: list[int]  # What the driver reported.

    @property
    def total(self) -> Spent:
        return sum(self.by_label.values(), Spent())


@dataclass(frozen=True)
class Meter:
    cpu: Cpu
    compiler: toolchain.Compiler
    versions: str  # Of the tools that the figures depend on.
    plugin: Path | None  # QEMU's counter. The host reads its clock instead.

    def run(
        self, build: Build, driver: str, feed: bytes, layers: int = 1, /, **values: object
    ) -> Run:
        """`driver` is a template that takes `values`, and reads `feed` as its one item."""
        markers = "markers.S" if self.plugin else "markers.c"
        files = {
            DRIVER: render(__package__, driver, **values),
            f"replay-{markers}": render(__package__, f"{markers}.j2", layers=layers),
        }
        image = build.adding(files).link_program(REPLAY)
        if not self.plugin:
            records = self._execute(image, feed, [])
            return Run(_times_by_label(build.folder / "counts.txt"), records)
        listing = Listing(image, self.cpu)
        begin, end, marks = (listing.addresses[name] for name in (BEGIN, END, MARKS))
        counting = qemu.plugin_option(self.plugin, f"{begin=},{end=},{marks=},{layers=}")
        records = self._execute(image, feed, counting)
        with (build.folder / "counts.txt").open() as lines:
            return Run(listing.spent_by_label(lines), records)

    def _execute(self, image: Path, feed: bytes, options: list[str]) -> list[int]:
        with start_image(image, self.cpu, np.dtype(np.uint32), options) as program:
            return program.run(np.frombuffer(feed, np.uint8)[None]).records.tolist()


@contextmanager
def open_meter(cpu: Cpu = Cpu.CORTEX_M55) -> Iterator[Meter]:
    if cpu is Cpu.HOST:
        host = toolchain.find_compiler(cpu)
        yield Meter(cpu, host, host.name, None)
        return
    compiler, has_qemu = toolchain.cross_gcc(cpu), qemu.find_qemu(cpu)
    if not (compiler and has_qemu):
        hints = [toolchain.gcc_hint(cpu)] * (not compiler) + [qemu.QEMU_HINT] * (not has_qemu)
        raise PackError(f"Counting on {cpu} needs both its GCC and QEMU.", "\n".join(hints))
    if sys.platform == "win32":
        raise PackError("Counting needs a QEMU plugin, which is not built on Windows.", "Use WSL.")
    gcc_version = toolchain.tool_version(compiler.command[0], "-dumpversion")
    versions = "GCC {}.{}, QEMU {}.{}".format(*(*gcc_version, 0)[:2], *qemu.qemu_version(cpu)[:2])
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        plugin = qemu.build_plugin(_TEMPLATES / "count_blocks.c", Path(folder), cpu)
        yield Meter(cpu, compiler, versions, plugin)


def _times_by_label(counts: Path) -> dict[int, Spent]:
    times = np.loadtxt(counts, int, ndmin=2).tolist()
    return {label: Spent(nanoseconds=time) for label, time in times}
