"""Converts a .keras or .h5 file, once: TensorFlow is slow to start, so the result is kept."""

import hashlib
import os
import re
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from packager.base import processes
from packager.base.errors import InputError
from packager.base.interaction import SILENT, Interaction
from packager.base.libraries import check_installed
from packager.base.locks import cache_folder
from packager.base.output_folder import replace_file
from packager.card.model_file import keras_worker

SUFFIXES = (".keras", ".h5", ".hdf5")

_HDF5_START = b"\x89HDF"
_NAME_THAT_KERAS_MADE_UP = re.compile(r"(sequential|functional|model)(_\d+)?")
_allowed: dict[str, bytes] = {}  # Files with code, by hash. Consent ends with this process.


def is_keras(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(len(_HDF5_START)) == _HDF5_START:
            return True
    try:
        with zipfile.ZipFile(path) as archive:
            return {"config.json", "metadata.json"} <= set(archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def converted(
    path: Path,
    allow_user_code: bool = False,
    interaction: Interaction = SILENT,
    unrolled: bool = False,
) -> bytes:
    """`unrolled` gives each step of a recurrent layer its own operators, in place of a loop."""
    _check_tensorflow(f"Reading {path.name}")
    content = path.read_bytes()
    flags = [keras_worker.UNROLL] if unrolled else []
    recipe = Path(keras_worker.__file__).read_bytes() + f"{version('keras')} {flags}".encode()
    key = hashlib.sha256(recipe + content).hexdigest()[:32]
    kept = cache_folder() / "keras" / f"{key}.tflite"
    if key in _allowed or kept.is_file():
        return _allowed.get(key) or kept.read_bytes()
    with interaction.step(f"Converting {path.name} with TensorFlow"):
        try:
            result = _run_worker(path, content, *flags)
        except _CarriesCode:
            if not allow_user_code:
                raise
            _allowed[key] = _run_worker(path, content, *flags, keras_worker.ALLOW_CODE)
            return _allowed[key]
    replace_file(kept, result)
    return result


def saved_as_tflite(model: Any) -> Path:
    """For a Keras model in memory. Its path stays the same, so that adding it again updates it."""
    _check_tensorflow("A Keras model")
    name = "model" if _NAME_THAT_KERAS_MADE_UP.fullmatch(model.name) else model.name
    place = hashlib.sha256(os.fsencode(Path.cwd())).hexdigest()[:16]
    path = cache_folder() / "keras" / place / f"{Path(name).name}.tflite"
    try:
        content = keras_worker.convert(model)
    except Exception as error:  # TensorFlow raises many kinds.
        raise _not_converted(name, keras_worker.reason_for(error)) from error
    replace_file(path, content)
    return path


class _CarriesCode(InputError):
    pass


def _check_tensorflow(job: str) -> None:
    instead = 'Or, in a clone of bento-pack: pip install ".[keras]"'
    check_installed("tensorflow", job, "tensorflow", instead)


def _run_worker(path: Path, content: bytes, *flags: str) -> bytes:
    """In a process of its own, since TensorFlow prints much, and may crash."""
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        source = Path(folder, "model.h5" if content.startswith(_HDF5_START) else "model.keras")
        source.write_bytes(content)  # Keras goes by the suffix.
        result = Path(folder, "result")
        command = [sys.executable, "-P", keras_worker.__file__, source.name, result.name, *flags]
        status, output = processes.run(command, cwd=folder)
        answer = result.read_bytes() if result.exists() else output[-300:].encode()
    if status == keras_worker.CARRIES_CODE:
        raise _CarriesCode(
            f"{path.name} carries code, which loading it would run with access to your files: "
            f"{answer.decode()!r:.200}",
            "If you trust the file, add --allow-user-code.",
        )
    if status:
        raise _not_converted(path.name, answer.decode(errors="replace"))
    return answer


def _not_converted(name: str, reason: str) -> InputError:
    return InputError(
        f"TensorFlow could not convert {name}: {reason}",
        "Save the whole model, with model.save(). If it has layers of your own, give the model "
        "object itself to bento-pack's Python API.",
    )
