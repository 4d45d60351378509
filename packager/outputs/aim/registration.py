"""The C that puts a row in the registry: by a call at run time, or pasted into the engine."""

from packager.base.rendering import render
from packager.engine.contract import Row


def header_file(name: str, entry_prefix: str, row: Row) -> dict[str, str]:
    return {f"{name}_pack.h": _render("pack.h.j2", name, entry_prefix, row)}


def registration_files(name: str, entry_prefix: str, row: Row) -> dict[str, str]:
    return header_file(name, entry_prefix, row) | {
        f"{name}_register.c": _render("register.c.j2", name, entry_prefix, row),
        f"{name}_row.txt": _render("row.txt.j2", name, entry_prefix, row),
    }


def row_text(name: str, entry_prefix: str, row: Row) -> str:
    """Defines `<NAME>_ROW`: the row and its comma, or nothing when the model is switched off."""
    return _render("row.c.j2", name, entry_prefix, row)


def _render(template: str, name: str, entry_prefix: str, row: Row) -> str:
    return render("packager.outputs.aim", template, name=name, entry=entry_prefix, row=row)
