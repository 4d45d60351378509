"""Copies what may be read of a submission to a private folder, and reads its card there."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from packager.base.errors import InputError
from packager.card.draft import Draft, Question
from packager.card.files import card_path, norm_files_of
from packager.card.model_file import zipped
from packager.card.schema import Card

TEACHER = "the teacher's options"


class SubmissionDraft(Draft):
    """The teacher's options answer only what the submission leaves open."""

    def __init__(self, model: Path, folder: Path, answers: Card) -> None:
        super().__init__(model, Card(name="marked", title="Marked"))
        self._folder, self._answers = folder.resolve(), answers
        if self.card.custom:
            raise InputError(f"{self.path.name} names C of its own, and no submission may run code")

    def require(self, question: Question) -> None:
        if (answer := getattr(self._answers, question.key)) is not None:
            self.infer(question.key, answer, TEACHER)
        super().require(question)

    def locate(self, key: str, file: str) -> Path:
        """A file elsewhere gets the same refusal whether or not it exists."""
        try:
            if (path := super().locate(key, file)).resolve().is_relative_to(self._folder):
                return path
        except InputError:
            pass
        raise InputError(f"`{key}` names {file!r:.100}, which is not in the submission")


def find_submissions(folder: Path) -> list[Path]:
    """Subfolders and zips, and any model that was handed in bare."""
    suffixes = (".zip", *zipped.TFLITE_SUFFIXES)
    return [
        path
        for path in sorted(folder.iterdir(), key=lambda path: path.name.casefold())
        if not zipped.is_hidden(path.name) and (path.is_dir() or path.suffix.lower() in suffixes)
    ]


def copy_submission(source: Path, folder: Path) -> tuple[Path, str]:
    """Gives the model's place in `folder`, and a note if there was a choice."""
    folder.mkdir()
    if source.is_symlink():
        raise InputError("it is a link, which may lead to anyone's work")
    if source.is_dir():
        _copy(_files_in(source), source, folder)
    elif source.suffix.lower() == ".zip":
        zipped.unpack(source, folder)
    else:
        named_alike = (p for p in source.parent.iterdir() if p.name.startswith(f"{source.stem}."))
        _copy((p for p in named_alike if p.suffix.lower() != ".zip"), source.parent, folder)
    models = [p for p in sorted(folder.rglob("*")) if p.suffix.lower() in zipped.TFLITE_SUFFIXES]
    described = [model for model in models if card_path(model).exists() or norm_files_of(model)]
    if len(models) > len(described) == 1:
        return described[0], f"Of its {len(models)} models, only {described[0].name} is described."
    return zipped.only_model(folder, "it"), ""


def _files_in(source: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(source):  # It enters no linked folder.
        folders[:] = [name for name in folders if not zipped.is_hidden(name)]
        yield from (Path(parent, name) for name in names)


def _copy(files: Iterator[Path], source: Path, folder: Path) -> None:
    """Within the limits of a zip. A course's site may wrap each student's zip in a folder."""
    total, archives = 0, []
    for file in files:
        name = PurePosixPath(file.relative_to(source).as_posix())
        is_archive = name.suffix.lower() == ".zip" and not zipped.is_hidden(name.name)
        if not (is_archive or zipped.is_wanted(name, file.lstat().st_size, "the submission")):
            continue
        if file.is_symlink():
            raise InputError(f"{name} is a link, and no submission may read outside its folder")
        if not file.is_file():  # A pipe or a device would never end.
            continue
        if is_archive:
            archives.append(file)
            continue
        total += file.stat().st_size
        if total > zipped.MAX_UNPACKED_BYTES:
            raise InputError(f"its files are over the limit of {zipped.MAX_UNPACKED_BYTES:,} bytes")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    has_model = any(path.suffix.lower() in zipped.TFLITE_SUFFIXES for path in folder.rglob("*"))
    if len(archives) == 1 and not has_model:
        zipped.unpack(archives[0], folder / archives[0].stem)
