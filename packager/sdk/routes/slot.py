"""Fills a built-in row, by defining the four functions that the engine imports for it."""

from dataclasses import replace

from packager.base.errors import InputError
from packager.base.rendering import render
from packager.engine.contract import Pack
from packager.engine.slots import Slot
from packager.sdk import makefile
from packager.sdk.editor import Editor
from packager.sdk.routes.placement import Placement, model_paths, pack_folder
from packager.sdk.tree import CM55, MAKEFILE


def place(editor: Editor, pack: Pack, slot: Slot, occupants: list[str]) -> Placement:
    """`occupants` are the files of the model that fills the slot now."""
    files = model_paths(pack)
    forwards = pack.entry_prefix != slot.entry_prefix
    if forwards:
        forwarder = render("packager.sdk", "slot.c.j2", pack=pack, slot=slot)
        files[f"{pack_folder(pack)}/{pack.name}_slot.c"] = forwarder.encode()
    # An archive beats the weak stub only because the Makefile drops the stub of a listed model.
    editor.list_model(slot.name)
    ours_is_archive = not forwards and any(path.endswith(".a") for path in files)
    for path in occupants:
        if path.endswith(".c"):
            ignore = f"CY_IGNORE += {path.removeprefix(f'{CM55}/')}"
            editor.put_block(MAKEFILE, [ignore], makefile.end_of_settings(editor.text(MAKEFILE)))
        elif ours_is_archive:
            raise InputError(
                f"{path} fills the slot {slot.name} already, and the linker might prefer it",
                "Move that file out of the tree.",
            )
    notes = [f"{path} stays, but is left out of the firmware." for path in occupants]
    return Placement(files, replace(pack.row, title=slot.title, labels=slot.labels), tuple(notes))
