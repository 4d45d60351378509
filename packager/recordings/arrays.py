"""NumPy files, without ever unpickling one."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from packager.base.errors import InputError
from packager.card.model_file.zipped import ZIP_DAMAGE
from packager.recordings.recording import BLOCK_VALUES
from packager.recordings.table import LARGEST_VALUE

ARRAY_SUFFIXES = (".npy", ".npz")
DATA_KEYS = ("x", "inputs", "windows", "features", "data")
LABEL_KEYS = ("y", "label", "labels")
NUMPY_DAMAGE = (*ZIP_DAMAGE, MemoryError, SyntaxError, TokenError, TypeError)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """By lower-case name. The one array of an .npy file is called `x`, and stays on disk."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return {key.lower(): np.asarray(loaded[key]) for key in loaded.files}
    except NUMPY_DAMAGE:
        raise InputError(
            f"{path.name} is unreadable, or holds Python objects and not numbers.",
            "Save it again with numpy.save(path, numpy.asarray(values, numpy.float32)).",
        ) from None


def read_labelled_array(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """The file's data and, if an .npz has them, its labels."""
    arrays = read_arrays(path)
    labels = next((arrays.pop(key) for key in LABEL_KEYS if key in arrays), None)
    keys = [key for key in DATA_KEYS if key in arrays] or list(arrays)
    if len(keys) != 1:
        raise InputError(
            f"{path.name} holds {', '.join(keys) or 'no data'}, and one array is needed.",
            "Save it with numpy.savez(path, x=inputs, y=labels).",
        )
    return checked_numbers(path, arrays[keys[0]]), labels


def checked_numbers(path: Path, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "biuf" or values.ndim == 0 or values.size == 0:
        raise InputError(
            f"{path.name} holds {values.dtype} of shape {list(values.shape)}.",
            "An array of real numbers is needed.",
        )
    flat = values.ravel(order="K")
    for start in range(0, flat.size, BLOCK_VALUES):
        if not np.abs(flat[start : start + BLOCK_VALUES].astype(float)).max() <= LARGEST_VALUE:
            raise InputError(f"{path.name} holds NaN or infinity.", "Remove those values.")
    return values
