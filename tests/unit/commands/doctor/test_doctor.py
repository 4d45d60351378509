import pytest

from packager.base.errors import PackError
from packager.boards.deploy import check_boards
from packager.boards.target import find_target
from packager.boards.virtual.tree import create_tree
from packager.commands.doctor import feed_test
from packager.commands.doctor.feed_test import conclusion, examine_feed
from packager.commands.doctor.findings import State
from packager.commands.doctor.setup import examine_setup
from tests.support.boards import miswire_the_gyroscope


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return find_target(None, "virtual")


def subjects(findings, state):
    return [finding.subject for finding in findings if finding.state is state]


def test_the_convention_holds_on_a_board_that_follows_it(target):
    assert "holds" in conclusion(examine_feed(target))
    (report,) = check_boards([target.board], [])
    assert len(report.models) == 6


def test_a_gyroscope_of_the_other_sign_is_found(target, monkeypatch):
    miswire_the_gyroscope(monkeypatch)
    findings = examine_feed(target)
    assert "the sign is wrong" in findings[3].found
    with pytest.raises(PackError, match=r"does not hold on this board, for gx, gy\."):
        conclusion(findings)


def test_a_board_that_nobody_moves_gets_no_verdict(target, monkeypatch):
    monkeypatch.setattr(feed_test, "handling", lambda: None)
    monkeypatch.setattr(feed_test, "MOVE_SECONDS", 0.1)
    monkeypatch.setattr(feed_test, "ENOUGH_SAMPLES", 1)
    with pytest.raises(PackError, match="did not move enough to test ax and ay"):
        examine_feed(target)


def test_a_bare_computer_has_no_problem_until_there_is_an_sdk(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    findings = examine_setup(None)
    assert not subjects(findings, State.PROBLEM)
    assert {"QEMU", "make"} <= {*subjects(findings, State.ABSENT)}
    assert "zig" in findings[1].found

    findings = examine_setup(create_tree(tmp_path / "my sdk"), str(tmp_path / "ttyACM0"))
    assert {"make", "SDK path", "SDK workspace", "Kit"} <= {*subjects(findings, State.PROBLEM)}
