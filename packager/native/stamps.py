"""Marks each object of a pack, so that the linked image shows which version it holds.

A stamp is a local absolute symbol. It takes no memory, and `--gc-sections` leaves it.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping

STAMP = re.compile(r"bento_stamp_([a-z0-9_]+)_[0-9a-f]{16}")  # The group is the pack's name.


def stamp_of(name: str, contents: Iterable[bytes]) -> str:
    return f"bento_stamp_{name}_{hashlib.sha256(b''.join(contents)).hexdigest()[:16]}"


def stamped(name: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Stamps the sources. An archive is stamped when it is imported."""
    directive = f".set {stamp_of(name, files.values())}, 0"
    why = "\n/* Tells this version from any other in the linked image. */\n"
    endings = {".c": f'{why}__asm__("{directive}");\n', ".S": f"{why}{directive}\n"}
    return {path: data + endings.get(path[-2:], "").encode() for path, data in files.items()}


def stamps_in(contents: Iterable[bytes]) -> tuple[str, ...]:
    found = {stamp[0] for data in contents for stamp in STAMP.finditer(data.decode("latin-1"))}
    return tuple(sorted(found))
