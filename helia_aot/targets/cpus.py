"""The one list of the processors that code can be generated for."""

from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING, Self

from helia_aot.targets.timing import Clock

if TYPE_CHECKING:
    from helia_aot.targets.target import Target


@dataclass(frozen=True)
class Core:
    """A processor: the kernels that suit it, and how each tool names it."""

    target_name: str  # A package beside this file.
    architecture: str  # "arm", "riscv" or "host".
    gcc_flags: tuple[str, ...] = ()
    zig_target: str = ""
    zig_cpu: str = ""
    qemu_machine: str = ""
    has_fpu: bool = False
    mpy_arch: str = ""  # MicroPython's name for its native code.

    @property
    def target(self) -> "Target":
        """Imported on first use, so that listing the CPUs loads no kernels."""
        return import_module(f"{__package__}.{self.target_name}").TARGET

    @property
    def clock(self) -> type[Clock]:
        """The timing model of its target. A Cortex-M3 has nearly the pipeline of a Cortex-M4."""
        if self.architecture != "arm":
            return Clock  # It counts only instructions.
        timed = "dsp" if self.target_name == "portable" else self.target_name
        return import_module(f"{__package__}.{timed}.timing").CLOCK


def _cortex(
    name: str, target: str, fpu: str | None, zig_features: str, machine: str, mpy_arch: str
) -> tuple[str, Core]:
    floats = ("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)
    flags = (f"-mcpu={name}", "-mthumb", *floats)
    zig_target = f"thumb-freestanding-{'eabihf' if fpu else 'eabi'}"
    zig_cpu = name.replace("-", "_") + zig_features
    return name, Core(target, "arm", flags, zig_target, zig_cpu, machine, bool(fpu), mpy_arch)


_RV32IMC = Core(
    "portable",
    "riscv",
    gcc_flags=("-march=rv32imc", "-mabi=ilp32"),
    zig_target="riscv32-freestanding-none",
    zig_cpu="generic_rv32+m+c",
    qemu_machine="virt",
    mpy_arch="rv32imc",
)


class Cpu(StrEnum):
    core: Core

    def __new__(cls, name: str, *core: Core) -> Self:
        member = str.__new__(cls, name)
        member._value_, (member.core,) = name, core
        return member

    CORTEX_M55 = _cortex("cortex-m55", "helium", "fpv5-d16", "+mve_fp", "mps3-an547", "armv7emdp")
    CORTEX_M33 = _cortex(
        "cortex-m33", "dsp", "fpv5-sp-d16", "+dsp+fp_armv8d16sp", "mps2-an505", "armv7emsp"
    )
    CORTEX_M7 = _cortex("cortex-m7", "dsp", "fpv5-d16", "+fp_armv8d16", "mps2-an500", "armv7emdp")
    CORTEX_M4 = _cortex("cortex-m4", "dsp", "fpv4-sp-d16", "+vfp4d16sp", "mps2-an386", "armv7emsp")
    CORTEX_M3 = _cortex("cortex-m3", "portable", None, "", "mps2-an385", "armv7m")
    # QEMU has no large machine with this core, so a Cortex-M3 runs its code.
    CORTEX_M0PLUS = _cortex("cortex-m0plus", "armv6m", None, "", "mps2-an385", "armv6m")
    RV32IMC = "rv32imc", _RV32IMC
    HOST = "host", Core("portable", "host", has_fpu=True, mpy_arch="x64")
