"""Reads the linked image, for the faults that a link passes over in silence."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from packager.base.errors import PackError
from packager.engine.contract import ENTRY_POINTS, FLASH_WALL, WEIGHTS_SECTION
from packager.engine.slots import SLOTS
from packager.native.elf import BadElf, Image, Symbol, read_elf
from packager.native.stamps import STAMP
from packager.sdk.records import Record, read_records
from packager.sdk.tree import CM55, Tree

WALL_SECTION = ".fw_identity"

_CLEAN = f"Delete {CM55}/build, and build again."


@dataclass(frozen=True)
class Share:
    """What one pack takes. A kernel that several packs use is counted for one of them."""

    name: str
    below_wall_bytes: int  # Code and constants.
    weights_bytes: int  # In WEIGHTS_SECTION, which loads above the wall.


@dataclass(frozen=True)
class Audit:
    shares: tuple[Share, ...]
    free_below_wall_bytes: int


def audit(elf: Path, tree: Tree) -> Audit:
    """Raises PackError unless `elf` holds exactly the packs that are installed in `tree`."""
    try:
        image = read_elf(elf.read_bytes())
    except BadElf as error:
        raise PackError(f"the linked firmware {elf} is {error}", _CLEAN) from error
    records = read_records(tree)
    for record in records:
        _check_entry_points(image, record)
    _check_stamps(image, records)
    _check_wall(image)
    owners = _Owners(image, records)
    sized = {(s.section, s.address): s for s in image.symbols if s.size}  # Aliases count once.
    owned = defaultdict(list)
    for symbol in sized.values():
        owned[owners.of(symbol)].append(symbol)
    ends = [
        section.load_address + section.size
        for section in image.sections
        if section.load_address is not None and section.load_address < FLASH_WALL
    ]
    shares = tuple(_share(record, owned[record.name]) for record in records)
    return Audit(shares, FLASH_WALL - max(ends, default=FLASH_WALL))


def _check_entry_points(image: Image, record: Record) -> None:
    prefixes = [SLOTS[record.slot].entry_prefix] if record.slot else []
    wanted = [f"{record.name}_register"] if record.route == "register" else []
    wanted += [p + entry for p in (*prefixes, record.entry_prefix) for entry in ENTRY_POINTS]
    linked = {s.name: s for s in image.symbols if s.is_defined and not s.is_local}
    for name in wanted:
        if name not in linked:
            cause = (
                f"Check that app_task in {CM55}/main.c is switched on and calls it."
                if record.route == "register"
                else "Check that the build is the combo one, and that AI_MODELS lists the model."
            )
            raise PackError(f"{name} is not in the linked firmware", f"{cause} {_CLEAN}")
        if linked[name].is_weak:
            raise PackError(
                f"{name} is still the weak stub, so {record.name} would never run",
                f"Check that AI_MODELS lists {record.slot}, and that EDGE_AI_IGNORE_MODEL_LIBS "
                f"is not set. {_CLEAN}",
            )


def _check_stamps(image: Image, records: list[Record]) -> None:
    linked = {symbol.name for symbol in image.symbols if STAMP.fullmatch(symbol.name)}
    installed = {stamp for record in records for stamp in record.stamps}
    if names := sorted({STAMP.sub(r"\1", stamp) for stamp in linked ^ installed}):
        raise PackError(
            f"the linked firmware holds another version of {', '.join(names)} than the tree does",
            _CLEAN,
        )


def _check_wall(image: Image) -> None:
    loads = {section.name: section.load_address for section in image.sections}
    if WALL_SECTION in loads and (address := loads.get(WEIGHTS_SECTION) or FLASH_WALL) < FLASH_WALL:
        raise PackError(
            f"{WEIGHTS_SECTION} loads at {address:#x}, below the wall at {FLASH_WALL:#x}",
            "Restore the SDK's linker script.",
        )


def _share(record: Record, symbols: list[Symbol]) -> Share:
    weights = below_wall = other_data = 0
    for symbol in symbols:
        if symbol.section and symbol.section.name == WEIGHTS_SECTION:
            weights += symbol.size
        elif symbol.section:
            below_wall += symbol.size if symbol.section.is_stored else 0
            other_data += 0 if symbol.is_function else symbol.size
    is_mostly_elsewhere = 0 < record.weights_bytes / 2 < other_data
    if not weights and is_mostly_elsewhere:
        raise PackError(
            f"the weights of {record.name} are not in {WEIGHTS_SECTION}",
            f"Restore the SDK's linker script and {CM55}/Makefile. {_CLEAN}",
        )
    return Share(record.name, below_wall, weights)


class _Owners:
    """Which pack a symbol came from.

    The linker lists local symbols object by object, so those beside a stamp are the pack's.
    Among them are Arm's `$t` marks, one at the start of each stretch of code.
    """

    def __init__(self, image: Image, records: list[Record]) -> None:
        self._records = sorted(records, key=lambda record: -len(record.name))
        self._by_object = {
            symbol.object_number: stamp[1]
            for symbol in image.symbols
            if (stamp := STAMP.fullmatch(symbol.name))
        }
        self._code_marks = sorted(
            (s.address, s.object_number) for s in image.symbols if s.name.startswith("$t")
        )

    def of(self, symbol: Symbol) -> str | None:
        if symbol.is_function:
            index = bisect_right(self._code_marks, symbol.address, key=lambda mark: mark[0])
            return self._by_object.get(self._code_marks[index - 1][1]) if index else None
        if symbol.is_local:
            return self._by_object.get(symbol.object_number)
        for record in self._records:
            prefixes = (f"{record.name}_", record.entry_prefix)
            if symbol.name.startswith(prefixes) or symbol.name.endswith(f"_{record.name}"):
                return record.name
        return None
