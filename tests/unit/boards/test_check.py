"""The check never passes falsely, and explains a failure."""

import pytest

from packager.base.errors import PackError
from packager.boards import check
from packager.boards.check import Expected, check_row, find_row
from tests.support.boards import boot

LEVEL = Expected("Level", ["flat", "tilted"], self_tested=True)


def replace_edge_ai(repl, function, body):
    repl.call("import edge_ai")
    repl.call(f"setattr(edge_ai, {function!r}, (lambda real: {body})(edge_ai.{function}))")


def failure(repl, expected=LEVEL):
    with pytest.raises(PackError) as caught:
        check_row(repl, expected)
    return str(caught.value)


def test_a_missing_row_and_other_labels_fail(level_image):
    with boot(level_image()) as repl:
        assert "not in edge_ai.models(), which has: Motion" in failure(repl, Expected("Fall"))
        assert "flat, tilted on the board" in failure(repl, Expected("Level", ["tilted", "flat"]))


def test_a_failed_known_answer_test_is_named(level_image):
    with boot(level_image(ON_INIT="s_threshold = 0")) as repl:
        assert "the image is damaged" in failure(repl)
        assert "empty slot" in failure(repl, Expected("Cough Detection"))


def test_a_select_that_raises_is_explained(level_image):
    with boot(level_image()) as repl:
        raising = "lambda n: exec('raise OSError(\"edge_ai: select not confirmed\")')"
        replace_edge_ai(repl, "select", raising)
        assert "(edge_ai: select not confirmed): its init was never called" in failure(repl)


def test_an_old_result_is_no_verdict(level_image, monkeypatch):
    monkeypatch.setattr(check, "VERDICT_SECONDS", 0.5)
    with boot(level_image()) as repl:
        old = check_row(repl, LEVEL)
        replace_edge_ai(repl, "result", f"lambda: {old}")
        assert "gave no verdict" in failure(repl)
        replace_edge_ai(repl, "diag", "lambda: {'stale_drops': real()['loop_iters']}")
        assert "the NPU timed out" in failure(repl)


def test_names_stay_text(level_image):
    title = 'ล้ม "a" \\ %s $x [b]'
    literal = '"' + title.replace("\\", "\\\\").replace('"', '\\"') + '"'
    with boot(level_image(TITLE=literal)) as repl:
        assert check_row(repl, Expected(title, LEVEL.labels))["index"] == 6


def test_row_13_is_refused():
    with pytest.raises(PackError, match="reads as a model set"):
        find_row([{"index": 13, "name": "Level", "labels": ["flat", "tilted"]}], LEVEL)


def test_a_short_name_finds_a_row_only_if_it_is_unambiguous():
    rows = [{"index": 6, "name": "Fall Detection"}, {"index": 7, "name": "Fall Again"}]
    assert find_row(rows, Expected("fall_again"))["index"] == 7
    with pytest.raises(PackError, match='could mean any of "Fall Detection", "Fall Again"'):
        find_row(rows, Expected("fall"))
