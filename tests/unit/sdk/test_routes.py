"""How a route is chosen, and what each does to the trees that it may meet."""

import re
import subprocess

import pytest

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.native.c_source import live_code
from packager.sdk import makefile
from packager.sdk.tree import CM55, ENGINE_API, ENGINE_SOURCE, MAIN, MAKEFILE, MODELS
from tests.support.trees import edit, install, new_tree, plain_pack, remove, snapshot, text_of

REGISTRY = "static const ai_model_desc_t s_models[] = {"
SIX = "motion audio radar cough alarm siren"
WRITTEN_ROW = r"""#if defined(EDGE_AI_MODEL_fall)
#  include "model_fall.h"
#  define FALL_ROW { .name = "Fall", .description = "By hand", .sensor = AI_SENSOR_IMU, \
     .class_count = 2, .class_labels = { "normal", "fall" },                            \
     .init = AIM_FALL_init, .enqueue = AIM_FALL_enqueue,                                \
     .dequeue = AIM_FALL_dequeue, .finalize = AIM_FALL_finalize },
#else
#  define FALL_ROW  // Not in this image.
#endif
"""


@pytest.fixture
def public(tmp_path):
    return new_tree(tmp_path)


@pytest.fixture
def source(tmp_path):
    return new_tree(tmp_path, "row")


def assert_refused(tree, words, pack=None, **how):
    original = snapshot(tree)
    with pytest.raises(InputError, match=words):
        install(tree, pack or plain_pack(), **how)
    assert snapshot(tree) == original


def preprocessed_engine(tree):
    defines = [f"-DEDGE_AI_MODEL_{model}" for model in makefile.ai_models(text_of(tree, MAKEFILE))]
    folders = [f"-I{tree.root / 'lib/edge_ai'}", f"-I{tree.models_dir}"]
    command = ["arm-none-eabi-gcc", *defines, *folders, "-Werror", tree.root / ENGINE_SOURCE]
    subprocess.run([*command, "-fsyntax-only"], check=True)
    return subprocess.run([*command, "-E"], check=True, capture_output=True, text=True).stdout


def test_the_public_sdk_registers(public):
    assert install(public, plain_pack()).record.route == "register"
    assert_refused(public, "does not have", route="row")


def test_a_tree_with_the_engines_source_gets_a_row(source):
    assert install(source, plain_pack()).record.route == "row"
    assert "AIM_FALL_init(void) {" in text_of(source, f"{MODELS}/model_fall.c")
    assert f"AI_MODELS := {SIX} fall\n" in text_of(source, MAKEFILE)


def test_an_engine_source_that_is_not_built_gets_no_row(source):
    edit(source, MAKEFILE, "CY_TOOLS_DIR=", "CY_IGNORE += modules/ai_models/ai_engine.c\nX=")
    assert_refused(source, "CY_IGNORE", route="row")
    assert install(source, plain_pack()).record.route == "register"


def test_an_old_engine_cannot_register(public):
    edit(public, ENGINE_API, "ai_engine_register", "ai_engine_register_soon")
    assert_refused(public, "(?s)does not list ai_engine_register.*--slot")


def test_the_call_goes_into_the_live_definition_of_app_task(public):
    decoys = (
        "static void app_task(void *arg);\n/* void app_task(void *arg) {\n */\n"
        "#if 0\nvoid app_task(void *arg)\n{\n}\n#endif\n"
        "void other(void *arg)\n{\n    CY_UNUSED_PARAMETER(arg);\n}\n"
    )
    edit(public, MAIN, "static void app_task", f"{decoys}static void app_task")
    edit(public, MAIN, "(arg);\n\n", "(arg); /* It has\n none. */\n\n")
    install(public, plain_pack())
    assert decoys in text_of(public, MAIN)
    assert " none. */\n    /* bento-pack: begin fall */\n" in text_of(public, MAIN)


@pytest.mark.parametrize(
    ("old", "new"), [("app_task", "my_task"), ("{\n    CY_UNUSED_PARAMETER(arg);", "{ serve();")]
)
def test_a_main_with_no_place_for_the_call_is_refused(public, old, new):
    edit(public, MAIN, old, new)
    assert_refused(public, "no place for the call")


@pytest.mark.parametrize(
    ("sensor", "labels"),
    [
        (Sensor.IMU, ("quiet", "cough")),
        (Sensor.MIC, ("quiet", "cough", "sneeze")),
        (Sensor.MIC, ("quiet", "bark")),
    ],
)
def test_a_model_must_fit_its_slot(public, sensor, labels):
    pack = plain_pack(labels=labels, sensor=sensor)
    assert_refused(public, "does not fit the slot cough", pack, slot="cough")
    assert_refused(public, "fits none", pack, route="slot")


def test_a_slot_keeps_its_own_row_and_takes_one_model(public):
    first, second = (plain_pack(name, ("quiet", "Cough"), Sensor.MIC) for name in ("one", "two"))
    record = install(public, first, route="slot").record
    assert (record.title, record.labels) == ("Cough Detection", ("unlabelled", "cough"))
    assert_refused(public, "holds one", second, slot="cough")
    assert_refused(public, "no slot 'fall'", second, slot="fall")
    assert_refused(public, "does not go with", second, slot="alarm", route="register")


