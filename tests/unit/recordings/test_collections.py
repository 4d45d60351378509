import numpy as np
import pytest
import soundfile

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.recordings import Span, read_recording
from packager.recordings.collection import find_takes, joined


def read(data, sensor=None, window=100, period=30):
    takes = find_takes(data, sensor)
    return joined(data, takes, [read_recording(take.path) for take in takes], window, period)


def log(path, rows, label=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    head, cell = ("label,", f"{label},") if label else ("", "")
    path.write_text(f"{head}ax,ay,az\n" + f"{cell}0,0,1\n" * rows)
    return path


def test_subfolders_give_labels_and_each_take_starts_a_window(tmp_path):
    log(tmp_path / "idle/a.CSV", 100), log(tmp_path / "ล้ม/ann/b.csv", 130)
    log(tmp_path / "idle/._a.csv", 1), log(tmp_path / "__MACOSX/idle/a.csv", 1)
    (tmp_path / "idle/notes.txt").write_text("On the desk.")
    recording = read(tmp_path)
    assert recording.takes == (range(100), range(120, 250))
    assert recording.spans == (Span(0, 100, "idle"), Span(120, 250, "ล้ม"))
    assert len(np.concatenate([*recording.blocks()])) == recording.frame_count
    assert sum("a.CSV (like 1 more) was read as g" in note for note in recording.notes) == 1


def test_a_clip_is_padded_to_a_window_and_followed_by_silence(tmp_path):
    for label in "no", "yes":
        (tmp_path / label).mkdir()
        soundfile.write(tmp_path / label / "1.wav", np.full(60, 0.5), 16_000)
    log(tmp_path / "testing_list.csv", 1)
    recording = read(tmp_path, Sensor.MIC)
    assert recording.takes == (range(100), range(210, 310))
    sound = np.concatenate([*recording.blocks()]).ravel()
    assert np.flatnonzero(sound).tolist() == [*range(60), *range(210, 270)]


def test_several_files_keep_their_own_labels_and_count_once(tmp_path):
    first, second = log(tmp_path / "a.csv", 120, "idle"), log(tmp_path / "b.csv", 50, "wave")
    recording = read([first, second, first])
    assert recording.spans == (Span(0, 120, "idle"), Span(120, 170, "wave"))
    assert "b.csv is shorter than a window, and so is not scored." in recording.notes


def test_a_file_that_contradicts_its_folder_is_refused(tmp_path):
    log(tmp_path / "idle/a.csv", 100, "Wave"), log(tmp_path / "wave/b.csv", 100)
    with pytest.raises(InputError, match="labelled 'Wave' inside, but lies in the folder 'idle'"):
        read(tmp_path)


def test_a_folder_with_nothing_of_the_sensor_is_refused(tmp_path):
    log(tmp_path / "idle/a.csv", 100)
    with pytest.raises(InputError, match="holds no mic recording"):
        read(tmp_path, Sensor.MIC)
