"""Staging on the virtual board, through MicroPython's raw REPL."""

from dataclasses import replace

import pytest

from packager.base.errors import PackError
from packager.base.interaction import SILENT
from packager.boards import stage_calls
from packager.boards.check import list_models
from packager.boards.deploy import Report
from packager.boards.staging import upload
from packager.boards.virtual.board import VirtualBoard
from packager.boards.virtual.tree import build_tree, create_tree
from packager.native import toolchain
from packager.outputs.staged import container as layout
from packager.outputs.staged import probe
from packager.outputs.staged.make import prepare
from tests.support.boards import boot
from tests.support.packs import Person, draft_of, write_classifier
from tests.unit.boards.test_check import replace_edge_ai

TITLE = "ท่า'\"\\ " + "ก" * 11  # 46 bytes, so a number after it must cut a letter.


def uploaded(repl, container, person=SILENT):
    upload(VirtualBoard(), repl, report := Report(""), container, person)
    return report


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    tree = create_tree(tmp_path_factory.mktemp("staging") / "tree")
    return build_tree(tree, toolchain.find_compiler(toolchain.HOST))


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    model = write_classifier(tmp_path_factory.mktemp("model") / "m.tflite", (1, 4, 6))
    return prepare(
        draft_of(model, {"labels": "idle,b,c", "units": "feed", "norm": "none", "title": TITLE})
    ).container


def failure(repl, container):
    with pytest.raises(PackError) as caught:
        uploaded(repl, container)
    return str(caught.value)


def added_rows(repl):
    return [model["name"] for model in list_models(repl)[6:]]


def test_a_taken_name_gets_a_number_until_no_row_is_left(image, container):
    person = Person()
    with boot(image) as repl:
        for row in range(7, 13):
            assert uploaded(repl, container, person).result["index"] == row
        assert "row 13, which the firmware reads as a model set" in failure(repl, container)
        numbered = [f"{TITLE[:-1]} ({number})" for number in range(2, 7)]
        assert added_rows(repl) == [probe.TITLE, TITLE, *numbered]
    assert len(person.notes) == 5 and numbered[-1] in person.notes[-1]


def test_an_int8_only_board_fails_the_probe(image, container):
    with boot(image, int8_only=True) as repl:
        for _ in range(2):
            assert "float32: the probe model gave the wrong scores" in failure(repl, container)
        assert added_rows(repl) == [probe.TITLE]
        assert repl.call("edge_ai.active()") == -1


def test_a_loader_that_will_not_set_the_probe_up_fails_it(image, container, monkeypatch):
    misfit = replace(probe.probe_container(), depth=3)
    monkeypatch.setattr(probe, "probe_container", lambda: misfit)
    with boot(image) as repl:
        assert "float32: it refused the probe model with code -3" in failure(repl, container)


@pytest.mark.parametrize(
    ("function", "body", "message"),
    [
        ("stage_begin", "lambda name, size: None", "stage_begin() raised TypeError"),
        ("stage_write", "lambda chunk: False", "stage_write() returned False"),
        ("stage_write", "lambda chunk: real(chunk[:-1] + b'x')", "code -1: the container's"),
        ("stage_load", "lambda: None", "neither loaded nor refused"),
        ("stage_info", "lambda: {'capacity': 1000}", "must be under 1,000"),
    ],
)
def test_other_firmware_fails_cleanly(image, container, monkeypatch, function, body, message):
    monkeypatch.setattr(stage_calls, "LOAD_SECONDS", 0.2)
    with boot(image) as repl:
        replace_edge_ai(repl, function, body)
        assert message in failure(repl, container)
        assert added_rows(repl) == []


def test_firmware_without_staging(image, container):
    with boot(image) as repl:
        repl.call("import edge_ai")
        repl.call("delattr(edge_ai, 'stage_load')")
        assert "has no stage_load" in failure(repl, container)


def test_each_loader_code_is_explained(image, container, monkeypatch):
    faults = [
        ({"version": 3}, "-1: the container's magic"),
        ({"texts": (b"Motion Detection", *[b"x"] * 8)}, "-2: the name is taken"),
        ({"arena_bytes": 1}, "-3: TFLite-Micro could not"),
        ({"sensor": 2}, "-4: it does not feed staged models from the IMU"),
        ({"axis_convention": 2}, "-5: its IMU feed does not have X and Y"),
        ({"sample_rate_hz": 100}, "-6: its IMU feed does not run at 50 Hz"),
        ({"frame_bytes": 12, "window_depth": 8}, "-7: its IMU frames"),
    ]
    encode = layout.Header.encode
    with boot(image) as repl:
        # A call that raises on a refusal must not hide the code.
        replace_edge_ai(repl, "stage_load", "lambda: (real(), 1 / 0)")
        for fault, message in faults:
            monkeypatch.setattr(layout.Header, "encode", lambda h, f=fault: encode(h._replace(**f)))
            with pytest.raises(stage_calls.LoaderRefusal, match=f"loader code {message}"):
                stage_calls.StagingCalls(repl).load(container)


def test_only_short_ascii_goes_down_the_wire(image, container):
    with boot(image) as repl:
        list_models(repl)
        sent, run = [], repl.run
        repl.run = lambda code, timeout: sent.append(code) or run(code, timeout)
        uploaded(repl, container)
    assert all(code.isascii() and len(code) < 400 for code in sent)
