"""Unpacks a zip into a temporary folder, within limits, and finds the one model in it."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from helia_aot.limits import MAX_FILE_BYTES
from packager.base.errors import InputError
from packager.base.text import MAX_TEXT_FILE_BYTES
from packager.card.model_file import c_array, keras_file

MAX_MEMBERS = 10_000
MAX_UNPACKED_BYTES = 256 << 20

TFLITE_SUFFIXES = (".tflite", ".lite", ".tfl")
_COMPANION_SUFFIXES = (".yaml", ".yml", ".txt", ".csv", ".json", ".labels", ".npz", "")
# The most bytes that a file may have, by its suffix. No other kind of file is unpacked.
_MODEL_LIMITS = {
    **dict.fromkeys((*TFLITE_SUFFIXES, *keras_file.SUFFIXES), MAX_FILE_BYTES),
    **dict.fromkeys(c_array.SOURCE_SUFFIXES, c_array.MAX_SOURCE_BYTES),
}
ZIP_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError),
    RuntimeError,  # A password, or an unknown kind of compression.
)


def is_bundle(path: Path) -> bool:
    """Keras and PyTorch save their own files as zips, and those are not unpacked."""
    if path.suffix.lower() in (".keras", ".pt", ".pth", ".npz", *TFLITE_SUFFIXES):
        return False
    return path.suffix.lower() == ".zip" or (
        zipfile.is_zipfile(path) and not keras_file.is_keras(path)
    )


def model_in(archive: Path) -> Path:
    """Where the zip's model lies, until this process ends."""
    status = archive.stat()
    return _unpacked(archive.absolute(), status.st_mtime_ns, status.st_size)[0]


@cache
def _unpacked(archive: Path, *version: int) -> tuple[Path, TemporaryDirectory]:
    keeper = TemporaryDirectory(prefix="bento-pack-")
    folder = Path(keeper.name, archive.name)  # Messages that give a path then name the zip.
    unpack(archive, folder)
    return only_model(folder, archive.name), keeper


def unpack(archive: Path, folder: Path) -> None:
    """Writes the files that may be a model or its companion, and nothing outside `folder`."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [*_wanted_members(opened, archive)]
            if (size := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
                raise _too_large(f"{archive}", size, MAX_UNPACKED_BYTES)
            for member in members:
                # It drops `..` and drives from the name, makes no links, and stops at `file_size`.
                opened.extract(member, folder)
    except ZIP_DAMAGE as error:
        raise InputError(
            f"{archive} cannot be unzipped: {error!s:.200}",
            "Zip the model and its labels again, with no password.",
        ) from error


def only_model(folder: Path, where: str) -> Path:
    """A .tflite beats a C array, and both beat the Keras file that they were made from."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    for suffixes in TFLITE_SUFFIXES, c_array.SOURCE_SUFFIXES, keras_file.SUFFIXES:
        found = [path for path in files if path.suffix.lower() in suffixes]
        if suffixes is c_array.SOURCE_SUFFIXES:
            found = [*filter(c_array.holds_model, found)]
        if len(found) > 1:
            names = ", ".join(path.relative_to(folder).as_posix() for path in found[:8])
            raise InputError(f"{where} holds {len(found)} models: {names}", "Give one of them.")
        if found:
            return found[0]
    raise InputError(
        f"{where} holds no model", "Put one .tflite file, C array or Keras file in it."
    )


def _wanted_members(opened: zipfile.ZipFile, archive: Path) -> Iterator[zipfile.ZipInfo]:
    members = opened.infolist()
    if len(members) > MAX_MEMBERS:
        raise InputError(
            f"{archive} holds {len(members):,} files, and the limit is {MAX_MEMBERS:,}",
            "Zip only the model and its labels.",
        )
    for member in members:
        member.filename = member.filename.replace("\\", "/")  # As old Windows tools write it.
        path = PurePosixPath(member.filename)
        if not member.is_dir() and is_wanted(path, member.file_size, str(archive)):
            yield member


def is_wanted(path: PurePosixPath, size: int, where: str) -> bool:
    """Whether a file may be a model or its companion. A model that is too large is refused."""
    if any(map(is_hidden, path.parts)):
        return False
    if limit := _MODEL_LIMITS.get(path.suffix.lower()):
        if size > limit:
            raise _too_large(f"{path} in {where}", size, limit)
        return True
    return path.suffix.lower() in _COMPANION_SUFFIXES and size <= MAX_TEXT_FILE_BYTES


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _too_large(what: str, size: int, limit: int) -> InputError:
    return InputError(
        f"{what} comes to {size:,} bytes, and the limit is {limit:,}",
        "No model of that size fits a board. Zip only a smaller one, and its labels.",
    )
