import random
import shutil
import subprocess

import pytest

from packager.base.errors import InputError
from packager.engine.contract import PackOptions, Sensor
from packager.outputs.imported.settle import import_pack
from tests.support.exports import ready_model
from tests.support.packs import draft_of

pytestmark = pytest.mark.arm_gcc

FLAGS = {"labels": "quiet,bark", "sensor": "mic"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return ready_model(tmp_path_factory.mktemp("โมเดล ready") / "dog_lib.a")


def binutil(name, *arguments):
    return subprocess.check_output([f"arm-none-eabi-{name}", *arguments], text=True)


def symbols(path, *options):
    return set(binutil("nm", "-g", "--format=just-symbols", *options, path).split())


def renamed(source, folder, **flags):
    pack = import_pack(draft_of(source, FLAGS | flags))
    path = folder / f"{pack.name}_lib.a"
    path.write_bytes(pack.files[path.name])
    return path


def test_definitions_are_renamed_imports_are_not_and_weights_move(archive, tmp_path):
    before = archive.read_bytes()
    path = renamed(archive, tmp_path)
    entries = {f"IMAI_DOG_{entry}" for entry in ("init", "enqueue", "dequeue", "finalize")}
    others = symbols(archive, "--defined-only") - {name.replace("DOG_", "") for name in entries}
    assert {"mtb_init", "frames_seen", "conf_config"} < others
    assert symbols(path, "--defined-only") == entries | {f"{name}_dog" for name in others}
    assert symbols(path, "-u") - symbols(path, "--defined-only") == {
        "memset",
        "mtb_ml_not_in_the_archive",
    }
    sections = binutil("objdump", "-h", path)
    assert sections.count(".ml_weights") == 3
    assert ".cy_socmem_data" not in sections and ".rodata._K" not in sections
    assert import_pack(draft_of(archive, FLAGS)).weights_bytes == 4 * (256 + 64 + 64)
    assert archive.read_bytes() == before


def test_the_same_input_gives_the_same_bytes(archive):
    assert (
        import_pack(draft_of(archive, FLAGS)).files == import_pack(draft_of(archive, FLAGS)).files
    )


def test_a_renamed_archive_can_be_renamed_again(archive, tmp_path):
    again = renamed(renamed(archive, tmp_path), tmp_path, name="cat")
    assert "IMAI_CAT_init" in symbols(again)
    assert "bento_stamp_dog" not in binutil("nm", again)


def test_members_with_one_long_name_are_both_kept(archive, tmp_path):
    binutil("ar", "x", "--output", tmp_path, archive)
    members = [tmp_path / stem / f"{'long ' * 9}.o" for stem in ("library", "model")]
    for member in members:
        member.parent.mkdir()
        member.parent.with_suffix(".o").rename(member)
    binutil("ar", "qs", tmp_path / "twins.a", *members)
    assert {"IMAI_TWINS_init", "runs_twins"} < symbols(renamed(tmp_path / "twins.a", tmp_path))


def test_a_slots_own_archive_needs_no_flags_and_any_other_does(archive, tmp_path):
    row = import_pack(draft_of(shutil.copy(archive, tmp_path / "alarm_siren_lib.a"))).row
    assert (row.title, row.sensor, row.labels[1]) == ("Alarm Detection", Sensor.MIC, "alarm")
    with pytest.raises(InputError, match=r"(?s)--sensor.*--labels"):
        import_pack(draft_of(archive))


def in_infineons_layout(archive, folder, header):
    builds = folder / "ready_models/CONFIG_Debug/TOOLCHAIN_GCC_ARM"
    builds.mkdir(parents=True)
    lines = (f"#define IMAI_{name} {value}\r\n" for name, value in header.items())
    (folder / "ready_models/dog_lib.h").write_text("".join(lines))
    return shutil.copy(archive, builds / "dog_lib_eval.a")


CONFIRMED = PackOptions(yes=True)
HEADER = {"DATA_IN_COUNT": "(1)", "DATA_OUT_COUNT": "(2)", "DATA_OUT_SYMBOLS": '{"quiet", "woof"}'}


def test_the_header_is_found_two_folders_up(archive, tmp_path):
    source = in_infineons_layout(archive, tmp_path, HEADER)
    pack = import_pack(draft_of(source, {"sensor": "mic"}), CONFIRMED)
    assert pack.row.labels == ("quiet", "woof")


@pytest.mark.parametrize(
    ("header", "sensor", "words"),
    [
        ({"DATAIN_COUNT": "(1)", "DATAOUT_COUNT": "(9)"}, "mic", "gives 9 scores"),
        ({"DATAIN_COUNT": "(4)", "DATAOUT_COUNT": "(2)"}, "mic", "takes 4 values at a time"),
        (HEADER, "imu", "takes 1 values at a time, but imu gives 6"),
        (HEADER | {"DATA_OUT_COUNT": "(3)"}, "mic", "names 2 labels, but counts 3"),
    ],
)
def test_counts_that_the_engine_cannot_serve_are_refused(archive, tmp_path, header, sensor, words):
    source = in_infineons_layout(archive, tmp_path, header)
    with pytest.raises(InputError, match=words):
        import_pack(draft_of(source, FLAGS | {"sensor": sensor}), CONFIRMED)


def test_an_evaluation_build_is_renamed_only_with_consent(archive, tmp_path):
    by_name = shutil.copy(archive, tmp_path / "dog_lib_eval.a")
    by_counter = ready_model(tmp_path / "dog.a", "-Dframes_seen=number_of_runs")
    for source in by_name, by_counter:
        with pytest.raises(InputError, match=r"(?s)forbids alteration.*inferences.*--yes"):
            import_pack(draft_of(source, FLAGS))
        assert "dog_lib.a" in import_pack(draft_of(source, FLAGS), CONFIRMED).files


@pytest.mark.parametrize(
    ("flags", "target", "words"),
    [
        ([], ["-mcpu=cortex-m55", "-mfloat-abi=softfp"], "soft float ABI"),
        ([], ["-mcpu=cortex-a7", "-mfloat-abi=hard"], "not built for a Cortex-M"),
        (["-flto"], None, "-flto"),
        (["-DWITHOUT_FINALIZE"], None, "another API.*IMAI_AED_dequeue.*flags and not scores"),
    ],
)
def test_another_abi_or_api_is_refused_with_the_reason(tmp_path, flags, target, words):
    source = ready_model(tmp_path / "dog.a", *flags, **({"target": target} if target else {}))
    with pytest.raises(InputError, match=words):
        import_pack(draft_of(source, FLAGS))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not an archive"),
        (b"!<thin>\n", "thin archive"),
        (b"!<arch>\n", "none of them"),
        (b"!<arch>\n" + b"../../x.o/".ljust(48) + b"2         `\nhi", "not an ELF object"),
        (b"!<arch>\n" + b"x.o/".ljust(48) + b"9999999999`\n", "cut short"),
        (b"!<arch>\n" + (b"x.o/".ljust(48) + b"0         `\n") * 999, "limit of 256 members"),
    ],
    ids=range(6),
)
def test_what_is_no_archive_of_objects_is_refused(tmp_path, data, words):
    (tmp_path / "dog.a").write_bytes(data)
    with pytest.raises(InputError, match=words):
        import_pack(draft_of(tmp_path / "dog.a", FLAGS))


def test_a_damaged_archive_is_imported_or_refused(archive, tmp_path):
    chance, original, refused = random.Random(1), archive.read_bytes(), 0
    for _ in range(120):
        data = bytearray(original)
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(data))
            data[at : at + 4] = chance.choice([b"\xff" * 4, bytes(4), chance.randbytes(4)])
        cut = chance.randrange(len(data)) if chance.random() < 0.1 else None
        (tmp_path / "dog.a").write_bytes(data[:cut])
        try:
            assert (
                b"IMAI_DOG_init"
                in import_pack(draft_of(tmp_path / "dog.a", FLAGS)).files["dog_lib.a"]
            )
        except InputError:
            refused += 1
    assert 0 < refused < 120
