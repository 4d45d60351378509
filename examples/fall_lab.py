# MicroPython: watches the fall model for twelve seconds, and prints each change of verdict.
# It runs unchanged on the kit and on the virtual board:
#
#     mpremote connect PORT resume run fall_lab.py
import time

import edge_ai

TITLE = "Fall Detection"
WATCH_MS = 12_000


def find_row(title):
    # An index depends on what else is installed, so look the row up by name.
    for row in edge_ai.models():
        if row["name"] == title:
            return row
    raise OSError("no row is called " + title + ": run bento-pack add-model fall.tflite")


def watch(row):
    stale = edge_ai.result()  # The last verdict outlasts the model that gave it.
    if not edge_ai.select(row["index"]):
        raise OSError("the model did not load: init gave " + str(edge_ai.diag()["last_init_rc"]))
    start, shown = time.ticks_ms(), None
    while (elapsed := time.ticks_diff(time.ticks_ms(), start)) < WATCH_MS:
        verdict = edge_ai.result()
        is_ours = verdict and verdict != stale and verdict["index"] == row["index"]
        if is_ours and verdict["label"] != shown:
            shown = verdict["label"]
            print(elapsed // 100 / 10, "s:", shown, round(verdict["conf"] * 100), "%")
        time.sleep_ms(50)  # On the kit, a script that never sleeps cannot be interrupted.


try:
    watch(find_row(TITLE))
finally:
    edge_ai.stop()
