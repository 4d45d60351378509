"""Writes what `-o` names, and never deletes or overwrites a file that we did not write."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from packager.base.errors import InputError

MANIFEST = ".bento-pack.json"
MANIFEST_VERSION = 1


def write_folder(folder: Path, files: Mapping[str, bytes | str]) -> None:
    """Makes `files` the generated content of `folder`: those of an earlier run are removed."""
    if file := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise InputError(f"{file} is a file", "Give -o a folder.")
    wanted = {
        name: data.encode() if isinstance(data, str) else data for name, data in files.items()
    }
    digests = {name: [digest(data)] for name, data in wanted.items()}
    earlier = _read_manifest(folder)
    ours = {name: earlier.get(name, []) + digests.get(name, []) for name in earlier | digests}
    if foreign := [name for name in ours if _is_foreign(folder / name, ours[name])]:
        raise InputError(
            f"{folder} holds files that bento-pack did not write, or that were changed since: "
            + ", ".join(sorted(foreign)),
            "Move them away, or give -o another folder.",
        )
    folder.mkdir(parents=True, exist_ok=True)
    _write_manifest(folder, ours)  # If we are killed midway, both versions are known to be ours.
    for name in ours:
        path = folder / name
        if name not in wanted:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_bytes() != wanted[name]:  # Spares the user's make.
            replace_file(path, wanted[name])
    _write_manifest(folder, digests)


def write_file(path: Path, data: bytes, is_ours: Callable[[bytes], bool]) -> None:
    """For a lone file, such as a report. `is_ours` recognises an earlier one by its content."""
    if path.is_symlink() or (path.exists() and not (path.is_file() and is_ours(path.read_bytes()))):
        raise InputError(
            f"{path} exists, and bento-pack did not write it", "Move it away, or give another name."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, data)


def replace_file(path: Path, data: bytes) -> None:
    """A reader sees the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest(data: bytes) -> str:
    # Git on Windows changes line ends, and the file is still ours.
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def _is_foreign(path: Path, digests: list[str]) -> bool:
    if path.is_symlink():
        return True
    return path.exists() and not (path.is_file() and digest(path.read_bytes()) in digests)


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    path = folder / MANIFEST
    if not path.exists():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        files = {name: [*digests] for name, digests in manifest["files"].items()}
        if manifest["version"] == MANIFEST_VERSION and all(Path(n).name == n for n in files):
            return files
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(
        f"{path} is damaged, or comes from a newer bento-pack", "Give -o another folder."
    )


def _write_manifest(folder: Path, files: Mapping[str, list[str]]) -> None:
    manifest = {"version": MANIFEST_VERSION, "files": files}
    replace_file(folder / MANIFEST, json.dumps(manifest, indent=1, sort_keys=True).encode() + b"\n")
