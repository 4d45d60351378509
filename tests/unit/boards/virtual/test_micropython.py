import subprocess

from packager.base import processes
from packager.base.interaction import SILENT
from packager.boards.virtual import micropython


def test_a_download_that_timed_out_is_not_tried_again_at_once(tmp_path, monkeypatch):
    attempts = []

    def never_answers(command, timeout):
        attempts.append(command)
        raise subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(micropython, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(processes, "run", never_answers)
    assert [micropython.obtain_micropython(SILENT) for _ in range(2)] == [None, None]
    assert len(attempts) == 1


def test_a_release_with_no_raw_repl_is_passed_over(tmp_path, monkeypatch):
    program = tmp_path / "micropython"
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(micropython, "cache_folder", lambda: tmp_path / "cache")
    for version, found in ("(1, 19, 1)", None), ("(1, 28, 0, '')", program):
        program.write_text(f'#!/bin/sh\necho "{version}"')
        program.chmod(0o700)
        assert micropython.find_micropython() == found
