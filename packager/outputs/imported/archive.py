"""Reads the members of an `ar` archive in memory, so that no name in it reaches the disk."""

import re
from dataclasses import dataclass

MAX_MEMBERS = 256

_MAGIC = b"!<arch>\n"
_HEADER = re.compile(rb"(?s)(?P<name>.{16}).{32}(?P<size>(?=\d)[\d ]{10})`\n")
_INDEXES = (b"/", b"/SYM64/", b"__.SYMDEF", b"__.SYMDEF SORTED")


class BadArchive(Exception):
    """Its text finishes the sentence "The file is ..."."""


@dataclass(frozen=True)
class Member:
    name: str  # Safe as part of a file's name. Two members may have the same.
    data: bytes


def read_members(data: bytes) -> list[Member]:
    if data.startswith(b"!<thin>"):
        raise BadArchive("a thin archive, which only points at its objects")
    if not data.startswith(_MAGIC):
        raise BadArchive("not an archive")
    members: list[Member] = []
    long_names = b""
    position = len(_MAGIC)
    for _ in range(MAX_MEMBERS):
        if position >= len(data):
            return members
        header = _HEADER.match(data, position)
        size = int(header["size"].split()[0]) if header else 0
        if not header or header.end() + size > len(data):
            raise BadArchive(f"damaged or cut short at byte {position:,}")
        name, content = header["name"].rstrip(), data[header.end() : header.end() + size]
        position = header.end() + size + size % 2
        if name == b"//":
            long_names = content
            continue
        if re.fullmatch(rb"/\d+", name):  # GNU keeps long names in a table,
            name = long_names[int(name[1:]) :].partition(b"\n")[0]
        elif re.fullmatch(rb"#1/\d+", name):  # and BSD in front of the content.
            name, content = content[: int(name[3:])].rstrip(b"\0"), content[int(name[3:]) :]
        if name not in _INDEXES:
            plain = re.sub(r"[^A-Za-z0-9_.]", "_", name.rstrip(b"/")[-60:].decode("latin-1"))
            members.append(Member(plain, content))
    raise BadArchive(f"over the limit of {MAX_MEMBERS} members")
