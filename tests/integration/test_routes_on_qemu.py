"""Each route: installed, built by make with the Arm GCC, booted, and listed by MicroPython."""

import subprocess
from pathlib import Path

import pytest

from packager.boards.check import check_row, list_models
from packager.boards.installed import expected_row
from packager.commands.demo import examples_folder
from packager.engine.contract import PackOptions
from packager.outputs.imported.settle import import_pack
from packager.outputs.pack import make_pack
from packager.sdk.audit import audit
from packager.sdk.records import read_records
from tests.support.boards import boot
from tests.support.exports import ready_model, studio_export
from tests.support.packs import draft_of
from tests.support.trees import install, make_build, new_tree, plain_pack

pytestmark = pytest.mark.qemu

MODELS = Path(__file__).parents[1] / "models"
MICROPHONE = {"labels": "quiet,bark", "sensor": "mic"}


def compiled(**flags):
    return make_pack(
        draft_of(examples_folder() / "fall.tflite", flags), PackOptions(link_once=True)
    )


def run_all(tree):
    """The registry, and the first verdict of each installed model."""
    elf = make_build(tree)
    audited = audit(elf, tree)
    with boot(elf) as repl:
        results = {r.name: check_row(repl, expected_row(r)) for r in read_records(tree)}
        return list_models(repl), results, audited, elf


def test_two_archives_two_exports_and_two_compiled_models_share_one_image(tmp_path):
    tree = new_tree(tmp_path)
    for name, score in {"dog": 0.75, "cat": 0.125}.items():
        archive = ready_model(tmp_path / f"{name}_lib.a", f"-DSCORE={score}f")
        install(tree, import_pack(draft_of(archive, MICROPHONE)))
    for name, weights in {"wave": "0.1f, 0.6f, 0.3f", "knock": "0.2f, 0.1f, 0.7f"}.items():
        export = studio_export(tmp_path / name, {"0.1f, 0.6f, 0.3f": weights})
        install(tree, import_pack(draft_of(export, {"name": name})))
    install(tree, compiled())
    install(tree, compiled(name="fall_again", title='ล้ม "2" */ ??/ \\ %s $(x)'))

    models, results, audited, elf = run_all(tree)
    assert len(models) == 12 and models[11]["name"] == 'ล้ม "2" */ ??/ \\ %s $(x)'
    assert [result["index"] for result in results.values()] == [*range(6, 12)]
    assert results["dog"]["scores"][1] == pytest.approx(0.75, abs=0.01)
    assert results["cat"]["scores"][1] == pytest.approx(0.125, abs=0.01)
    assert results["wave"]["scores"] == pytest.approx([0.1, 0.6, 0.3], abs=0.01)
    assert results["knock"]["scores"] == pytest.approx([0.2, 0.1, 0.7], abs=0.01)
    assert results["fall"]["label"] == results["fall_again"]["label"] == "normal"

    shares = {share.name: share for share in audited.shares}
    assert shares["dog"].weights_bytes == 1536 and shares["wave"].weights_bytes == 1600
    assert shares["dog"].below_wall_bytes == shares["cat"].below_wall_bytes > 0
    # The kernels are there once, so one of the twins pays for them and the other does not.
    twins = sorted(shares[name].below_wall_bytes for name in ("fall", "fall_again"))
    assert twins[1] - twins[0] > 500
    listing = subprocess.check_output(["arm-none-eabi-nm", elf], text=True)
    assert " T IMAI_DOG_init" in listing and " T AIM_FALL_AGAIN_init" in listing


def test_slots_are_filled_by_a_compiled_model_and_by_archives(tmp_path):
    tree = new_tree(tmp_path)
    vendors = plain_pack("motion", ("idle", "circle", "shaking")).files
    (tree.models_dir / "model_motion.c").write_bytes(vendors["motion_pack.c"])
    (tree.models_dir / "motion_pack.h").write_bytes(vendors["motion_pack.h"])
    course = {"units": "sensors", "labels": "idle,circle,shaking"}
    install(tree, make_pack(draft_of(MODELS / "imu_course_int8.tflite", course)), slot="motion")
    install(tree, import_pack(draft_of(ready_model(tmp_path / "cough_lib.a"))))
    bell = ready_model(tmp_path / "bell.a", "-DSCORE=0.875f")
    install(tree, import_pack(draft_of(bell, MICROPHONE | {"labels": "quiet,alarm"})), slot="alarm")

    models, results, _, _ = run_all(tree)
    assert len(models) == 6
    assert [(result["index"], result["label"]) for result in results.values()] == [
        (0, "idle"),
        (3, "cough"),
        (4, "alarm"),
    ]
    assert results["bell"]["conf"] == pytest.approx(0.875, abs=0.01)


def test_rows_are_added_to_the_engines_source(tmp_path):
    tree = new_tree(tmp_path, "row")
    install(tree, compiled())
    install(tree, import_pack(draft_of(ready_model(tmp_path / "dog.a"), MICROPHONE)))
    install(tree, import_pack(draft_of(studio_export(tmp_path))))

    models, results, _, _ = run_all(tree)
    assert [model["name"] for model in models[6:]] == ["Fall Detection", "Dog", "Model"]
    assert [result["label"] for result in results.values()] == ["normal", "bark", "wave"]
