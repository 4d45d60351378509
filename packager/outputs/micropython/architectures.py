"""MicroPython's native architectures, and the core that each one's code is built for."""

from enum import Enum, StrEnum
from typing import NamedTuple

from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError


class Arch(StrEnum):
    X64 = "x64"
    ARMV6M = "armv6m"
    ARMV7M = "armv7m"
    ARMV7EMSP = "armv7emsp"
    ARMV7EMDP = "armv7emdp"
    RV32IMC = "rv32imc"


# As .mpy files and `sys.implementation._mpy` number them.
ARCH_NAMES = (
    *("none", "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"),
    *("xtensa", "xtensawin", "rv32imc", "rv64imc"),
)
USE_C_MODULE = (
    "To build the model into the firmware, run `bento-pack mpy MODEL --c-module DIR`, and give "
    "MicroPython's build USER_C_MODULES=DIR."
)


class Sign(NamedTuple):
    """Bits in a system register of a Cortex-M."""

    register: int
    mask: int
    bits: int


class Extension(Enum):
    """Instructions that an architecture's name does not vouch for. Any one sign shows them."""

    # ID_ISAR3's SIMD field, or the CPUID of a Cortex-M4, for which QEMU gets that field wrong.
    DSP = Sign(0xE000_ED6C, 0xF0, 0x30), Sign(0xE000_ED00, 0xFFF0, 0xC240)
    HELIUM = (Sign(0xE000_EF44, 0xF00, 0x200),)  # MVFR1's MVE field: integer and float.


def extension_of(cpu: Cpu) -> Extension | None:
    return Extension.__members__.get(cpu.core.target_name.upper())


def choose_build(arch: str | None, cpu: Cpu | None) -> tuple[Arch, Cpu]:
    """The architecture that the file declares, and the core to build for. Either may be given."""
    chosen = _named(arch or (cpu.core.mpy_arch if cpu else ""))
    # The table lists newer cores first, and the oldest one's code runs on all of them.
    oldest = [known for known in Cpu if known.core.mpy_arch == chosen][-1]
    if cpu and extension_of(cpu) is Extension.HELIUM and extension_of(oldest) is Extension.DSP:
        return chosen, cpu
    if cpu and cpu.core.mpy_arch != chosen:
        raise InputError(
            f"--cpu {cpu} is {cpu.core.mpy_arch} to MicroPython, but --arch is {chosen}",
            "Leave out one of them.",
        )
    return chosen, oldest


def _named(name: str) -> Arch:
    name = name.lower()
    if name in [*Arch]:
        return Arch(name)
    if name.startswith("xtensa"):
        raise InputError("there are no native modules for Xtensa (ESP32, S2 and S3)", USE_C_MODULE)
    raise InputError(
        f"there are no native modules for --arch {name}" if name else "--arch is missing",
        f"Choose from {', '.join(Arch)}. `bento-pack add-model MODEL --port PORT` asks the board, "
        "and --c-module DIR serves any other core.",
    )
