"""A conversation with a board that is no kit: its files, its heap and its resets."""

import base64
import stat
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

from packager.base.errors import InputError, PackError
from packager.base.interaction import Interaction
from packager.boards.any_board.identity import Identity, identify
from packager.boards.kit import Kit
from packager.boards.repl import Repl, ScriptError
from packager.outputs.micropython import seal

CHUNK_BYTES = 1024  # On its way in, a chunk is in the board's heap about six times over.
RUN_SECONDS = 120.0  # A large model on a slow core, with its known-answer tests.

_TEMPORARY = "_bento_pack_"  # edge_ai.models() leaves out names that start with an underscore.
_WINDOW_BITS = 10  # Deflate looks back over one chunk.


@dataclass(frozen=True)
class Session:
    name: str
    repl: Repl
    identity: Identity
    interaction: Interaction

    def call(self, function: str, *arguments: object) -> Any:
        return self.repl.call(f"{function}({','.join(map(ascii, arguments))})")

    def load(self, script: str) -> None:
        """Makes the functions of a file in mp_modules/any_board callable."""
        source = files("mp_modules").joinpath("any_board", script).read_text()
        self.repl.call(f"exec({source!a},globals())")

    def restart(self) -> None:
        """Frees whatever an interrupted script held. main.py does not start again."""
        if not self.identity.is_desktop:
            self.repl.soft_reset()
        self.prepare()

    def prepare(self) -> None:
        try:
            self.load("installer.py")
        except ScriptError as error:
            raise PackError(
                f"{self.name} cannot run the installer: {error.kind}: {error.message}.",
                "It needs hashlib and about 10 KB of heap. Make the file with `bento-pack mpy`, "
                "and copy it with mpremote.",
            ) from None
        self.call("forget", "edge_ai")

    def our_copies(self, module: str, advice: str) -> dict[str, str]:
        """The hash of each file that `import module` might find, by its path. All must be ours."""
        digests = {path: self.call("sealed_digest", path) for path in self.importable(module)}
        if foreign := [path for path, digest in digests.items() if not digest]:
            raise InputError(
                f"{self.name} has {foreign[0]}, which bento-pack did not write, "
                "or which was changed since. It is left as it is.",
                advice,
            )
        return digests

    def importable(self, module: str) -> list[str]:
        return self.call("importable", module)

    def heap(self, blocks: Sequence[int]) -> tuple[int, bool]:
        """The free bytes, and whether the blocks fit."""
        return self.call("heap", [*blocks])

    def size(self, path: str) -> int:
        return self.call("os.stat", path)[stat.ST_SIZE]

    def read(self, path: str, start: int = 0) -> bytes:
        """A negative `start` counts from the end."""
        offsets = range(self.size(path))[start::CHUNK_BYTES]
        return b"".join(
            base64.b64decode(self.call("read", path, at, CHUNK_BYTES)) for at in offsets
        )

    def facts(self, path: str) -> dict[str, Any]:
        return seal.facts_of(self.read(path, -seal.tail_size(self.read(path, -seal.SEAL_BYTES))))

    def chunks(self, data: bytes) -> Iterator[tuple[int, str]]:
        """Each chunk's offset, and an expression that gives its bytes on the board."""
        can_inflate = self.call("is_built_in", "deflate")
        for at in range(0, len(data), CHUNK_BYTES):
            self.interaction.progress(f"{at:,} of {len(data):,} bytes")
            chunk = data[at : at + CHUNK_BYTES]
            if can_inflate:
                packed = zlib.compress(chunk, wbits=-_WINDOW_BITS)
                yield at, f"inflate({_expression(packed)},{_WINDOW_BITS})"
            else:
                yield at, _expression(chunk)

    def verify(self, path: str, data: bytes) -> None:
        if self.call("sealed_digest", path) != seal.digest_of(data):
            raise PackError(
                f"The copy on {self.name} has the wrong hash.",
                "Try again. If it happens again, the board's flash or file system is damaged.",
            )

    def import_module(self, module: str, shown: str) -> None:
        """A model's import runs its known-answer test."""
        try:
            self.repl.call(f"__import__({module!a}) and None", RUN_SECONDS)
        except ScriptError as error:
            free, _ = self.heap([])
            raise PackError(
                f"{shown} does not import on {self.name}: {error.kind}: {error.message}.",
                f"The heap has {free:,} bytes free, perhaps in pieces. Import less in boot.py, or "
                "use a smaller model."
                if error.kind == "MemoryError"
                else "Add it again with `bento-pack add-model`. If that fails too, report it with "
                "the model and the board's name.",
            ) from None

    @contextmanager
    def replacing(self, path: str, data: bytes) -> Iterator[None]:
        """Copies a module under a temporary name, checks its hash, and imports it.

        If the block succeeds too, the copy becomes `path`, and what was imported takes its name.
        """
        file = PurePosixPath(path)
        temporary = file.with_stem(_TEMPORARY + file.stem)
        try:
            self._write(str(temporary), data)
            self.verify(str(temporary), data)
            self.call("forget", temporary.stem)
            self.import_module(temporary.stem, file.name)
            yield
            self.call("os.rename", str(temporary), path)
            self.call("rename_module", temporary.stem, file.stem)
        except (PackError, KeyboardInterrupt):
            with suppress(PackError):
                self.call("os.remove", str(temporary))
            raise

    def _write(self, path: str, data: bytes) -> None:
        try:
            self.repl.call(f"globals().update(file=open({path!a},'wb'))")
            try:
                for _, chunk in self.chunks(data):
                    self.repl.call(f"file.write({chunk})")
            finally:
                self.call("file.close")
        except ScriptError as error:
            raise PackError(
                f"{self.name} could not store {len(data):,} bytes: {error.kind}: {error.message}.",
                "Its file system is full (error 28), read-only or missing. Delete some files, "
                "such as old models with `bento-pack remove`.",
            ) from None


def _expression(data: bytes) -> str:
    return f"binascii.a2b_base64({base64.b64encode(data)!r})"


@contextmanager
def open_session(port: str, interaction: Interaction) -> Iterator[Session | None]:
    """None if the board on `port` is a kit."""
    board = Kit(port)
    with board.connect(interaction) as repl:
        identity = identify(repl)
        yield None if identity.is_kit else Session(board.name, repl, identity, interaction)
