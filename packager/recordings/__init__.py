"""Recordings as people save them, read into the frames that the engine would feed."""

from pathlib import Path

from packager.base.errors import InputError
from packager.base.text import NotText
from packager.engine.contract import Sensor
from packager.engine.feed import IMU, IMU_AXES, RADAR
from packager.recordings.arrays import ARRAY_SUFFIXES, read_labelled_array
from packager.recordings.audio import AUDIO_SUFFIXES, audio_frames, read_audio
from packager.recordings.collection import Data
from packager.recordings.imu import ImuLog, read_imu_table
from packager.recordings.radar import read_radar_table
from packager.recordings.recording import Recording, Span, recording_in_memory
from packager.recordings.table import read_lines

__all__ = ["Data", "ImuLog", "Recording", "Span", "as_evident", "read_as_saved", "read_recording"]

SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")


def read_recording(path: Path, sensor: Sensor | None = None) -> Recording:
    """Reads a table, a sound file or an array. An IMU log's own evidence gives its units."""
    return as_evident(read_as_saved(path, sensor))


def as_evident(saved: Recording | ImuLog) -> Recording:
    return saved.recording(saved.evident_convention()) if isinstance(saved, ImuLog) else saved


def read_as_saved(path: Path, sensor: Sensor | None = None) -> Recording | ImuLog:
    """Leaves an IMU log unconverted, for a caller that knows what its numbers mean."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.", "Give a CSV, WAV or .npy recording.")
    suffix = path.suffix.lower()
    if suffix in SPREADSHEET_SUFFIXES:
        raise InputError(f"{path.name} is a spreadsheet.", 'Save it as "CSV UTF-8".')
    saved: Recording | ImuLog
    if suffix in AUDIO_SUFFIXES:
        saved = read_audio(path)
    elif suffix in ARRAY_SUFFIXES:
        saved = _read_array(path)
    else:
        saved = _read_table(path, sensor)
    if sensor and sensor is not (Sensor.IMU if isinstance(saved, ImuLog) else saved.sensor):
        raise _wrong_sensor(path, sensor)
    return saved


def _read_table(path: Path, sensor: Sensor | None) -> Recording | ImuLog:
    try:
        lines = read_lines(path)
    except NotText:
        if sensor is Sensor.MIC:
            return read_audio(path)
        raise InputError(
            f"{path.name} is neither a text table nor a known kind of sound file.",
            "Give sound as a WAV file, and other readings as a CSV or .npy file.",
        ) from None
    radar = read_radar_table(path, lines)
    if not radar and sensor and sensor is not Sensor.IMU:
        raise _wrong_sensor(path, sensor)
    return radar or read_imu_table(path, lines)


def _read_array(path: Path) -> Recording | ImuLog:
    """The width of its rows tells the sensor."""
    values, labels = read_labelled_array(path)
    names = [str(label) for label in labels] if labels is not None and labels.ndim == 1 else []
    if labels is not None and len(names) != len(values):
        raise InputError(
            f"{path.name} has labels of shape {list(labels.shape)} for {len(values)} frames.",
            "Give one label for each frame, or none.",
        )
    if values.shape[1:] in ((), (1,)):
        return recording_in_memory(path, Sensor.MIC, audio_frames(path, values.ravel()), names)
    if values.shape[1:] == (IMU.width,):
        return ImuLog(path, dict(zip(IMU_AXES, values.T.astype(float), strict=True)), labels=names)
    if values.shape[1:] == (RADAR.width,):
        return recording_in_memory(path, Sensor.RADAR, values, names)
    raise InputError(
        f"{path.name} has the shape {list(values.shape)}, which is no recording's.",
        "Save [frames, 6] for the IMU, [samples] for the microphone or [chirps, 128] for radar.",
    )


def _wrong_sensor(path: Path, sensor: Sensor) -> InputError:
    wanted = {
        Sensor.IMU: "a CSV file with the columns ax, ay, az, gx, gy and gz",
        Sensor.MIC: "a WAV file",
        Sensor.RADAR: "a CSV file with a chirp of 128 samples on each row",
    }
    return InputError(
        f"{path.name} is not a recording of the model's sensor, {sensor}.",
        f"Give {wanted[sensor]}.",
    )
