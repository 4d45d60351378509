"""Measures `sim --screen` in Chromium: a tap's delay, and a chart at 50 Hz over a long run.

Run `python -m scripts.benchmark_screen [SECONDS]` in the project's folder. Ten minutes by default.
"""

import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.support.screens import chromium, running_screen

# Each turn adds a point and shows the time. The script and the page read the same wall clock.
LAB = """
import edge_ai, math, time, ui
edge_ai.select(0)
button, chart, stamp = ui.Button("Tap"), ui.Chart(x=10, y=80, w=600, h=250), ui.Seg7("0 0")
turns, due = 0, time.ticks_ms()
while True:
    for event in ui.poll():
        print("tapped", time.time_ns() // 1000000)
    turns += 1
    chart.value(int(50 + 45 * math.sin(turns / 5)))
    stamp.text("%d %d" % (turns, time.time_ns() // 1000000))
    due = time.ticks_add(due, 20)
    time.sleep_ms(max(0, time.ticks_diff(due, time.ticks_ms())))
"""
WATCH = """() => {
    const stamp = document.querySelector(".Seg7");
    window.lags = [];
    new MutationObserver(() => requestAnimationFrame(() => {
        lags.push(Date.now() - stamp.textContent.split(" ")[1]);
    })).observe(stamp, { childList: true, subtree: true });
}"""
TAP = "() => { const at = Date.now(); document.querySelector('.Button button').click(); return at }"
TAPS = 100
WARM_UP_SECONDS = 10


def memory(process, devtools):
    """Of `sim` and its children; and the page's heap and nodes, once it has collected garbage."""
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [[*map(int, line.split())] for line in listed.splitlines()]
    kilobytes = sum(rss for pid, parent, rss in rows if process.pid in (pid, parent))
    devtools.send("HeapProfiler.collectGarbage")
    page = {m["name"]: m["value"] for m in devtools.send("Performance.getMetrics")["metrics"]}
    heap = page["JSHeapUsedSize"] / 2**20
    return f"sim {kilobytes / 1024:.1f} MB; page heap {heap:.1f} MB, {page['Nodes']:.0f} nodes"


def spread(delays):
    median, high, worst = np.percentile(delays, [50, 99, 100])
    return f"median {median:.0f} ms, 99th percentile {high:.0f} ms, worst {worst:.0f} ms"


def measure(page, process, seconds):
    stamp, devtools = page.locator(".Seg7"), page.context.new_cdp_session(page)
    stamp.wait_for(timeout=120_000)
    devtools.send("Performance.enable")
    time.sleep(WARM_UP_SECONDS)
    print("Memory at the start:", memory(process, devtools))
    page.evaluate(WATCH)
    first, tapped, lags = stamp.text_content(), [], []
    for _ in range(TAPS):
        tapped.append(page.evaluate(TAP))
        time.sleep(seconds / TAPS)
        lags.append(page.evaluate("lags.splice(0)"))
    turns, milliseconds = np.int64(stamp.text_content().split()) - np.int64(first.split())
    heard = np.int64(re.findall(r"tapped (\d+)", page.locator("#output").text_content()))
    print("Memory at the end:  ", memory(process, devtools))
    print(
        f"Chart: {1000 * turns / milliseconds:.2f} points a second for {milliseconds / 1000:.0f} s"
    )
    print("Script to page, first tenth:", spread(np.hstack(lags[: TAPS // 10])))
    print("Script to page, last tenth: ", spread(np.hstack(lags[-TAPS // 10 :])))
    print(f"Tap to script, {len(heard)} of {TAPS} heard:", spread(heard - tapped))


def main():
    with TemporaryDirectory() as folder:
        Path(folder, "lab.py").write_text(LAB)
        with (
            running_screen(Path(folder), "--run", "lab.py") as (process, address),
            chromium() as browser,
        ):
            page = browser.new_page()
            page.goto(address)
            measure(page, process, float(sys.argv[1]) if sys.argv[1:] else 600)


if __name__ == "__main__":
    main()
