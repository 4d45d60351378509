"""A script's files, imports, tracebacks, clock and heap."""

import pytest

from packager.boards.virtual import script


def test_neighbours_are_imported_and_tracebacks_name_their_files(run, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/__init__.py").write_text("from .sums import twice\n")
    (tmp_path / "tools/sums.py").write_text("from dsp_filters import twice\n")
    (tmp_path / "dsp_filters.py").write_text("twice = lambda x: 2 * x\n")  # We have one, too.
    helper = '\ufeffimport ui\r\nNAME = f"{1}"\r\ndef fail():\r\n    ui.Label("ก", x=0.5)\r\n'
    (tmp_path / "helper.py").write_bytes(helper.encode())
    ran = run("""
        import helper
        from tools import twice
        print(twice(21), f"{helper.NAME}")
        helper.fail()
    """)
    assert ran.has_failed
    assert ran.printed.splitlines() == [
        "42 1",
        "Traceback (most recent call last):",
        '  File "lab.py", line 4, in <module>',
        '  File "/remote/helper.py", line 4, in fail',
        "TypeError: can't convert float to int",
    ]
    assert len(ran.notes) == 1
    assert ran.notes[0].startswith("lab.py, line 3: the kit's MicroPython has no f-strings")


def test_its_files_are_private(run, tmp_path):
    (tmp_path / "marks.csv").write_text("the teacher's")
    ran = run("""
        import os
        os.mkdir("/logs")
        os.chdir("logs")
        with open("../../../log.txt", "w") as log:
            log.write("ล้ม\\n")
        os.rename("/log.txt", "kept.txt")
        show(sorted(os.listdir("../..")), os.stat("kept.txt")[6])
        show(*[bool(raised(open, path, "rb")) for path in ("/../marks.csv", "/remote/marks.csv")])
    """)
    assert ran.shown == [[["boot.py", "logs"], 10], [True, True]]
    assert (tmp_path / "files/logs/kept.txt").read_bytes() == "ล้ม\n".encode()


def test_a_virtual_clock_passes_for_sleeps_and_for_loops_that_watch_it(run):
    ran = run(
        """
        import time
        time.sleep_ms(1500)
        while time.ticks_diff(time.ticks_ms(), 0) < 2000:
            pass
        show(time.ticks_ms() // 10, time.ticks_diff(time.ticks_add(5, -10), 5))
        try:
            time.sleep(3600)
        finally:
            show(time.ticks_ms())
        """,
        seconds=5,
    )
    assert ran.shown == [[200, -10], [5000]]
    assert "Traceback" not in ran.printed


@pytest.mark.parametrize("body", ["pass", "time.sleep(0.5)"])
def test_a_script_that_will_not_stop_is_ended(run, monkeypatch, body):
    monkeypatch.setattr(script, "_SILENT_SECONDS", 0.1)
    monkeypatch.setattr(script, "TIDYING_SECONDS", 0.1)
    loop = f"import time\nwhile True:\n  try: {body}\n  except KeyboardInterrupt: pass"
    ran = run(loop, seconds=0.1)
    assert not ran.has_failed
    assert "ended by force" in ran.notes[0]


@pytest.mark.parametrize("run", ["MicroPython"], indirect=True)
def test_the_links_garbage_does_not_break_up_the_heap(run):
    """These take about 35 KB of the kit's heap."""
    ran = run("""
        import sensors
        samples = []
        for _ in range(1000):
            samples.append(sensors.bmi270.motion()[2])
        show(len(samples), len(bytearray(16_000)))
    """)
    assert ran.shown == [[1000, 16_000]]


@pytest.mark.parametrize("run", ["MicroPython"], indirect=True)
def test_the_heap_stands_for_the_kits(run):
    ran = run("""
        import gc
        gc.collect()
        show(gc.mem_free() // 1024, raised(bytearray, 130_000)[:11])
        kept = bytearray(70_000)
    """)
    assert ran.shown == [[pytest.approx(62, abs=2), "MemoryError"]]
    assert "and the kit's heap is 64 KB" in ran.notes[0]
    ran = run("chain = None\nwhile True:\n  chain = (chain, 0.5)")
    assert ran.has_failed and 'File "lab.py", line 3' in ran.printed
    assert ran.printed.endswith("The kit's heap is 64 KB.\n")
