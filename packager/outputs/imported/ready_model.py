"""A Ready Model: an archive whose globals all have the same names as every other one's."""

import re
from collections.abc import Sequence
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryDirectory

from packager.base import processes
from packager.base.errors import InputError
from packager.engine.contract import ENTRY_POINTS, WEIGHTS_SECTION
from packager.native.c_source import macros
from packager.native.elf import BadElf, Image, read_elf
from packager.native.stamps import STAMP, stamp_of
from packager.native.toolchain import find_binutil
from packager.outputs.imported.archive import BadArchive, Member, read_members
from packager.outputs.imported.export import Export, read_bounded

TOOL_SECONDS = 20

_WEIGHTS = re.compile(r"\.cy_socmem_data|\.ml_weights|\.rodata\._K\w*+", re.ASCII)
_SYMBOL = re.compile(r"[\w.$]+", re.ASCII)
_FLAG_API = re.compile(r"IMAI_[A-Z]ED_")  # IMAI_AED_ and IMAI_FED_: dequeue writes int flags.
_VFP_REGISTERS, _NO_FLOAT_ARGUMENTS = 1, 3  # Values of Tag_ABI_VFP_args.
_GET_GCC_BUILD = "Use the PSoC Edge build for GCC, under CONFIG_Debug/TOOLCHAIN_GCC_ARM."


class ReadyModel(Export):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = read_bounded(path)
        self.name = _model_name(path.stem)
        try:
            self._members = read_members(self.data)
        except BadArchive as error:
            raise InputError(f"{path} is {error}", _GET_GCC_BUILD) from error
        self._objects = [self._checked_object(member) for member in self._members]
        self._globals = _defined_globals(self._objects)
        self._prefix = self._find_api()
        sections = [section for found in self._objects for section in found.sections]
        self.weights_bytes = sum(s.size for s in sections if _WEIGHTS.fullmatch(s.name))
        self.flash_bytes = self.weights_bytes
        has_run_counter = any(name.startswith("number_of_runs") for name in self._globals)
        self.is_for_evaluation = has_run_counter or "_eval" in path.stem.lower()
        if header := _find_header(path):
            self._read_header(macros(read_bounded(header).decode("latin-1")), "IMAI_")

    def entry_prefix(self, name: str) -> str:
        return f"IMAI_{name.upper()}_"

    def renamed(self, name: str) -> dict[str, bytes]:
        names = {symbol: f"{symbol}_{name}" for symbol in sorted(self._globals)}
        names |= {self._prefix + entry: self.entry_prefix(name) + entry for entry in ENTRY_POINTS}
        stamp = f"--add-symbol={stamp_of(name, [self.data])}=0,local"
        with TemporaryDirectory(prefix="bento-pack-") as temporary:
            folder = Path(temporary)
            (folder / "names").write_text("".join(f"{old} {new}\n" for old, new in names.items()))
            outputs: list[str] = []
            # On a whole archive, objcopy silently skips all but one rename to the same section.
            for member, found in zip(self._members, self._objects, strict=True):
                outputs.append(f"{len(outputs)}_{member.name}")
                (folder / outputs[-1]).write_bytes(member.data)
                options = ["--redefine-syms=names", stamp, *_tidying_options(found)]
                self._run("objcopy", [*options, outputs[-1]], folder)
            self._run("ar", ["rcsD", "renamed.a", *outputs], folder)
            archive = (folder / "renamed.a").read_bytes()
        self._check_result(archive, set(names.values()))
        return {f"{name}_lib.a": archive}

    def _checked_object(self, member: Member) -> Image:
        try:
            found = read_elf(member.data)
            _check_abi(found)
        except BadElf as error:
            raise InputError(f"{member.name} in {self.path} is {error}", _GET_GCC_BUILD) from error
        return found

    def _find_api(self) -> str:
        """The prefix of the four functions: IMAI_, unless someone has renamed them before."""
        starts = {name.removesuffix("dequeue") for name in self._globals if name[-7:] == "dequeue"}
        apis = sorted((s for s in starts if s.startswith(("IMAI_", "AIM_"))), key=len)
        for prefix in apis:
            complete = all(prefix + entry in self._globals for entry in ENTRY_POINTS)
            if complete and not _FLAG_API.fullmatch(prefix):
                return prefix
        offered = sorted(p + e for p in apis for e in ENTRY_POINTS if p + e in self._globals)
        reason = f"it defines {', '.join(offered[:12]) or 'none of them'}"
        if any(map(_FLAG_API.fullmatch, apis)):
            reason += ", whose dequeue gives flags and not scores"
        raise InputError(
            f"{self.path} has another API. The engine calls IMAI_init, IMAI_enqueue, "
            f"IMAI_dequeue and IMAI_finalize, and {reason}",
            "Use a Ready Model with those four functions, a Studio export or a .tflite.",
        )

    def _run(self, tool: str, arguments: Sequence[str], folder: Path) -> None:
        try:
            status, output = processes.run(
                [find_binutil(tool), *arguments], TOOL_SECONDS, cwd=folder
            )
        except TimeoutExpired:
            status, output = 1, f"it took over {TOOL_SECONDS} seconds"
        if status:
            raise InputError(
                f"{self.path} is damaged: {tool} says {output.strip()!r:.300}", _GET_GCC_BUILD
            )

    def _check_result(self, archive: bytes, wanted: set[str]) -> None:
        objects = [self._checked_object(member) for member in read_members(archive)]
        left = sorted(_defined_globals(objects) ^ wanted)
        left += [name for found in objects for name in _sections_to_move(found)]
        if left:
            raise InputError(f"objcopy did not rename {left[0]!r} in {self.path}", _GET_GCC_BUILD)


