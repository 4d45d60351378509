"""What a board is: a kit or not, and which machine code it runs."""

import re
from dataclasses import dataclass

from helia_aot.targets.cpus import Cpu
from packager.base.errors import PackError
from packager.boards.repl import ATTEMPTS, CALL_SECONDS, GarbledError, Repl
from packager.outputs.micropython.architectures import (
    ARCH_NAMES,
    USE_C_MODULE,
    Arch,
    Extension,
    choose_build,
)
from packager.outputs.micropython.mpy_file import SUB_VERSION, VERSION

# It needs no module that a small firmware may lack, and it says all twice in case of noise.
# A kit's edge_ai is built in; a virtual board's has links(), which ours has not.
_QUESTION = """\
import sys
try:
 import edge_ai as e
 kit = hasattr(e, 'links') or hasattr(e, 'models') and not hasattr(e, '__file__')
except Exception:
 kit = False
i = sys.implementation
facts = kit, getattr(i, '_mpy', 0), i.version[0], i.version[1], sys.platform
print('<%d %d %d.%d %s>' % facts * 2)
"""
_ANSWER = re.compile(r"(<([01]) (\d+) (\d+\.\d+) ([^<>]*)>)\1")
_DESKTOPS = ("linux", "darwin", "win32")


@dataclass(frozen=True)
class Identity:
    is_kit: bool
    # sys.implementation._mpy. From its lowest bit: 8 bits of file version, 2 of sub-version and
    # 4 of architecture.
    mpy: int
    release: str
    platform: str

    @property
    def is_desktop(self) -> bool:
        """Such a port ends at a soft reset, and cannot read the processor's registers."""
        return self.platform in _DESKTOPS

    @property
    def arch_name(self) -> str:
        number = self.mpy >> 10 & 15
        return ARCH_NAMES[number] if number < len(ARCH_NAMES) else f"architecture {number}"


def identify(repl: Repl) -> Identity:
    for _ in range(ATTEMPTS):
        if found := _ANSWER.search(repl.run(f"exec({_QUESTION!r},{{}})", CALL_SECONDS)):
            return Identity(found[2] == "1", int(found[3]), found[4], found[5])
    raise GarbledError


def require_native_code(identity: Identity) -> Arch:
    """The architecture to build for, or the reason why this firmware can take no module."""
    firmware = f"This firmware, MicroPython {identity.release} on {identity.platform},"
    version, name = (identity.mpy & 0xFF, identity.mpy >> 8 & 3), identity.arch_name
    if name.startswith("xtensa"):
        raise PackError(f"{firmware} runs on Xtensa, which has no native modules.", USE_C_MODULE)
    if name == "none":
        raise PackError(
            f"{firmware} cannot import native code from a .mpy file.",
            f"Flash a build that has native code switched on. {USE_C_MODULE} "
            "If it is a BENTO kit, flash the SDK's mtb-mpy variant.",
        )
    if version != (VERSION, SUB_VERSION):
        raise PackError(
            f"{firmware} reads .mpy version {version[0]}.{version[1]}, and bento-pack writes "
            f"{VERSION}.{SUB_VERSION}.",
            f"Flash MicroPython 1.23 to 1.29 from micropython.org/download. {USE_C_MODULE}",
        )
    if name == "armv7em":  # Every Thumb-2 core with no FPU says so, even a Cortex-M3 with no DSP.
        return Arch.ARMV7M
    if name not in [*Arch]:
        raise PackError(f"{firmware} runs on {name}, which has no native modules.", USE_C_MODULE)
    return Arch(name)


def best_build(identity: Identity, repl: Repl) -> tuple[Arch, Cpu]:
    """The core is asked, since a Cortex-M55 passes for an M7, and an M33 may lack DSP."""

    def has(extension: Extension) -> bool:
        signs = extension.value
        return any(repl.call(f"read_register({at})") & mask == bits for at, mask, bits in signs)

    arch = require_native_code(identity)
    if arch not in (Arch.ARMV7EMSP, Arch.ARMV7EMDP) or identity.is_desktop:
        return choose_build(arch, None)
    if has(Extension.HELIUM):
        return choose_build(arch, Cpu.CORTEX_M55)
    return choose_build(arch if has(Extension.DSP) else Arch.ARMV7M, None)
