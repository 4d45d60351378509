import tracemalloc
import wave

import numpy as np
import pytest
import soundfile

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.recordings import Span, read_recording


def tone(rate, seconds=1):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate)


def samples(recording):
    return np.concatenate([*recording.blocks()])[:, 0]


@pytest.fixture
def clip(tmp_path):
    soundfile.write(tmp_path / "clip.WAV", tone(16_000), 16_000)
    return tmp_path / "clip.WAV"


def test_sixteen_bits_are_scaled_as_the_feed_is(clip):
    with wave.open(str(clip), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(np.array([-32768, 16384, 1], "<i2").tobytes())
    assert samples(read_recording(clip)).tolist() == [-1, 0.5, 1 / 32768]


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_every_depth_gives_the_same_sound(clip, subtype):
    soundfile.write(clip, np.outer(tone(16_000), [1.5, 0.5]), 16_000, subtype)
    step = 2**-7 if subtype == "PCM_U8" else 2**-15
    np.testing.assert_allclose(samples(read_recording(clip)), tone(16_000), atol=step)


@pytest.mark.parametrize("rate", [8_000, 44_100, 48_000])
def test_another_rate_is_resampled_without_seams(clip, rate):
    soundfile.write(clip, tone(rate, 3), rate, "FLOAT")
    recording = read_recording(clip)
    assert recording.frame_count == len(samples(recording)) == 48_000
    np.testing.assert_allclose(samples(recording)[500:-500], tone(16_000, 3)[500:-500], atol=1e-4)
    assert f"from {rate} Hz" in recording.notes[0]


def test_a_long_recording_is_never_held_whole(clip):
    soundfile.write(clip, np.zeros(16_000 * 600, np.int16), 16_000)
    tracemalloc.start()
    count = sum(map(len, read_recording(clip).blocks()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 16_000 * 600
    assert peak < 4_000_000


def test_a_label_track_gives_spans(clip):
    track = "\ufeffTake 2\r\n0,5\t0,75\tเปิด ไฟ\r\n\\\t100\t200\r\n\r\n0.1\t0.2\tno\r\n"
    clip.with_suffix(".txt").write_bytes(track.encode())
    assert read_recording(clip).spans == (Span(1600, 3200, "no"), Span(8000, 12_000, "เปิด ไฟ"))


def test_a_label_track_may_have_been_through_a_spreadsheet(clip):
    clip.with_suffix(".txt").write_text('start;end;label\n"0,5";"0,75";"yes"\n')
    assert read_recording(clip).spans == (Span(8000, 12_000, "yes"),)


def test_a_transcript_is_not_a_label_track(clip):
    clip.with_suffix(".txt").write_text("turn the light on\n")
    assert read_recording(clip).spans == ()


def test_a_broken_label_is_named(clip):
    clip.with_suffix(".txt").write_text("0.1\t0.2\tno\n0.9\t0.3\tyes\n")
    with pytest.raises(InputError, match="line 2"):
        read_recording(clip)


@pytest.mark.parametrize(
    ("values", "message"), [([], "0 samples"), ([np.nan], "nan"), ([12_000.0], "32768")]
)
def test_what_is_no_sound_is_refused(clip, values, message):
    soundfile.write(clip, np.array(values), 16_000, "FLOAT")
    with pytest.raises(InputError, match=message):
        samples(read_recording(clip))


@pytest.mark.parametrize("name", ["clip.wav", "clip.npy", "clip.npz", "clip.xlsx"])
def test_a_damaged_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\3\4 RIFF and nothing more")
    with pytest.raises(InputError, match=name):
        read_recording(tmp_path / name)


@pytest.mark.parametrize(
    ("shape", "sensor"), [((9,), Sensor.MIC), ((9, 6), Sensor.IMU), ((9, 128), Sensor.RADAR)]
)
def test_an_arrays_width_tells_its_sensor(tmp_path, shape, sensor):
    np.save(tmp_path / "a.npy", np.full(shape, 0.5))
    recording = read_recording(tmp_path / "a.npy")
    assert (recording.sensor, recording.frame_count) == (sensor, 9)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(InputError, match="Python objects"):
        read_recording(tmp_path / "a.npy")
