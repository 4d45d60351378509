import numpy as np
import pytest

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.recordings import Span, read_recording

CLEAN = """\
label,ax,ay,az,gx,gy,gz
idle,0.980665,-1.96133,9.80665,1.5,-2.5,3.5
idle,0.0,0.0,9.80665,0.0,0.0,0.0
wave,-4.903325,0.0,9.80665,100.0,0.0,-200.0
"""
FEED = [[-0.1, 0.2, 1, -1.5, 2.5, 3.5], [0, 0, 1, 0, 0, 0], [0.5, 0, 1, -100, 0, -200]]
HEADER, *ROWS = CLEAN.splitlines()
CELLS = [line.split(",") for line in CLEAN.splitlines()]


@pytest.fixture
def read(tmp_path):
    def read(text, sensor=None):
        path = tmp_path / "ท่า ทาง.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_recording(path, sensor)

    return read


def frames(recording):
    return np.concatenate([*recording.blocks()])


def with_header(header):
    return "\n".join([header, *ROWS])


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "\n".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in row) for row in CELLS
    ),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "titles": "sep=,\nGroup 4: ax drifts,,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\nwave", "\n\n,,,,,,\nwave"),
    "comments": CLEAN.replace("\nwave", "\n# take 2, seated\nwave"),
    "header repeated": CLEAN.replace("\nwave", f"\n{HEADER}\nwave"),
    "numpy's header": "# " + CLEAN,
    "reversed": "\n".join(",".join(row[::-1]) for row in CELLS),
    "extra columns": "\n".join(f"mx,{line},note," for line in CLEAN.splitlines()),
    "letter case": with_header("LABEL, aX, aY, aZ, gX, gY, gZ"),
    "long names": with_header("Activity,Accel_X,acc y,Z accel,Gyroscope X,gyro.y,gyrZ"),
    "units": with_header("label,ax (m/s²),ay [m/s^2],az_ms2,gx (°/s),gy_dps,gz (deg/s)"),
    "units row": with_header(HEADER + "\n,m/s2,m/s2,m/s2,dps,dps,dps"),
    "PowerShell's UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": with_header("label,ax (m/s²),ay,az,gx (°/s),gy,gz").encode("cp1252"),
    "a cut last line": CLEAN + "wave,1.0,2",
    "cut after a separator": CLEAN + "wave,1,2,3,4,5,",
    "cut after a sign": CLEAN + "wave,1,2,3,4,5,-\n",
    "cut in the label": "\n".join(",".join(row[::-1]) for row in CELLS) + "\n1,2,3,4,5,6,wa",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_gives_the_same_frames(read, text):
    recording = read(text)
    np.testing.assert_allclose(frames(recording), FEED, atol=1e-6)
    assert recording.spans == (Span(0, 2, "idle"), Span(2, 3, "wave"))


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp874", "ล้ม"), ("cp1252", "caída"), ("utf-16", "ล้ม"), ("utf-8", "é")]
)
def test_a_rare_label_keeps_its_letters(read, encoding, label):
    text = "\n".join(
        [HEADER, *[ROWS[0]] * 300, *[ROWS[2].replace("wave", label)] * 10, *[ROWS[0]] * 300]
    )
    assert read(text.encode(encoding)).spans[1] == Span(300, 310, label)


@pytest.mark.parametrize("name", ["memo.m4a", "memo.AAC", "memo.wav", "memo"])
def test_unreadable_sound_is_told_to_become_a_wav(tmp_path, name):
    (tmp_path / name).write_bytes(b"\0\0\0\x1cftypM4A \0\0\xff\xfe")
    with pytest.raises(InputError, match="as a WAV") as refusal:
        read_recording(tmp_path / name, Sensor.MIC)
    assert "CSV" not in str(refusal.value)


def test_gravity_of_one_means_the_feeds_own_units(read):
    recording = read("ax,ay,az,gx,gy,gz\n0.1,0.2,1,4,5,6\n")
    np.testing.assert_allclose(frames(recording), [[0.1, 0.2, 1, 4, 5, 6]])


