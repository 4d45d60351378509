"""Several recordings as one: a list of files, or a folder with a subfolder for each label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from helia_aot.arithmetic import align_up
from packager.base.errors import InputError
from packager.card.model_file.zipped import is_hidden
from packager.engine.contract import Sensor
from packager.recordings.arrays import ARRAY_SUFFIXES
from packager.recordings.audio import AUDIO_SUFFIXES
from packager.recordings.recording import Recording, Span

Data = Path | Sequence[Path]  # What `--data` names: files, and folders of them.

_TABLE_SUFFIXES = (".csv", ".tsv")
_TEXT_SUFFIXES = (".txt", ".log")  # Beside other recordings, these are notes or label tracks.


@dataclass(frozen=True)
class Take:
    """One file of the data."""

    path: Path
    label: str | None = None  # The name of its subfolder.


def paths_of(data: Data) -> list[Path]:
    return [data] if isinstance(data, Path) else [*data]


def find_takes(data: Data, sensor: Sensor | None = None) -> list[Take]:
    """A file that is named twice counts once."""
    takes: dict[Path, Take] = {}
    for path in paths_of(data):
        if not path.exists():
            raise InputError(f"There is no file {path}.", "Check the path.")
        for take in _takes_in(path, sensor) if path.is_dir() else [Take(path)]:
            takes.setdefault(take.path.resolve(), take)
    return [*takes.values()]


def joined(
    data: Data, takes: Sequence[Take], recordings: Sequence[Recording], window: int, period: int
) -> Recording:
    """Plays the takes in turn, for a model that gives a verdict on `window` frames each `period`.

    Each take starts where a window does. A sound clip is padded to a window, as in training, and a
    window of silence follows it. Other sensors have no silence, and hold their last frame.
    """
    if paths_of(data) == [takes[0].path]:
        return recordings[0]
    sensor, labels = recordings[0].sensor, {take.label.casefold() for take in takes if take.label}
    extents, spans, start = [], [], 0
    for take, recording in zip(takes, recordings, strict=True):
        if recording.sensor is not sensor:
            raise InputError(
                f"{takes[0].path} is {sensor} data, and {take.path} is {recording.sensor} data.",
                "Give recordings of one sensor.",
            )
        spans += [
            replace(span, start=start + span.start, stop=start + span.stop)
            for span in _labelled_spans(take, recording, labels)
        ]
        silence = window if sensor is Sensor.MIC else 0
        extents.append(range(start, start + max(recording.frame_count, silence)))
        start = align_up(extents[-1].stop + silence, period)
    ends = [*(extent.start for extent in extents[1:]), start]

    def blocks() -> Iterator[np.ndarray]:
        for recording, extent, end in zip(recordings, extents, ends, strict=True):
            yield from _padded(recording, end - extent.start)

    notes = _notes(takes, recordings, window)
    return Recording(paths_of(data)[0], sensor, start, blocks, (*spans,), notes, (*extents,))


def _takes_in(folder: Path, sensor: Sensor | None) -> list[Take]:
    inside = (path.relative_to(folder) for path in sorted(folder.glob("*/**/*")))
    files = [
        path
        for path in (*(Path(path.name) for path in sorted(folder.iterdir())), *inside)
        if not any(map(is_hidden, path.parts)) and (folder / path).is_file()
    ]
    sound, tables = [AUDIO_SUFFIXES], [_TABLE_SUFFIXES, _TEXT_SUFFIXES]
    kinds = sound if sensor is Sensor.MIC else tables if sensor else sound + tables
    for suffixes in *kinds, ARRAY_SUFFIXES:
        if found := [path for path in files if path.suffix.lower() in suffixes]:
            labels = (normalize("NFC", p.parts[0]) if len(p.parts) > 1 else None for p in found)
            return [Take(folder / path, label) for path, label in zip(found, labels, strict=True)]
    raise InputError(
        f"The folder {folder} holds no {f'{sensor} ' if sensor else ''}recording.",
        "Give it a subfolder for each label, with WAV or CSV files inside.",
    )


def _labelled_spans(take: Take, recording: Recording, folders: set[str]) -> Sequence[Span]:
    """A file's own labels are finer than its folder's, so they stand unless they contradict it."""
    if not take.label:
        return recording.spans
    own = {span.label.casefold() for span in recording.spans}
    if len(own) == 1 and own <= folders - {take.label.casefold()}:
        raise InputError(
            f"{take.path} is labelled {recording.spans[0].label!r} inside, but lies in the folder "
            f"{take.label!r}.",
            "Move it, or correct its labels.",
        )
    return recording.spans or [Span(0, recording.frame_count, take.label)]


def _padded(recording: Recording, length: int) -> Iterator[np.ndarray]:
    block = np.zeros((1, 1), np.float32)
    for block in recording.blocks():
        yield block[:length]
        length -= len(block[:length])
    if length:
        yield np.repeat(block[-1:] * (recording.sensor is not Sensor.MIC), length, axis=0)


def _notes(takes: Sequence[Take], recordings: Sequence[Recording], window: int) -> tuple[str, ...]:
    """What is said of several files is said once."""
    names = defaultdict(list)
    for recording in recordings:
        name = recording.path.name
        notes = [note.replace(name, "\0") for note in recording.notes]
        if recording.frame_count < window and recording.sensor is not Sensor.MIC:
            notes.append("\0 is shorter than a window, and so is not scored.")
        for note in notes:
            names[note].append(name)
    own = sum(bool(take.label and it.spans) for take, it in zip(takes, recordings, strict=True))
    return (
        f"The data is {len(takes)} file{'s' * (len(takes) > 1)}."
        + f" {own} hold labels of their own, which stand in place of the folder's." * bool(own),
        *(
            note.replace("\0", first + f" (like {len(others)} more)" * bool(others))
            for note, (first, *others) in names.items()
        ),
    )
