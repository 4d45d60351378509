# MicroPython: turns the verdicts of the model named TITLE into alerts, for twelve seconds.
# `bento-pack verify` prints the line that sets THRESHOLD, fitted to a recording.
import time

import edge_ai

THRESHOLD, STREAK, COOLDOWN_MS = 0.5, 1, 0
TITLE = "Yes or No"
WATCH_MS = 12_000


class Alarm:
    def __init__(self):
        self.hit, self.streak, self.ready_ms = 0, 0, 0

    def hears(self, top, conf, now_ms):
        # Class 0 is the negative one, so it stands for a miss.
        hit = top if conf >= THRESHOLD else 0
        self.streak = self.streak + 1 if hit == self.hit else 1
        self.hit = hit
        if hit and self.streak == STREAK and now_ms >= self.ready_ms:
            self.ready_ms = now_ms + COOLDOWN_MS
            return True
        return False


(row,) = [row for row in edge_ai.models() if row["name"] == TITLE]
last = edge_ai.result()  # The last verdict outlasts the model that gave it.
edge_ai.select(row["index"])
alarm, start = Alarm(), time.ticks_ms()
try:
    while (elapsed := time.ticks_diff(time.ticks_ms(), start)) < WATCH_MS:
        verdict = edge_ai.result()
        if verdict and verdict["index"] == row["index"] and verdict != last:
            last = verdict
            if alarm.hears(verdict["top"], verdict["conf"], elapsed):
                print("alert:", verdict["label"])
        time.sleep_ms(20)  # Well under the time between verdicts, so that none is missed.
finally:
    edge_ai.stop()
