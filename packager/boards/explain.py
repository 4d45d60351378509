"""Says what the known failures of the linker and the flasher mean."""

import re
from collections.abc import Sequence
from pathlib import Path

from packager.base.errors import PackError
from packager.native.toolchain import ARM_GCC_HINT

MISMATCH = r"\bdiff \d+ address|Verify Failed|contents differ"
FLASH_WITH_MODUSTOOLBOX = (
    "Flash with the OpenOCD of ModusToolbox 3.6: others cannot write this chip's external flash. "
    "The kit may not start until you have."
)
_SMALLER = "Remove a model with `bento-pack remove NAME`, or use a smaller one."

# As (pattern in the output, problem, advice). \1 is the pattern's group. The first match wins.
Known = Sequence[tuple[str, str, str]]

_BUILD: Known = (
    (
        r"\.fw_identity.*overlaps|overlaps.*\.fw_identity",
        "The firmware's code has grown past the flash wall at 0x60900000.",
        f"{_SMALLER} Turning menus off with `./bento.sh disable` also makes room.",
    ),
    (
        r"heap has fallen below|\.ml_weights' will not fit",
        "The models' weights and arenas leave the CM55 less than its 1.5 MB of heap.",
        _SMALLER,
    ),
    (
        r"region [`']?(\w+)'?:? overflowed",
        r"The firmware does not fit in the memory region \1.",
        _SMALLER,
    ),
    (
        r"multiple definition of [`'](\w+)|duplicate symbol: (\w+)",
        r"Two files define \1\2.",
        "A model that was copied in by hand usually causes this. Take it out, and add it with "
        "`bento-pack add-model`, which gives its symbols names of their own.",
    ),
    (
        r"undefined (?:reference to [`']|symbol: )ai_engine_register",
        "This SDK's engine is too old to have ai_engine_register.",
        "Update the SDK, or fill a built-in row with --route slot.",
    ),
    (
        r"undefined (?:reference to [`']|symbol: )((?:AIM|IMAI)_\w+)",
        r"Nothing defines \1.",
        "A model_<name>.c is built only if AI_MODELS lists the name, in proj_cm55/Makefile. "
        "If it does, delete proj_cm55/build and build again.",
    ),
    (
        r"undefined (?:reference to [`']|symbol: )((?:mtb_ml|ethosu|arm)_\w+)"
        r"|\b((?:mtb_ml\w*|arm_math)\.h)\W+(?:No such file|file not found)",
        r"The model needs a vendor's library (\1\2), which this build lacks.",
        "In an SDK tree, run `make getlibs` in proj_cm55. The virtual board has no NPU driver, no "
        "CMSIS-DSP and only part of the ML middleware: use a kit, with --sdk.",
    ),
    (
        r"uses VFP register arguments",
        "An archive was built for another float ABI than the firmware's, which is hard.",
        "Use the archive from its maker's COMPONENT_HARDFP/TOOLCHAIN_GCC_ARM folder.",
    ),
    (
        r"section type conflict",
        "One file puts both constant and writable objects in .ml_weights, which GCC refuses.",
        "Make them all writable, or move them to two files.",
    ),
    (
        r"Unable to find any of the available CY_TOOLS_PATHS|/make/(?:start|application)\.mk: No",
        "ModusToolbox was not found.",
        "Install release 3.6, or set CY_TOOLS_PATHS to its tools_3.6 folder.",
    ),
    (
        r"(?:rror|\*\*\*).*getlibs|mtb_shared\S*: No such file",
        "The SDK's libraries have not been fetched.",
        "Run `make getlibs` in each project and apply third_party_patches: see the SDK's README.",
    ),
    (
        r"arm-none-eabi-\w+: (?:No such file|(?:[Cc]ommand )?not found)",
        "The SDK needs the Arm GCC, and there is none.",
        ARM_GCC_HINT,
    ),
    (
        r"No rule to make target .(\S+\.[chS])\b",
        r"The last build used \1, which is gone.",
        "Delete proj_cm55/build and build again.",
    ),
)

_FLASH: Known = (
    (
        r"LIBUSB_ERROR_ACCESS|could not open device.*Access denied",
        "Permission to use the kit's debug probe was denied.",
        "Run openocd/udev_rules/install_rules.sh from ModusToolbox, and plug the kit in again.",
    ),
    (
        r"unable to find a matching CMSIS-DAP device",
        "The flasher did not find the kit's debug probe.",
        "Plug a data cable into the KitProg3 socket, and close any debugger that holds the probe.",
    ),
    (
        r"LIBUSB_ERROR_(?:NO_DEVICE|IO|PIPE)|error (?:writing|reading) data",
        "The connection to the kit was lost while it was being flashed.",
        "It will not start until it is flashed in full. Plug it in, and run `bento-pack flash`.",
    ),
    (
        r"no flash bank found for address (\w+)",
        r"The flasher left out what belongs at \1.",
        FLASH_WITH_MODUSTOOLBOX,
    ),
    (
        f"{MISMATCH}|checksum mismatch",
        "What the flasher read back from the kit is not what it wrote.",
        "Unplug the kit for ten seconds, and flash again with no hub.",
    ),
    *_BUILD,  # `make program` builds first.
)


def explain_build(output: str, log: Path) -> PackError:
    return _explain(output, log, _BUILD, "The firmware did not build.")


def explain_flash(output: str, log: Path) -> PackError:
    return _explain(output, log, _FLASH, "Flashing failed.")


def _explain(output: str, log: Path, known: Known, unknown: str) -> PackError:
    where = f"The whole output is in {log}."
    lines = output.strip().splitlines()
    for pattern, problem, advice in known:
        for line in lines:
            if found := re.search(pattern, line):
                quoted = f"  {line.strip()[-200:]}"
                return PackError(found.expand(problem), f"{quoted}\n{advice}\n{where}")
    errors = [line for line in lines if re.search(r"(?i)\berror\b|undefined|\*\*\*", line)]
    quoted = "".join(f"  {line.strip()[-200:]}\n" for line in errors[:5] or lines[-5:])
    return PackError(unknown, quoted + where)
