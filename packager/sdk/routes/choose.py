"""Picks the route from what the tree holds, or checks that the one asked for can work."""

from packager.base.errors import InputError
from packager.engine.contract import Pack
from packager.engine.slots import SLOTS, Slot
from packager.sdk import makefile
from packager.sdk.records import Record, RouteName
from packager.sdk.tree import CM55, ENGINE_API, ENGINE_SOURCE, MAKEFILE, Tree


def choose_route(
    tree: Tree, pack: Pack, route: str | None, slot: str | None, earlier: Record | None
) -> tuple[RouteName, Slot | None]:
    if slot and route not in (None, "slot"):
        raise InputError(f"--slot does not go with --route {route}", "Leave one of them out.")
    if earlier and not slot and route in (None, earlier.route):
        route, slot = earlier.route, earlier.slot
    own = SLOTS.get(pack.name)
    made_for_slot = own and own.ships_empty and own.entry_prefix == pack.entry_prefix
    if slot or route == "slot" or (made_for_slot and not route):
        return "slot", _choose_slot(pack, slot)
    if route == "row" or (not route and builds_engine(tree)):
        if not builds_engine(tree):
            ignored = (tree.root / ENGINE_SOURCE).exists()
            raise InputError(
                f"--route row edits {ENGINE_SOURCE}, which "
                + (f"{MAKEFILE} drops with CY_IGNORE" if ignored else "this tree does not have"),
                "The public SDK's engine is prebuilt. Leave --route out, to register the model.",
            )
        return "row", None
    if route not in (None, "register"):
        raise InputError(f"there is no route {route!r}", "The routes are register, slot and row.")
    if not can_register(tree):
        raise InputError(
            f"this SDK's engine cannot take a new row: {ENGINE_API} does not list "
            "ai_engine_register",
            f"Update the SDK, or fill one of its rows with --slot.\n{_list_slots()}",
        )
    return "register", None


def builds_engine(tree: Tree) -> bool:
    ignored = makefile.ignored_paths(tree.text(MAKEFILE))
    dropped = ENGINE_SOURCE.removeprefix(f"{CM55}/") in ignored
    return (tree.root / ENGINE_SOURCE).is_file() and not dropped


def can_register(tree: Tree) -> bool:
    return "ai_engine_register" in tree.text(ENGINE_API).split()


def _choose_slot(pack: Pack, name: str | None) -> Slot:
    model = f"{pack.name} ({pack.row.sensor}: {', '.join(pack.row.labels)})"
    advice = (
        "A slot's sensor and labels are fixed. If the classes mean the same, rename them with "
        f"--labels; if not, add a new row, with a --name of its own and no --slot.\n"
        f"{_list_slots()}"
    )
    if name is None:
        for slot in SLOTS.values():
            if slot.fits(pack.row):
                return slot
        raise InputError(f"{model} fits none of the slots", advice)
    if name.lower() not in SLOTS:
        raise InputError(f"there is no slot {name!r}", _list_slots())
    slot = SLOTS[name.lower()]
    if not slot.fits(pack.row):
        raise InputError(f"{model} does not fit the slot {_describe(slot)}", advice)
    return slot


def _list_slots() -> str:
    return "The slots are:" + "".join(f"\n  {_describe(slot)}" for slot in SLOTS.values())


def _describe(slot: Slot) -> str:
    return f"{slot.name} ({slot.sensor}: {', '.join(slot.labels)})"
