"""Adding a model again: what changes is shown, and what the user may not mean is confirmed."""

import json

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.engine.contract import PackOptions
from packager.outputs.pack import make_pack
from packager.sdk.install import carry_out, plan_install
from packager.sdk.records import RECORDS
from tests.support.packs import Person, draft_of, write_classifier
from tests.support.trees import new_tree, snapshot


@pytest.fixture
def tree(tmp_path):
    return new_tree(tmp_path)


@pytest.fixture
def add(tree, tmp_path):
    model = write_classifier(tmp_path / "m.tflite")
    model.with_suffix(".yaml").write_text("labels: [idle, a, b]\nunits: sensors\nhop: 10")
    np.savez(tmp_path / "stats.npz", mean=[0, 0, 9.8, 0, 0, 0], std=2)

    def add(flags, *answers):
        pack = make_pack(draft_of(model, flags), PackOptions(allow_guesses=True))
        carry_out(tree, plan_install(tree, pack), person := Person(*answers))
        return person

    return add


def test_a_flag_that_is_left_out_is_not_dropped_unseen(add, tree, tmp_path):
    add({"norm": str(tmp_path / "stats.npz")})
    installed = snapshot(tree)
    with pytest.raises(InputError, match=r"norm from mean and std in stats.npz .* to none"):
        add({}, "n")
    assert snapshot(tree) == installed
    add({}, "y")
    assert snapshot(tree) != installed


def test_one_flag_is_missed_though_others_stay(add):
    flags = {"units": "sensors", "norm": "none"}
    add(flags | {"axes": "ay,ax,az,gy,gx,gz"})
    with pytest.raises(InputError, match="axes from ay ax az"):
        add(flags, "n")


def test_a_change_that_the_user_makes_is_shown_and_not_asked(add):
    add({"norm": "none"})
    assert not add({"norm": "none"}).notes
    assert "hop from 10 steps (m.yaml) to 5 steps" in add({"norm": "none", "hop": 5}).notes[0]


def test_a_record_of_the_first_release_is_updated_but_not_by_a_guess(add, tree):
    add({"norm": "none"})
    records = json.loads(tree.read(RECORDS))
    del records["packs"][0]["settings"]
    (tree.root / RECORDS).write_text(json.dumps(records))
    with pytest.raises(InputError, match="norm from not recorded"):
        add({}, "n")
    assert not add({"norm": "none"}).notes
