"""The one place where the file that the user names as MODEL becomes the bytes of a .tflite."""

from pathlib import Path

from helia_aot.limits import MAX_FILE_BYTES
from packager.base.errors import InputError


def read_tflite(model: Path) -> bytes:
    try:
        with model.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)  # One byte over, so that the compiler refuses it.
    except OSError as error:
        raise InputError(f"{model} cannot be read: {error.strerror}", "Check the path.") from error
