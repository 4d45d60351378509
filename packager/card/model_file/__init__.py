"""The one place where the file that the user names as MODEL becomes the bytes of a .tflite.

It may be a .tflite, a C array of one, a Keras file, or a zip that holds one of those.
"""

from pathlib import Path

from helia_aot.limits import MAX_FILE_BYTES
from packager.base.errors import InputError
from packager.base.interaction import Interaction
from packager.card.model_file import c_array, keras_file, zipped

_COMPILED_SUFFIXES = (".a", ".c")
_START_BYTES = 8  # A flatbuffer's identifier follows its first word.


def read_tflite(model: Path) -> bytes:
    try:
        model = unzipped(model)
        if keras_file.is_keras(model):
            return keras_file.converted(model)
        if not _is_tflite(model) and (content := c_array.read_model(model)):
            return content
        with model.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)  # One byte over, so that the compiler refuses it.
    except OSError as error:
        raise InputError(f"{model} cannot be read: {error.strerror}", "Check the path.") from error


def admit(model: Path, allow_user_code: bool, interaction: Interaction) -> None:
    """Converts a Keras file now. `read_tflite` refuses one with code unless this allowed it."""
    if keras_file.is_keras(inner := unzipped(model)):
        keras_file.converted(inner, allow_user_code, interaction)


def unzipped(model: Path) -> Path:
    """The model itself. That of a zip lies in a temporary folder, among its card and labels."""
    is_bundle = model.is_file() and not _is_tflite(model) and zipped.is_bundle(model)
    return zipped.model_in(model) if is_bundle else model


def is_compiled_code(model: Path) -> bool:
    """A Ready Model or a Studio export, and not a .tflite that is written out in C."""
    return model.suffix.lower() in _COMPILED_SUFFIXES and not c_array.is_bare_array(model)


def _is_tflite(model: Path) -> bool:
    """One with metadata is a zip too."""
    with model.open("rb") as file:
        return file.read(_START_BYTES).endswith(c_array.IDENTIFIER)
