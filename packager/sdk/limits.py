"""Everything that refuses an install, before the tree is touched."""

from fnmatch import fnmatchcase

from packager.base.errors import InputError
from packager.engine.contract import WEIGHTS_SECTION, Pack
from packager.engine.slots import SLOTS, Slot
from packager.sdk.records import RouteName
from packager.sdk.survey import Survey

MAX_ROWS = 13  # The firmware reads the indices 13, 14 and 15 as sets of models.
WEIGHTS_FREE_WITH_SIX_MODELS = 625_048  # Above the linker script's floor for the heap.

_RENAME = "Give the model another name with --name."


def check_limits(survey: Survey, pack: Pack, route: RouteName, slot: Slot | None) -> None:
    _check_symbols(survey, pack, route, slot)
    _check_makefile_name(survey, pack, route, slot)
    if slot:
        _check_slot_is_free(survey, slot)
    else:
        _check_title(survey, pack)
        _check_registry(survey, pack)
    if pack.weights_bytes > (free := free_weights(survey, slot)):
        raise InputError(
            f"{pack.name} overflows {WEIGHTS_SECTION}: its weights and arena take "
            f"{pack.weights_bytes:,} bytes, and {max(free, 0):,} are free",
            "Quantise the model to int8, make it smaller, or `bento-pack remove` another.",
        )


def free_weights(survey: Survey, filling: Slot | None) -> int:
    """The linker has the last word. This spares the user a build of ten minutes."""
    ours = {record.slot for record in survey.others} | {filling and filling.name}
    absent = [
        slot
        for slot in SLOTS.values()
        if slot.name in ours or (slot.ships_empty and not survey.model_files(slot.name))
    ]
    freed = sum(slot.vendor_weights for slot in absent)
    return WEIGHTS_FREE_WITH_SIX_MODELS + freed - sum(r.weights_bytes for r in survey.others)


def _check_symbols(survey: Survey, pack: Pack, route: RouteName, slot: Slot | None) -> None:
    for built_in in SLOTS.values():
        if built_in.entry_prefix == pack.entry_prefix and built_in != slot:
            raise InputError(
                f"the name {pack.name} makes the C prefix {pack.entry_prefix}, which belongs to "
                f"the built-in {built_in.title}",
                f"{_RENAME} Or replace that model, with --slot {built_in.name}.",
            )
    functions = [f"{pack.entry_prefix}init"]
    functions += [f"{pack.name}_register"] if route == "register" else []
    functions += [f"{slot.entry_prefix}init"] if slot else []
    left_out = survey.model_files(slot.name) if slot else []
    for function in functions:
        for path in survey.definers(function):
            if path not in left_out:
                raise InputError(
                    f"{path} defines {function} already", f"{_RENAME} Or take that file out."
                )


def _check_makefile_name(survey: Survey, pack: Pack, route: RouteName, slot: Slot | None) -> None:
    """The Makefile ties an archive, a row and a model's source together by name."""
    archives = [name for name in pack.files if name.endswith(".a")]
    for built_in in SLOTS.values():
        takes_archive = any(fnmatchcase(name, f"{built_in.name}_lib*.a") for name in archives)
        if built_in != slot and (takes_archive or (route == "row" and pack.name == built_in.name)):
            raise InputError(
                f"the Makefile would take {pack.name} for the built-in {built_in.title}",
                f"{_RENAME} Or replace that model, with --slot {built_in.name}.",
            )
    if not slot and (archives or route == "row") and (taken := survey.model_files(pack.name)):
        raise InputError(
            f"the tree has a model named {pack.name} that bento-pack did not write: {taken[0]}",
            f"{_RENAME} Or move that file out of the tree.",
        )


def _check_slot_is_free(survey: Survey, slot: Slot) -> None:
    for record in survey.others:
        if record.slot == slot.name:
            raise InputError(
                f"the slot {slot.name} holds {record.name}",
                f"Run `bento-pack remove {record.name}` first.",
            )


def _check_title(survey: Survey, pack: Pack) -> None:
    """The engine refuses a second row of one name, and says so to nobody."""
    if owner := survey.titles().get(pack.row.title):
        raise InputError(
            f"the title {pack.row.title!r} is taken by {owner}", "Give another with --title."
        )


def _check_registry(survey: Survey, pack: Pack) -> None:
    if (rows := survey.row_count()) >= MAX_ROWS:
        added = ", ".join(record.name for record in survey.others if not record.slot)
        raise InputError(
            f"the registry is full: it has {rows} rows, and index {MAX_ROWS} cannot be selected",
            f"Take one out with `bento-pack remove`: {added}." if added else "Take a row out.",
        )