def _find_header(archive: Path) -> Path | None:
    """Infineon keeps it two folders up, in `ready_models`. People also put it alongside."""
    name = re.sub(r"(?i)_eval$", "", archive.stem) + ".h"
    folder = archive.absolute().parent
    places = (place / name for place in (folder, folder.parent, folder.parent.parent))
    return next(filter(Path.is_file, places), None)


def _model_name(stem: str) -> str:
    """`cough_lib_eval` is cough. Infineon's factory alarm ships as `alarm_siren_lib_eval`."""
    name = re.sub(r"(?i)_lib(_\w+)?$", "", stem) or stem
    return "alarm" if name == "alarm_siren" else name


def _check_abi(found: Image) -> None:
    if found.is_linked:
        raise BadElf("a linked program, not an object")
    if any(section.name.startswith(".gnu.lto_") for section in found.sections):
        raise BadElf("built with -flto, whose names cannot be changed")
    if not all(map(_SYMBOL.fullmatch, _defined_globals([found]))):
        raise BadElf("damaged: a symbol's name is not an identifier")
    if not any(symbol.is_function for symbol in found.symbols):
        return  # Data links under any ABI.
    if found.attributes.get("TAG_CPU_ARCH_PROFILE") != ord("M"):
        raise BadElf("not built for a Cortex-M")
    if found.attributes.get("TAG_ABI_VFP_ARGS") not in (_VFP_REGISTERS, _NO_FLOAT_ARGUMENTS):
        raise BadElf("built for the soft float ABI, and the firmware has -mfloat-abi=hard")


def _defined_globals(objects: Sequence[Image]) -> set[str]:
    return {s.name for found in objects for s in found.symbols if s.is_defined and not s.is_local}


def _sections_to_move(found: Image) -> list[str]:
    names = {section.name for section in found.sections if _WEIGHTS.fullmatch(section.name)}
    return sorted(names - {WEIGHTS_SECTION})


def _tidying_options(found: Image) -> list[str]:
    """Moves the weights above the flash wall, and drops the stamp of any earlier import."""
    return [
        *(f"--rename-section={name}={WEIGHTS_SECTION}" for name in _sections_to_move(found)),
        *(f"--strip-symbol={s.name}" for s in found.symbols if STAMP.fullmatch(s.name)),
    ]
