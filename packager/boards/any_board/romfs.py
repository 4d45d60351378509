"""The board's ROMFS partition. A module that lies there keeps its weights in flash."""

from collections.abc import Mapping
from dataclasses import dataclass

from packager.base.errors import PackError
from packager.boards.any_board.session import CHUNK_BYTES, Session
from packager.boards.repl import ScriptError
from packager.outputs.micropython import seal
from packager.outputs.micropython.image import ALIGNMENT
from packager.outputs.micropython.mpy_file import encode_uint

FOLDER = "/rom"

_MAGIC = b"\xd2\xcd\x31"
_PADDING, _DATA, _FILE = b"\x01", b"\x02", b"\x05"  # Kinds of record.
_SIZE_BYTES = 5  # Sizes are padded to this, so that no offset depends on a later size.
_MOST_OVERHEAD = 100  # For each file: its records' heads, its name and its padding.
_ERASE_SECONDS = 120.0


def rom_image(modules: Mapping[str, bytes]) -> bytes:
    """ROMFS itself aligns nothing, so each module gets padding that aligns its weights."""
    body = b""
    for name, data in modules.items():
        file = _record(
            _FILE, encode_uint(len(name.encode())) + name.encode() + _record(_DATA, data)
        )
        before = _record(_MAGIC, body) + _record(_PADDING, b"")
        weights_at = len(before) + len(file) - len(data) + seal.facts_of(data).get("weights_at", 0)
        body += _record(_PADDING, bytes(-weights_at % ALIGNMENT)) + file
    return _record(_MAGIC, body)


def _record(kind: bytes, payload: bytes) -> bytes:
    return kind + encode_uint(len(payload)).rjust(_SIZE_BYTES, b"\x80") + payload


@dataclass(frozen=True)
class Romfs:
    session: Session
    size: int
    names: list[str]

    def obstacle(self, name: str, data: bytes = b"") -> str | None:
        """Why `name` cannot become `data`. Any change erases the partition, and writes it again."""
        others = [f"{FOLDER}/{other}" for other in self.names if other != name]
        if foreign := [path for path in others if not self.session.call("sealed_digest", path)]:
            return f"its ROMFS holds {foreign[0]}, which bento-pack did not write"
        sizes = [len(data), *map(self.session.size, others)]
        needed = sum(size + _MOST_OVERHEAD for size in sizes) + CHUNK_BYTES
        if needed > self.size:
            return f"its ROMFS has {self.size:,} bytes, and {needed:,} are needed"
        return None

    def store(self, name: str, data: bytes | None) -> None:
        """None removes the file. The other models are read, and written back."""
        session = self.session
        modules = {n: session.read(f"{FOLDER}/{n}") for n in self.names if n != name}
        modules |= {name: data} if data else {}
        image = rom_image(modules)
        image += bytes(-len(image) % CHUNK_BYTES)  # Flash is written in whole pages.
        try:
            session.repl.call(f"rom_erase({len(image)})", _ERASE_SECONDS)
            # Until the first chunk is there, the partition is blank, and never half a file system.
            first = session.chunks(image[:CHUNK_BYTES])
            for start, chunks in (CHUNK_BYTES, session.chunks(image[CHUNK_BYTES:])), (0, first):
                for at, chunk in chunks:
                    session.repl.call(f"rom_write({start + at},{chunk})")
            session.call("rom_complete")
        except ScriptError as error:
            raise PackError(
                f"{session.name} could not write its ROMFS: {error.kind}: {error.message}.",
                "Add the model with --no-romfs, and add again any model that `list` now lacks.",
            ) from None
        session.restart()  # MicroPython may hold pointers into what was there.
        find_romfs(session)
        for stored, content in modules.items():
            session.verify(f"{FOLDER}/{stored}", content)


def find_romfs(session: Session) -> Romfs | None:
    try:
        session.load("rom_writer.py")
        size = session.call("rom_size")
    except ScriptError:  # The firmware has no vfs.rom_ioctl.
        return None
    return Romfs(session, size, session.call("rom_files")) if size else None
