import random
import zipfile

import pytest

import packager
from packager.base.errors import InputError
from packager.card.model_file import read_tflite, zipped
from tests.support.cli import MODELS
from tests.unit.card.test_c_arrays import MODEL, XXD

NORM = (MODELS / "imu_course_int8.tflite.norm.npz").read_bytes()


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "files",
    [
        {"model.tflite": MODEL},
        {"งาน/Model.TFLITE": MODEL, "__MACOSX/งาน/._Model.TFLITE": b"x", "model.h": XXD},
        {"lib\\src\\model.cpp": XXD, "lib\\src\\model.h": "extern char m[];", "a.h5": b"\x89HDF"},
    ],
    ids=["plain", "from a Mac", "an Arduino library"],
)
def test_the_one_model_is_found(tmp_path, files):
    assert read_tflite(zip_of(tmp_path / "fall.zip", files)) == MODEL


def test_labels_and_normalisation_come_along(tmp_path):
    files = {"a/m.tflite": MODEL, "a/m.tflite.norm.npz": NORM, "a/labels.txt": "0 idle\n1 b\n2 c"}
    pack = packager.pack(zip_of(tmp_path / "wave.zip", files))
    loose = packager.pack(MODELS / "imu_course_int8.tflite", name="wave", labels="idle,b,c")
    assert pack.files == loose.files


def test_a_card_comes_along_and_two_cards_are_refused(tmp_path):
    card = "title: Zipped\nlabels: names.txt\nunits: sensors\nnorm: stats.npz"
    files = {"m.tflite": MODEL, "m.yaml": card, "names.txt": "idle,b,c", "stats.npz": NORM}
    archive = zip_of(tmp_path / "wave.zip", files)
    assert packager.pack(archive).row.title == "Zipped"
    (tmp_path / "wave.yaml").write_text("title: Beside")
    with pytest.raises(InputError, match="two cards"):
        packager.pack(archive)


def test_a_model_with_metadata_is_not_unzipped(tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(MODEL)
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("labels.txt", "a")
    assert read_tflite(model) == model.read_bytes()


def test_nothing_lands_outside_the_folder(tmp_path):
    names = ["../up.txt", str(tmp_path / "absolute.txt"), "a/../../up.txt", "run.sh"]
    zipped.unpack(zip_of(tmp_path / "z.zip", dict.fromkeys(names, "x")), tmp_path / "in")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "z.zip"]
    assert [path.name for path in tmp_path.rglob("*.*")] == ["z.zip", "absolute.txt"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels.txt": "a"}, "holds no model"),
        ({"a.tflite": MODEL, "b/b.tflite": MODEL}, "2 models: a.tflite, b/b.tflite"),
        ({"a.tflite": bytes(33 << 20)}, "comes to 34,603,008 bytes"),
        (dict.fromkeys(map(str, range(10_001)), ""), "10,001 files"),
    ],
    ids=range(4),
)
def test_a_refusal_names_the_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_tflite(zip_of(tmp_path / "z.zip", files))


def test_a_damaged_zip_gives_its_model_whole_or_is_refused(tmp_path):
    chance, outcomes = random.Random(1), set()
    original = zip_of(tmp_path / "z.zip", {"m.tflite": MODEL[:64], "labels.txt": "a"}).read_bytes()
    for number in range(300):
        data = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 12, 14, 255])
        (archive := tmp_path / f"{number}.zip").write_bytes(data)
        try:
            outcomes.add(read_tflite(archive))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {MODEL[:64], "refused"}