def test_units_in_the_header_are_converted(read):
    recording = read("ax (mg),ay (mg),az (mg),gz (rad/s)\n100,0,1000,3.14159265\n")
    np.testing.assert_allclose(frames(recording), [[0.1, 0, 1, 0, 0, 180]])
    assert "no gx, gy" in " ".join(recording.notes)


@pytest.mark.parametrize(
    ("heading", "time", "rows"),
    [
        ("Time (s)", lambda n: n * 0.01008, [0, 2, 4, 6]),
        ("millis", lambda n: n * 40, np.arange(8).repeat(2)),
        ("timestamp", lambda n: 1_700_000_000_000_000 + n * 5000, [0, 4]),
        ("time", lambda n: f"2027-01-02 23:59:59.{n}10", np.arange(8).repeat(5)),
        ("t_ms", lambda n: n * 22 + 9000 * (n > 3), range(8)),
        ("t", lambda n: n, range(8)),
    ],
    ids=["100 Hz", "25 Hz", "no unit", "clock", "a slow logger that pauses", "a counter"],
)
def test_a_time_column_gives_the_rate(read, heading, time, rows):
    text = f"{heading},ax,ay,az,gz\n" + "".join(f"{time(n)},0,0,1,{n}\n" for n in range(8))
    assert frames(read(text))[:, 5].tolist() == list(rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("\n".join(ROWS), "no header"),
        (HEADER, "no rows"),
        (CLEAN.replace("100.0", "nan"), "line 4, column 5: 'nan'"),
        (CLEAN.replace("100.0", ""), "line 4, column 5"),
        (CLEAN.replace("100.0", '"1,000.5"'), "line 4, column 5"),
        (CLEAN.replace(".", ","), "line 2 has 13 values"),
        ("ax,ay,az\n#N/A,0,1\n", "line 2, column 1"),
        (CLEAN.replace("\nwave", "\nidle,1.0,2\nwave"), "line 4 has 3 values"),
        (CLEAN + "Total,1,1,1,1,1,1", "'Total'"),
        (with_header("label,ax,ay,az,gx,gy,Accel X"), "two columns for ax"),
        (with_header("label,ax (LSB),ay,az,gx,gy,gz"), "ax in 'LSB'"),
        ("ax,ay,az\n0,0,4096\n", "gravity reads 4.1e"),
        ("time (s),ax,ay,az\n0,0,0,1\n20,0,0,1\n", "20 s apart"),
        ("time,ax,ay,az\n0 s,0,0,1\n1 s,0,0,1\n", "'0 s' is not a number"),
        (b"\0\0\0\x1cftypM4A \0\0", "Give sound as a WAV file"),
    ],
)
def test_a_refusal_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_another_sensors_recording_is_refused(read):
    with pytest.raises(InputError, match="WAV"):
        read(CLEAN, Sensor.MIC)


CHIRPS = np.arange(2000, 2000 + 3 * 128).reshape(3, 128)


@pytest.mark.parametrize(
    ("header", "start"),
    [
        ("", ""),
        ("", "push,"),
        (",".join(map(str, range(128))), ""),
        ("time,label," + ",".join(f"s{n}" for n in range(128)), "0.005,push,"),
    ],
    ids=["bare", "labelled", "pandas", "named"],
)
def test_a_row_of_128_is_a_chirp(read, header, start):
    recording = read("\n".join([header, *(start + ",".join(map(str, row)) for row in CHIRPS)]))
    assert recording.sensor is Sensor.RADAR
    np.testing.assert_array_equal(frames(recording), CHIRPS)
    assert recording.spans == ((Span(0, 3, "push"),) if start else ())


def test_a_radar_log_is_put_in_order_and_held_to_the_radars_rate(read):
    def log(stamps):
        rows = (f"{t}," + ",".join(map(str, row)) for t, row in zip(stamps, CHIRPS, strict=True))
        return "\n".join(["uptime_ms," + ",".join(f"s{n}" for n in range(128)), *rows])

    np.testing.assert_array_equal(frames(read(log([10, 5, 0]))), CHIRPS[::-1])
    with pytest.raises(InputError, match="50 chirps a second"):
        read(log([0, 20, 40]))
