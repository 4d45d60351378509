"""Finds C compilers and binutils, and runs them."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from helia_aot.targets.cpus import Cpu
from packager.base import processes
from packager.base.errors import PackError

HOST, CORTEX_M55 = Cpu.HOST, Cpu.CORTEX_M55
RUNTIME = Path(__file__).with_name("templates")  # Start-up code, input and output, and a `main`.

# The defaults of the vendor's build recipe, apart from the processor's flags.
FIRMWARE_FLAGS = ("-Os", "-DNDEBUG", "-g", "-Wall", "-ffunction-sections", "-fdata-sections")
HOST_FLAGS = ("-O2", "-Wall", "-ffp-contract=off")

ARM_GCC_HINT = (
    "Install the Arm GNU toolchain: `apt install gcc-arm-none-eabi libnewlib-arm-none-eabi`, "
    "or `brew install --cask gcc-arm-embedded`. ModusToolbox comes with it too."
)

_RISCV_TOOLS = "riscv64-unknown-elf-"  # They build for 32 bits too.
_FIRST_GCC_WITH_HELIUM = (10,)
_MODUSTOOLBOX_GCC = (  # As (folder, pattern): its installers do not put the compiler on PATH.
    ("/Applications", "mtb-gcc-arm-eabi/*/gcc/bin"),
    ("/opt/Tools", "mtb-gcc-arm-eabi/*/gcc/bin"),
    ("~/Infineon/Tools", "mtb-gcc-arm-eabi/*/gcc/bin"),
)


class BuildError(PackError):
    """A compiler or linker refused. `output` is all that it said."""

    def __init__(self, problem: str, output: str) -> None:
        super().__init__(problem, "\n".join(output.strip().splitlines()[-20:]))
        self.output = output


@dataclass(frozen=True)
class Compiler:
    """A C compiler, set up for one processor."""

    name: str
    cpu: str
    command: tuple[str, ...]  # With the flags for both compiling and linking.
    compile_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()

    @property
    def platform_source(self) -> str:
        """The file of `RUNTIME` that starts a program on this processor."""
        return "platform_host.c" if self.cpu == HOST else "platform_qemu.c"

    def compile(self, source: Path, output: Path, flags: Sequence[str] = ()) -> Path:
        self._call([*self.compile_flags, *flags, "-c", source, "-o", output], source)
        return output

    def compile_all(self, objects: Mapping[Path, Path], flags: Sequence[str] = ()) -> None:
        """Compiles each source to its object, in parallel. No object is left half written."""

        def compile_one(source: Path) -> None:
            draft = objects[source].with_suffix(".partial.o")
            self.compile(source, draft, flags).replace(objects[source])

        # The largest go first, so that no core is left with one long job at the end.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_one, sorted(objects, key=os.path.getsize, reverse=True)))

    def link(self, objects: Iterable[Path], image: Path, flags: Sequence[str] = ()) -> Path:
        """A source among the `objects` is compiled too, with `flags` alone."""
        self._call([*objects, *flags, *self.link_flags, "-o", image], image)
        return image

    def _call(self, arguments: processes.Command, subject: Path) -> None:
        status, output = processes.run([*self.command, *arguments])
        if status:
            raise BuildError(f"{self.name} could not build {subject.name}.", output)


def find_compiler(cpu: str) -> Compiler:
    """The system's compiler for `cpu`, or else the one that is installed with this package."""
    return (system_compiler() if cpu == HOST else cross_gcc(cpu)) or zig(cpu)


def cross_gcc(cpu: str) -> Compiler | None:
    if Cpu(cpu).core.architecture == "arm":
        return arm_gcc(cpu)
    return _gcc(shutil.which(f"{_RISCV_TOOLS}gcc"), cpu, "picolibc.specs")


def system_compiler() -> Compiler | None:
    for path in filter(None, map(shutil.which, ("cc", "gcc", "clang"))):
        # A compiler may be there without its headers, or be macOS's offer to install one.
        if processes.run([path, "-E", "-include", "stdio.h", "-x", "c", os.devnull])[0] == 0:
            return Compiler(Path(path).stem, HOST, (path,), HOST_FLAGS, ("-lm",))
    return None


def arm_gcc(cpu: str = CORTEX_M55) -> Compiler | None:
    """The Arm GCC with the firmware's flags, if it has Helium and newlib-nano."""
    path = _arm_tool("gcc")
    if not path or tool_version(path, "-dumpversion") < _FIRST_GCC_WITH_HELIUM:
        return None
    return _gcc(path, cpu, "nano.specs")


def _gcc(path: str | None, cpu: str, libc: str) -> Compiler | None:
    if not path or not os.path.isabs(processes.run([path, f"-print-file-name={libc}"])[1].strip()):
        return None
    command = (path, *Cpu(cpu).core.gcc_flags, f"--specs={libc}")
    link_flags = ("-nostartfiles", "-Wl,--gc-sections", "-lm")
    return Compiler(Path(path).stem, cpu, command, FIRMWARE_FLAGS, link_flags)


def zig(cpu: str) -> Compiler:
    package = find_spec("ziglang")
    if not package or not package.origin:
        raise PackError(f"There is no C compiler for {cpu}.", "Run `pip install ziglang`.")
    home = Path(package.origin).parent
    command = (str(home / ("zig.exe" if sys.platform == "win32" else "zig")), "cc")
    if cpu == HOST:
        # Linked without -O, zig would first spend ten seconds on building its debug runtime.
        return Compiler("zig cc", cpu, command, HOST_FLAGS, ("-O2", "-s", "-lm"))
    core = Cpu(cpu).core
    # Zig has no bare-metal libc. Its runtime has memcpy and the common maths; musl declares them.
    musl = "arm-linux-musl" if core.architecture == "arm" else "riscv32-linux-musl"
    headers = [home / "lib/libc/include" / name for name in (musl, "generic-musl")]
    return Compiler(
        "zig cc",
        cpu,
        (*command, "-target", core.zig_target, f"-mcpu={core.zig_cpu}"),
        (*FIRMWARE_FLAGS, "-fshort-enums", *(f"-idirafter{folder}" for folder in headers)),
        ("-Os", "-g", "-Wl,--gc-sections"),
    )


def find_binutil(name: str) -> str:
    """The path of a tool such as `objcopy` or `ar` that reads Arm objects."""
    path = _arm_tool(name) or shutil.which(f"llvm-{name}")
    if not path:
        raise PackError(f"arm-none-eabi-{name} was not found.", ARM_GCC_HINT)
    return path


def disassembler(cpu: str) -> list[str]:
    if Cpu(cpu).core.architecture == "arm":
        return [find_binutil("objdump"), "-d", "-marmv8.1-m.main"]
    return [f"{_RISCV_TOOLS}objdump", "-d"]


def gcc_hint(cpu: str) -> str:
    if Cpu(cpu).core.architecture == "arm":
        return ARM_GCC_HINT
    return "Install it: `apt install gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf`."


def _arm_tool(name: str) -> str | None:
    folders = [os.environ.get("PATH", "")]
    for root, pattern in _MODUSTOOLBOX_GCC:
        folders += map(str, sorted(Path(os.path.expanduser(root)).glob(pattern), reverse=True))
    return shutil.which(f"arm-none-eabi-{name}", path=os.pathsep.join(folders))


@cache
def tool_version(tool: str, flag: str) -> tuple[int, ...]:
    found = re.search(r"\d+(\.\d+)*", processes.run([tool, flag])[1])
    return tuple(map(int, found[0].split("."))) if found else ()
