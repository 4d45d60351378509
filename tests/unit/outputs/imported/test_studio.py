import random
import re
import subprocess

import pytest

from packager.base.errors import InputError
from packager.base.output_folder import write_folder
from packager.engine.contract import Sensor
from packager.native.c_source import defined_globals
from packager.outputs.imported.settle import import_pack
from tests.support.exports import studio_export
from tests.support.packs import draft_of

LABELS = '{"unlabelled", "wave", "knock"}'


def imported(folder, replacements=None, **flags):
    return import_pack(draft_of(studio_export(folder, replacements), {"name": "wave", **flags}))


def compiled_globals(source, *flags):
    output = source.with_suffix(".o")
    subprocess.run(["arm-none-eabi-gcc", "-Werror", *flags, "-c", source, "-o", output], check=True)
    command = ["arm-none-eabi-nm", "-g", "--defined-only", "--format=just-symbols", output]
    return set(subprocess.check_output(command, text=True).split())


def test_labels_shape_and_rate_are_read_from_the_export(tmp_path):
    pack = imported(tmp_path)
    assert pack.row.labels == ("unlabelled", "wave", "knock")
    assert (pack.row.sensor, pack.row.period_ms, pack.row.flash_bytes) == (Sensor.IMU, 200, 1200)
    assert (pack.entry_prefix, pack.weights_bytes, pack.assumptions) == ("AIM_WAVE_", 1600, ())


def test_the_newer_reflection_table_and_a_microphone(tmp_path):
    newer = {"frequency: 50": ".frequency = 16000", "frequency: 5": ".frequency = 3.030303"}
    row = imported(tmp_path, newer | {"IN_COUNT (6)": "IN_COUNT (1)"}).row
    assert (row.sensor, row.period_ms) == (Sensor.MIC, 330)


def test_labels_are_read_as_c_reads_them(tmp_path):
    labels = r'{"none", \
        "ล้ม, \"x\" /* y", /* "z" */ "\340\270\201\u0e02\\"}'
    assert imported(tmp_path, {LABELS: labels}).row.labels == ("none", 'ล้ม, "x" /* y', "กข\\")


@pytest.mark.arm_gcc
@pytest.mark.parametrize("prefix", ["IMAI_", "AIM_MOTION_"])
def test_every_global_gets_the_models_prefix(tmp_path, prefix):
    guard = "#ifndef COMPONENT_ML_FLOAT32\n#error It is not defined.\n#endif\n#define QUOTE"
    source = studio_export(tmp_path, {"IMAI_": prefix, "#define QUOTE": guard})
    before = source.read_bytes()
    write_folder(tmp_path / "pack", import_pack(draft_of(source, {"name": "wave"})).files)
    names = compiled_globals(tmp_path / "pack/wave_studio.c", "-DCOMPONENT_ML_INT8x8")
    assert {"AIM_WAVE_init", "AIM_WAVE_mtb_init", "AIM_WAVE_window_stride"} < names
    assert all(name.startswith("AIM_WAVE_") for name in names)
    assert source.read_bytes() == before


@pytest.mark.arm_gcc
def test_globals_are_found_as_the_compiler_finds_them(tmp_path):
    code = """
        #define ALIGNED(n) __attribute__((aligned(n)))
        typedef struct { int x; } pair_t;
        struct point { int x, y; } origin = {0, 0}, *here;
        enum { RED, GREEN };
        extern int imported; int declared(int a);
        static int hidden(void) { return "}"[0]; }
        ALIGNED(16) const char table[2][2] = {{1, 2}, {3, 4}};
        int counter __attribute__((used)), *pointer, (*callback)(int a);
        pair_t *pair = &(pair_t){1};
        __attribute__((weak)) void hook(void (*f)(void)) { if (f) { f(); } }
        extern const char *
        describe(void)
        { int local = hidden(); return local ? "int fake;" : 0; } /* int also_fake; */
    """
    (tmp_path / "code.c").write_text(code)
    assert defined_globals(code) == compiled_globals(tmp_path / "code.c")


def test_a_renamed_pair_saved_on_windows_gives_the_same_pack(tmp_path):
    expected = imported(tmp_path).files
    for old in tmp_path.glob("model.*"):
        new = old.with_stem("model_wave")
        new.write_text(old.read_text(), encoding="utf-8-sig", newline="\r\n")
        old.unlink()
    assert import_pack(draft_of(tmp_path / "model_wave.c")).files == expected


@pytest.mark.parametrize(
    ("replacements", "flags", "words"),
    [
        ({"frequency: 50": "frequency: 100"}, {}, "at 100 Hz, but imu gives 6 at 50 Hz"),
        ({"IN_COUNT (6)": "IN_COUNT (3)"}, {}, "takes 3 values"),
        ({"frequency": "f"}, {}, "--sensor"),
        ({"IMAI_enqueue": "IMAI_compute"}, {}, "another API.*IMAI_enqueue"),
        ({"const float *restrict data_in": "const int8_t *data_in"}, {}, "array of floats"),
        ({"int IMAI_init": "void IMAI_init"}, {}, "init returns nothing"),
        ({"OUT_COUNT (3)": "OUT_COUNT (9)"}, {}, "9 scores"),
        ({LABELS: '{"wave", "idle", "knock"}'}, {}, "negative class must come first"),
        ({LABELS: '{"' + r"\"" * 100_000}, {}, "not C strings"),
        ({"knock": "k" * 48}, {}, "too long"),
        ({'"model.h"': '"gone.h"'}, {}, "header is missing"),
        ({}, {"labels": "a,b"}, "2 labels"),
        ({}, {"sensor": "mic"}, "mic gives 1"),
        ({}, {"hop": 5, "units": "sensors"}, "hop .*, units .* cannot be set"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_reason(tmp_path, replacements, flags, words):
    with pytest.raises(InputError, match=words):
        imported(tmp_path, replacements, **flags)


def test_a_damaged_export_is_imported_or_refused(tmp_path):
    chance, refused = random.Random(1), 0
    scraps = [b"/*", b'"', b"\\", b"{" * 50, b")", b"\0", b"\xff", b"9" * 5000, b"\n#if 0\n", b""]
    for _ in range(300):
        source = studio_export(tmp_path)
        victim = source.with_suffix(chance.choice([".c", ".h"]))
        pieces = re.split(rb"\b", victim.read_bytes())
        for _ in range(chance.randint(1, 4)):
            pieces[chance.randrange(len(pieces))] = chance.choice(scraps + pieces[:10])
        victim.write_bytes(b"".join(pieces))
        try:
            assert b"AIM_MODEL_init" in import_pack(draft_of(source)).files["model_studio.c"]
        except InputError:
            refused += 1
    assert 0 < refused < 300
