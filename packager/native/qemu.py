"""Finds QEMU, and knows the emulated boards that stand in for each core."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from helia_aot.targets.cpus import Cpu
from packager.base.errors import PackError
from packager.native.toolchain import CORTEX_M55, HOST, HOST_FLAGS, find_compiler, tool_version

QEMU_HINT = (
    "Install QEMU 6.2 or later: `apt install qemu-system-arm` (`qemu-system-misc` for RISC-V), "
    "or `brew install qemu`."
)
EXIT_STACK_OVERFLOW, EXIT_FAULT = 98, 99  # As in platform_qemu.c.

_FIRST_WITH_HELIUM = (6, 2)
_FIRST_WITH_PLUGIN_API_2 = (9,)
_RV32IMC_OPTIONS = ("-cpu", "rv32,a=off,f=off,d=off", "-m", "512M", "-bios", "none")


@dataclass(frozen=True)
class Machine:
    boot: int  # The address of the vector table, or of the first instruction.
    ram: int  # The address of its largest memory.
    mebibytes: int  # The size of that.
    program: str = "qemu-system-arm"
    options: tuple[str, ...] = ()


_MACHINES = {
    "mps3-an547": Machine(0, 0x6000_0000, 256),
    "mps2-an505": Machine(0x1000_0000, 0x8000_0000, 16),
    "mps2-an500": Machine(0, 0x6000_0000, 16),
    "mps2-an386": Machine(0, 0x2100_0000, 16),
    "mps2-an385": Machine(0, 0x2100_0000, 16),
    "virt": Machine(0x8000_0000, 0x8010_0000, 256, "qemu-system-riscv32", _RV32IMC_OPTIONS),
}


def machine_of(cpu: str) -> Machine:
    return _MACHINES[Cpu(cpu).core.qemu_machine]


def find_qemu(cpu: str = CORTEX_M55) -> str | None:
    path = shutil.which(machine_of(cpu).program)
    return path if path and tool_version(path, "--version") >= _FIRST_WITH_HELIUM else None


def default_cpu() -> str:
    """The kit's core if it can be emulated, and otherwise this computer."""
    return CORTEX_M55 if find_qemu() else HOST


def require_qemu(cpu: str) -> str:
    if qemu := find_qemu(cpu):
        return qemu
    raise PackError(f"{machine_of(cpu).program} was not found, and {cpu} needs it.", QEMU_HINT)


def qemu_version(cpu: str) -> tuple[int, ...]:
    return tool_version(require_qemu(cpu), "--version")


def qemu_command(image: Path, cpu: str = CORTEX_M55) -> list[str]:
    """Runs `image` with semihosting, through which it reaches stdin, stdout and the exit status."""
    machine = ["-M", Cpu(cpu).core.qemu_machine, *machine_of(cpu).options]
    headless = ["-display", "none", "-monitor", "none", "-serial", "null"]
    return [require_qemu(cpu), *machine, *headless, "-semihosting", "-kernel", str(image)]


def build_plugin(source: Path, folder: Path, cpu: str) -> Path:
    api = 2 if qemu_version(cpu) >= _FIRST_WITH_PLUGIN_API_2 else 1
    unresolved = ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else []
    flags = [*HOST_FLAGS, "-fPIC", f"-DAPI_VERSION={api}", "-shared", *unresolved]
    return find_compiler(HOST).link([source], folder / f"{source.stem}.so", flags)


def plugin_option(plugin: Path, *arguments: str) -> list[str]:
    return ["-plugin", ",".join([str(plugin).replace(",", ",,"), *arguments])]
