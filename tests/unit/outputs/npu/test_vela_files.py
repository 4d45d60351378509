"""Files that Vela has compiled already, as the course's script makes them."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helia_aot.errors import CompileError
from packager.base import flatbuffer
from packager.base.errors import InputError, PackError
from packager.engine.contract import PackOptions
from packager.outputs.npu import vela
from packager.outputs.npu.module import load_for_npu, read_vela_output
from packager.outputs.pack import make_pack
from packager.outputs.staged.make import prepare
from tests.support.cli import MODELS
from tests.support.ethos_u import Driver, Request, start_harness
from tests.support.packs import Person, draft_of, write_classifier

pytest.importorskip("ethosu.vela", reason="needs Vela: pip install ethos-u-vela")

COURSE = MODELS / "imu_course_int8.tflite"
ORIGINAL, COMPILED = Path("kit/model_int8.tflite"), Path("kit/output/model_int8_vela.tflite")
CARD, NPU = {"name": "m", "labels": "idle,circle,shaking"}, PackOptions(npu=True)


def run_vela(folder, accelerator, *flags):
    command = [sys.executable, "-m", "ethosu.vela", ORIGINAL.name, "--accelerator-config"]
    subprocess.run([*command, accelerator, *flags], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def training_kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    for suffix in "", ".norm.npz":
        shutil.copyfile(f"{COURSE}{suffix}", folder / f"{ORIGINAL.name}{suffix}")
    run_vela(folder, "ethos-u55-128", "--optimise", "Performance")
    return folder


@pytest.fixture(autouse=True)
def folder(training_kit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(training_kit, "kit")


def test_the_original_gives_the_normalisation_and_the_known_answer(monkeypatch):
    monkeypatch.setattr(vela, "has_vela", lambda: False)
    pack = make_pack(draft_of(COMPILED, CARD, person := Person()), NPU)
    origins = {setting.key: setting.origin for setting in pack.settings}
    assert origins["norm"] == "model_int8.tflite.norm.npz" and pack.row.title == "M"
    assert "never run on a real kit" in person.notes[-1]
    driver = Driver(COMPILED.read_bytes(), ORIGINAL.read_bytes())
    with start_harness(pack.files, driver) as harness:
        assert harness.status(Request.PACK_INIT) == 0
    assert "invoke" in driver.calls
    with pytest.raises(PackError, match="pip install ethos-u-vela"):
        make_pack(draft_of(ORIGINAL, CARD), NPU)


def test_an_original_that_is_not_near_is_asked_for():
    alone = Path(shutil.move(COMPILED, "alone_vela.tflite"))
    with pytest.raises(InputError, match="--original FILE"):
        make_pack(draft_of(alone, CARD), NPU)
    named = make_pack(draft_of(alone, CARD), PackOptions(npu=True, original=ORIGINAL))
    assert make_pack(draft_of(alone, CARD, Person(f"'{ORIGINAL}' ")), NPU).files == named.files
    with pytest.raises(InputError, match="through Vela too"):
        make_pack(draft_of(alone, CARD), PackOptions(npu=True, original=alone))
    with pytest.raises(InputError, match="--original goes with"):
        make_pack(draft_of(ORIGINAL, CARD), PackOptions(npu=True, original=ORIGINAL))


def test_another_original_is_refused():
    model = flatbuffer.unpack(ORIGINAL.read_bytes())
    for tensor in model.subgraphs[0].tensors:
        if tensor.type == 2 and tensor.quantization.scale is not None:  # A bias, trained again.
            buffer = model.buffers[tensor.buffer]
            buffer.data = (buffer.data.view("<i4") + 37).view(np.uint8)
    ORIGINAL.write_bytes(flatbuffer.pack(model))
    with pytest.raises(InputError, match="their weights differ"):
        make_pack(draft_of(COMPILED, CARD), NPU)
    write_classifier(ORIGINAL)
    with pytest.raises(InputError, match="their inputs or outputs differ"):
        make_pack(draft_of(COMPILED, CARD), NPU)


def test_the_card_may_be_beside_either_file():
    for path, hop in (ORIGINAL, 5), (COMPILED, 25):
        path.with_suffix(".yaml").write_text(f"hop: {hop}")
        assert make_pack(draft_of(COMPILED, CARD), NPU).row.period_ms == 20 * hop


def test_only_the_npu_takes_a_vela_file():
    with pytest.raises(CompileError, match="Vela"):
        make_pack(draft_of(COMPILED, CARD))
    with pytest.raises(InputError, match="Vela"):
        prepare(draft_of(COMPILED, CARD))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["ethos-u55-256"], "for ethos-u55-256 .* the kit has ethos-u55-128"),
        (["ethos-u65-256"], "for ethos-u65-256"),
        (["ethos-u55-128", "--cop-format=COP2"], "COP2"),
    ],
)
def test_another_accelerator_is_refused(flags, message):
    run_vela("kit", *flags)
    for options in NPU, PackOptions(npu=True, lacks_npu=True):
        with pytest.raises(CompileError, match=message):
            make_pack(draft_of(COMPILED, CARD), options)


@pytest.mark.parametrize(
    ("part", "word", "value", "message"),
    [
        ("stream", 3, 0x20006001, "architecture 2.0"),
        ("stream", 7, 0x00010002, "damaged"),
        ("stream", 8, 0x0002010F, "region 2"),
        ("plan", -1, 8, "at offset 8"),
        ("plan", -1, -1, "at offset -1"),
    ],
)
def test_a_damaged_file_is_refused(part, word, value, message):
    model = flatbuffer.unpack(COMPILED.read_bytes())
    graph = model.subgraphs[0]
    owner = graph.tensors[graph.operators[0].inputs[0]] if part == "stream" else model.metadata[-1]
    words = model.buffers[owner.buffer].data.view("<i4").copy()
    words[word] = value
    model.buffers[owner.buffer].data = words.view(np.uint8)
    with pytest.raises(CompileError, match=message):
        read_vela_output(flatbuffer.pack(model))


def test_what_vela_cannot_place_or_read_is_explained():
    with pytest.raises(InputError, match=r"(?s)no part of m\.tflite.*Float32.*full int8"):
        load_for_npu(write_classifier(Path("m.tflite")))
    Path("m.tflite").write_bytes(COURSE.read_bytes()[:5000])
    with pytest.raises(CompileError, match="truncated or damaged"):
        load_for_npu(Path("m.tflite"))
