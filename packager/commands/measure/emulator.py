"""Runs built code under a driver on QEMU's Cortex-M55, and counts what it executes."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from packager.base import processes
from packager.base.errors import PackError
from packager.base.rendering import render
from packager.commands.measure.build import LINKER_SCRIPT, TEMPLATES, Build
from packager.commands.measure.cycles import BEGIN, END, MARKS, Listing, Spent
from packager.native import toolchain
from packager.native.harness import PLATFORM, STOP_CAUSES

MAX_SECONDS = 300

_FIRST_QEMU_WITH_PLUGIN_API_2 = (9,)


@dataclass(frozen=True)
class Run:
    by_label: dict[int, Spent]  # By layer, if they are marked. The rest is under -1.
    output: str

    @property
    def total(self) -> Spent:
        return sum(self.by_label.values(), Spent())


@dataclass(frozen=True)
class Emulator:
    compiler: toolchain.Compiler
    versions: str  # Of the tools that the counts depend on.
    plugin: Path
    platform: Path

    def run(
        self, build: Build, driver: str, feed: bytes, layers: int = 1, /, **values: object
    ) -> Run:
        """`driver` is a template, which takes `values` and reads `feed`."""
        folder = build.folder
        (folder / "driver.c").write_text(render(__package__, driver, **values))
        (folder / "feed.bin").write_bytes(feed)
        image = self.compiler.build(
            [folder / "driver.c", TEMPLATES / "markers.S", self.platform, *build.objects],
            folder / "driver.elf",
            flags=[f"-I{TEMPLATES}", f"-I{PLATFORM.parent}", f"-DLAYERS={layers}", "-g0"],
            link_flags=["-T", str(LINKER_SCRIPT), "-Wl,-e,platform_reset"],
        )
        listing = Listing(image)
        begin, end, marks = (listing.addresses[name] for name in (BEGIN, END, MARKS))
        path = str(self.plugin).replace(",", ",,")
        plugin = f"{path},{begin=},{end=},{marks=},{layers=}"
        output = _emulate([*toolchain.qemu_command(image), "-plugin", plugin], folder)
        with (folder / "counts.txt").open() as lines:
            return Run(listing.spent_by_label(lines), output)


@contextmanager
def open_emulator() -> Iterator[Emulator]:
    compiler, qemu = toolchain.arm_gcc(), toolchain.find_qemu()
    if not (compiler and qemu):
        hints = [toolchain.ARM_GCC_HINT] * (not compiler) + [toolchain.QEMU_HINT] * (not qemu)
        raise PackError("Counting cycles needs both the Arm GCC and QEMU.", "\n".join(hints))
    if sys.platform == "win32":
        raise PackError(
            "Counting cycles needs a QEMU plugin, which is not built on Windows.", "Use WSL."
        )
    gcc_version = toolchain.tool_version(compiler.command[0], "-dumpversion")
    qemu_version = toolchain.tool_version(qemu, "--version")
    versions = "GCC {}.{}, QEMU {}.{}".format(*(*gcc_version, 0)[:2], *qemu_version[:2])
    with TemporaryDirectory(prefix="bento-pack-") as name:
        plugin = build_plugin(TEMPLATES / "count_blocks.c", Path(name))
        platform = compiler.compile(PLATFORM, Path(name, "platform.o"), ["-g0"])
        yield Emulator(compiler, versions, plugin, platform)


def build_plugin(source: Path, folder: Path) -> Path:
    qemu_version = toolchain.tool_version(str(toolchain.find_qemu()), "--version")
    api = 2 if qemu_version >= _FIRST_QEMU_WITH_PLUGIN_API_2 else 1
    unresolved = ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else []
    return toolchain.find_compiler(toolchain.HOST).build(
        [source],
        folder / f"{source.stem}.so",
        flags=["-fPIC", f"-DAPI_VERSION={api}"],
        link_flags=["-shared", *unresolved],
    )


def _emulate(command: list[str], folder: Path) -> str:
    with (folder / "feed.bin").open("rb") as feed, (folder / "errors.txt").open("wb") as errors:
        pipe = subprocess.PIPE
        with processes.running(command, stdin=feed, stdout=pipe, stderr=errors, cwd=folder) as qemu:
            try:
                output, _ = qemu.communicate(timeout=MAX_SECONDS)
            except subprocess.TimeoutExpired as error:
                raise PackError(
                    f"The model did not finish in {MAX_SECONDS} s on the emulator.",
                    "Check that its loops end for any input.",
                ) from error
    if cause := STOP_CAUSES.get(qemu.returncode):
        raise PackError(f"The compiled C stopped: {cause}.", "Try `bento-pack verify` on it.")
    if qemu.returncode:
        said = (folder / "errors.txt").read_text(errors="replace").strip()
        raise PackError(
            f"QEMU exited with status {qemu.returncode}: {said}",
            "Counting needs a QEMU that was built with plugins, as Debian's is.",
        )
    return output.decode()
