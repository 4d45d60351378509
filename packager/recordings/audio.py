"""Sound files, read a block at a time, and the label track that may lie beside one."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from packager.base.errors import InputError
from packager.base.libraries import check_installed
from packager.engine.contract import Sensor
from packager.engine.feed import MIC, MIC_FULL_SCALE
from packager.recordings.recording import BLOCK_VALUES, Recording, Span
from packager.recordings.table import find_table, parse_number, read_lines

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".caf", ".au"),
    *(".m4a", ".aac", ".mp4", ".mov", ".3gp", ".amr", ".wma", ".webm"),  # These must be converted.
)
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 1_000, 768_000
LATEST_SECOND = 1e7
LOUDEST_FLOAT = 8.0  # An editor's float file may overshoot full scale, but not by this much.


def read_audio(path: Path) -> Recording:
    with _open(path) as file:
        rate, channels, frames = file.samplerate, file.channels, file.frames
    if not frames or not LOWEST_RATE_HZ <= rate <= HIGHEST_RATE_HZ:
        raise InputError(
            f"{path.name} holds {frames} samples at {rate} Hz.",
            f"Record it again, at {MIC.rate_hz} Hz.",
        )
    notes = []
    if channels > 1:
        notes.append(f"The {channels} channels of {path.name} were averaged.")
    if rate != MIC.rate_hz:
        _resampler(rate)  # If the library is missing, say so before any work is done.
        notes.append(f"{path.name} was resampled from {rate} Hz to the feed's {MIC.rate_hz} Hz.")
    spans = _read_label_track(path.with_suffix(".txt"))
    frame_count = round(frames * MIC.rate_hz / rate)
    return Recording(path, Sensor.MIC, frame_count, lambda: _blocks(path), spans, tuple(notes))


def audio_frames(path: Path, samples: np.ndarray) -> np.ndarray:
    """[samples] as [samples, 1] within the feed's range."""
    if samples.dtype == np.int16:
        samples = samples / np.float32(MIC_FULL_SCALE)
    peak = np.abs(samples).max(initial=0)
    if not peak <= LOUDEST_FLOAT:
        raise InputError(
            f"{path.name} holds the sample {peak:g}, but sound runs from -1 to 1.",
            f"If these are 16-bit counts, divide them by {MIC_FULL_SCALE}.",
        )
    return np.clip(samples, -MIC.limit, MIC.limit).astype(np.float32)[:, None]


def _blocks(path: Path) -> Iterator[np.ndarray]:
    with _open(path) as file:
        resampler = _resampler(file.samplerate) if file.samplerate != MIC.rate_hz else None
        last = False
        while not last:
            try:
                block = file.read(BLOCK_VALUES, "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                raise _unreadable(path, error) from None
            last = len(block) < BLOCK_VALUES
            mono = block.mean(axis=1)
            if resampler:
                mono = resampler.resample_chunk(mono, last)
            if len(mono):
                yield audio_frames(path, mono)


def _resampler(rate_hz: int) -> Any:
    instead = f"Or save the sound at {MIC.rate_hz} Hz."
    check_installed("soxr", f"Resampling sound from {rate_hz} Hz", "soxr", instead)
    return import_module("soxr").ResampleStream(rate_hz, MIC.rate_hz, num_channels=1)


def _open(path: Path) -> soundfile.SoundFile:
    try:
        return soundfile.SoundFile(path)
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: soundfile.LibsndfileError) -> InputError:
    return InputError(
        f"{path.name} cannot be read as sound: {error.error_string}",
        "Export it as a WAV file, for example from Audacity.",
    )


def _read_label_track(path: Path) -> tuple[Span, ...]:
    """Audacity's format. A text file with no such line is something else, such as a transcript."""
    table = find_table(path, read_lines(path), _looks_like_label) if path.is_file() else None
    if not table:
        return ()
    spans = []
    for row in table.rows():
        if row.cells[0] == "\\":  # Audacity gives a label's frequencies after a backslash.
            continue
        label = " ".join(row.cells[2:])
        if not label or not 0 <= table.number(row, 0) <= table.number(row, 1) <= LATEST_SECOND:
            raise InputError(
                f"{path.name}, line {row.line} is not a label.",
                "Give the start and the end in seconds, then the label: 1.25 1.80 yes",
            )
        start, stop = (round(table.number(row, column) * MIC.rate_hz) for column in (0, 1))
        spans.append(Span(start, max(stop, start + 1), label))
    return tuple(sorted(spans, key=lambda span: span.start))


def _looks_like_label(cells: list[str]) -> bool:
    numbers = sum(parse_number(cell) is not None for cell in cells[:2])
    return numbers == 2 or (numbers == 1 and len(cells) == 3)
