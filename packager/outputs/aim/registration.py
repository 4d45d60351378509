"""The C that puts a row in the registry: by a call at run time, or pasted into the engine."""

from packager.base.rendering import render
from packager.engine.contract import Row


def registration_files(name: str, entry_prefix: str, row: Row) -> dict[str, str]:
    files = "pack.h", "register.c", "row.txt"
    return {f"{name}_{file}": row_text(file, name, entry_prefix, row) for file in files}


def row_text(template: str, name: str, entry_prefix: str, row: Row) -> str:
    """That of "row.c" defines `<NAME>_ROW`: the row and its comma, unless the model is off."""
    return render(__package__, f"{template}.j2", name=name, entry=entry_prefix, row=row)
