"""The one way from generated C to an image: compiled as the firmware does, for any core."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from packager.base.errors import PackError
from packager.base.rendering import render
from packager.engine.contract import FLASH_WALL
from packager.native.elf import Image, read_elf
from packager.native.qemu import Machine, machine_of
from packager.native.toolchain import HOST, RUNTIME, BuildError, Compiler

ROOMY_STACK = 1 << 20
RESET = "platform_reset"


@dataclass(frozen=True)
class Build:
    compiler: Compiler
    folder: Path  # It holds the sources, and lasts as long as the build.
    objects: Sequence[Path]

    def adding(self, files: Mapping[str, str | bytes], flags: Sequence[str] = ()) -> "Build":
        """Compiles each `.c` and `.S` among `files`, which may include the runtime's headers."""
        for name, data in files.items():
            (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        sources = sorted(self.folder / name for name in files if name.endswith((".c", ".S")))
        objects = {source: Path(f"{source}.o") for source in sources}
        self.compiler.compile_all(objects, [*flags, f"-I{self.folder}", f"-I{RUNTIME}", "-g0"])
        return replace(self, objects=[*self.objects, *objects.values()])

    def link_alone(self, functions: Sequence[str]) -> Image:
        """What a firmware that calls `functions` would take from the objects."""
        image = self._link(self.objects, "alone", functions, 0, ())
        return read_elf(image.read_bytes(), any_machine=True)

    def link_program(
        self, *runtime: str, stack_bytes: int = ROOMY_STACK, apart: Sequence[str] = ()
    ) -> Path:
        """Adds start-up code, and any other files of `RUNTIME` that are named.

        The arrays in `apart` get a gap on each side, so that a stray access can be detected.
        """
        objects = [*self.objects]
        for name in self.compiler.platform_source, *runtime:
            objects.append(self.folder / f"runtime-{name}.o")
            objects[-1].write_bytes(_runtime_object(self.compiler, name))
        if self.compiler.cpu == HOST:
            return self.compiler.link(objects, self.folder / "program.exe")
        return self._link(objects, "program", [RESET], stack_bytes, apart)

    def _link(
        self,
        objects: Sequence[Path],
        name: str,
        roots: Sequence[str],
        stack_bytes: int,
        apart: Sequence[str],
    ) -> Path:
        machine, script = machine_of(self.compiler.cpu), self.folder / f"{name}.ld"
        script.write_text(linker_script(machine, roots, stack_bytes, apart))
        flags = ["-T", str(script), f"-Wl,-e,{roots[0]}"]
        try:
            return self.compiler.link(objects, self.folder / f"{name}.elf", flags)
        except BuildError as error:
            if not re.search(r"region .RAM", error.output):
                raise
            raise PackError(
                f"The model needs more than the {machine.mebibytes} MiB of memory that the "
                f"emulated {self.compiler.cpu} has.",
                "Use --cpu cortex-m55, or --cpu host.",
            ) from None


def linker_script(
    machine: Machine | None, roots: Sequence[str], stack_bytes: int, apart: Sequence[str] = ()
) -> str:
    """For all of an emulated board's memory or, with no `machine`, for the kit's own limits."""
    values = {"roots": roots, "stack_bytes": stack_bytes, "apart": apart, "wall": FLASH_WALL}
    return render(__package__, "program.ld.j2", machine=machine, **values)


@contextmanager
def building(
    files: Mapping[str, str | bytes], compiler: Compiler, flags: Sequence[str] = ()
) -> Iterator[Build]:
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        yield Build(compiler, Path(folder), ()).adding(files, flags)


@cache
def _runtime_object(compiler: Compiler, name: str) -> bytes:
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        return compiler.compile(RUNTIME / name, Path(folder, "runtime.o"), ["-g0"]).read_bytes()