@pytest.mark.arm_gcc
@pytest.mark.parametrize("listed", ["", "    FALL_ROW\n", "    // FALL_ROW\n"])
@pytest.mark.parametrize("labels", [("normal", "fall"), ("idle", "fall", "sit")])
def test_a_written_row_is_switched_on_and_not_duplicated(source, listed, labels):
    edit(source, ENGINE_SOURCE, REGISTRY, WRITTEN_ROW + REGISTRY)
    edit(source, ENGINE_SOURCE, "    SIREN_ROW\n", f"    SIREN_ROW\n{listed}")
    original = snapshot(source)
    install(source, plain_pack(labels=labels))
    assert install(source, plain_pack(labels=labels)).changes == ()
    assert len(re.findall(r"define FALL_ROW \{", text_of(source, ENGINE_SOURCE))) == 1
    engine = preprocessed_engine(source)
    assert engine.count('"Fall"') == 1 and ", ".join(f'"{x}"' for x in labels) in engine
    assert ("By hand" in engine) == (len(labels) == 2)
    remove(source, "fall")
    assert snapshot(source) == original


@pytest.mark.arm_gcc
@pytest.mark.parametrize("wrapping", ["/*\n{}*/\n", "#if 0\n{}#endif\n"])
def test_a_row_in_a_comment_does_not_count(source, wrapping):
    edit(source, ENGINE_SOURCE, REGISTRY, wrapping.format(WRITTEN_ROW) + REGISTRY)
    edit(source, ENGINE_SOURCE, "SIREN_ROW\n};", "SIREN_ROW };")
    original = snapshot(source)
    install(source, plain_pack(title='"*/ ??/ \\'))
    assert preprocessed_engine(source).count(".init = AIM_FALL_init") == 1
    remove(source, "fall")
    assert snapshot(source) == original


@pytest.mark.parametrize(
    "line",
    [f"AI_MODELS={SIX}  # Six.", "AI_MODELS := motion audio radar \\\n\tcough alarm siren"],
)
def test_ai_models_is_edited_however_it_is_laid_out(source, line):
    edit(source, MAKEFILE, f"AI_MODELS := {SIX}", line)
    original = snapshot(source)
    install(source, plain_pack("rad"))
    assert makefile.ai_models(text_of(source, MAKEFILE)) == [*SIX.split(), "rad"]
    remove(source, "rad")
    assert snapshot(source) == original


def test_a_name_that_the_user_listed_stays_listed(source):
    edit(source, MAKEFILE, SIX, f"{SIX} fall")
    install(source, plain_pack())
    remove(source, "fall")
    assert makefile.ai_models(text_of(source, MAKEFILE))[-2:] == ["siren", "fall"]
    assert "FALL_ROW" not in live_code(text_of(source, ENGINE_SOURCE))


def test_a_single_model_image_is_refused(source):
    edit(source, MAKEFILE, "?= combo", "?= motion")
    assert_refused(source, "EDGE_AI_MODEL to 'motion'")


class TestLimits:
    @pytest.mark.parametrize("route", ["register", "row"])
    def test_the_fourteenth_row_is_refused_but_updates_and_slots_are_not(self, tmp_path, route):
        tree = new_tree(tmp_path, route)
        for number in range(7):
            install(tree, plain_pack(f"m{number}"))
        assert_refused(tree, "registry is full")
        install(tree, plain_pack("m3", title="Updated"))
        install(tree, plain_pack(labels=("idle", "circle", "shaking")), slot="motion")

    def test_rows_that_the_user_registers_count(self, public):
        (public.root / CM55 / "mine.c").write_text(
            "void f(void) {" + "ai_engine_register(&d);" * 7 + "}"
        )
        assert_refused(public, "registry is full")

    def test_weights_are_counted_together(self, public):
        install(public, plain_pack("first", weights_bytes=600_000))
        assert_refused(public, r"overflows \.ml_weights", plain_pack(weights_bytes=600_000))
        install(public, plain_pack("first", weights_bytes=900_000))

    def test_the_vendors_archives_take_their_share(self, public):
        for slot in ("cough", "alarm", "siren"):
            (public.models_dir / f"{slot}_lib_eval.a").touch()
        assert_refused(public, "625,048 are free", plain_pack(weights_bytes=625_049))

    def test_a_title_is_used_once(self, public):
        install(public, plain_pack("first", title="Fall"))
        assert_refused(public, "taken by the model first")
        assert_refused(public, "taken by the slot", plain_pack(title="Push Detection"))

    def test_the_titles_of_hand_written_rows_are_taken(self, source):
        edit(source, ENGINE_SOURCE, REGISTRY, f"{WRITTEN_ROW}{REGISTRY} FALL_ROW")
        edit(source, MAKEFILE, SIX, f"{SIX} fall")
        assert_refused(source, r"row in .*ai_engine\.c", plain_pack("other", title="Fall"))
        (source.root / CM55 / "mine.c").write_text('d = {.name = "Mine"}; ai_engine_register(&d);')
        assert_refused(source, r"row in .*mine\.c", plain_pack("mine"))

    def test_a_built_in_prefix_is_refused(self, public):
        assert_refused(public, "prefix AIM_MOTION_", plain_pack("motion"))

    def test_a_built_in_row_name_is_refused(self, source):
        assert_refused(source, "built-in Cough Detection", plain_pack("cough"))

    @pytest.mark.parametrize("weak", ["__attribute__((weak))", "__WEAK"])
    def test_a_weak_stub_that_is_written_out_does_not_block_its_slot(self, public, weak):
        stub = f"{weak} int IMAI_COUGH_init(void) {{ return -2; }}\n"
        (public.models_dir / "ai_model_slots.c").write_text(stub)
        pack = plain_pack("hack", ("quiet", "cough"), Sensor.MIC)
        assert install(public, pack, slot="cough").record.slot == "cough"

    def test_a_prefix_that_the_user_defines_is_refused(self, public):
        (public.root / CM55 / "mine.c").write_text("int AIM_FALL_init(void)\n{\n    return 0;\n}\n")
        assert_refused(public, r"mine\.c defines AIM_FALL_init")
