# MicroPython: a fall alarm with a screen. Tap Start, then press Fall on the bench.
# It runs unchanged on the kit and on the virtual board:
#
#     bento-pack sim --screen --run fall_screen.py
import math
import time

import edge_ai
import gpio
import lcd
import sensors
import ui

TITLE = "Fall Detection"
GREEN, RED, BLUE, GREY, CARD = 0x50D890, 0xFF6B6B, 0x6BC7FF, 0x9AA8BD, 0x16203A
RED_LED, GREEN_LED = 2, 4
GRAVITY = 9.81

rows = [row for row in edge_ai.models() if row["name"] == TITLE]
if not rows:
    raise OSError("no row is called " + TITLE + ": run bento-pack add-model fall.tflite")
row = rows[0]

ui.screen()
lcd.clear()
lcd.print("<h2>Fall alarm</h2>")
ui.Label("Fall alarm", x=20, y=16, value=28)
ui.Label("เตือนเมื่อมีคนล้ม", x=180, y=24, color=GREY)
start = ui.Button("Start", x=520, y=12, w=120, h=44, color=GREEN)
leave = ui.Button("Exit", x=652, y=12, w=120, h=44, color=0x33415C)

card = ui.Panel(x=20, y=72, w=270, h=150, color=CARD)
ui.Label("Verdict", x=20, y=16, value=16, color=GREY, parent=card)
verdict = ui.Seg7("waiting", x=20, y=46, color=GREY, parent=card)
score = ui.Bar(x=20, y=110, w=230, h=16, color=RED, parent=card)
tally = ui.Panel(x=20, y=236, w=270, h=96, color=CARD)
ui.Label("Falls", x=20, y=16, value=16, color=GREY, parent=tally)
count = ui.Seg7("0", x=20, y=46, color=BLUE, parent=tally)

chart = ui.Chart(x=306, y=72, w=466, h=260, min=0, max=400, color=BLUE)
score_line = chart.add_series(RED)
ui.Label("load, 0 to 4 g", x=322, y=82, value=14, color=BLUE)
ui.Label("score for a fall", x=440, y=82, value=14, color=RED)
needed = ui.Label("Alarm from 50 %", x=20, y=358, value=16, color=GREY)
threshold = ui.Slider(x=180, y=360, w=300, min=10, max=100, value=50)


def show(is_fall):
    verdict.text("FALL" if is_fall else "normal")
    verdict.color(RED if is_fall else GREEN)
    gpio.led(RED_LED).value(is_fall)
    gpio.led(GREEN_LED).value(not is_fall)


def peak_load():
    """The largest acceleration in the next 100 ms, in g."""
    peak = 0
    for _ in range(5):
        ax, ay, az = sensors.bmi270.acceleration()
        peak = max(peak, math.sqrt(ax * ax + ay * ay + az * az) / GRAVITY)
        time.sleep_ms(20)
    return peak


def watch():
    falls, percent, was_fall = 0, 0, False
    stale = edge_ai.result()  # The last verdict outlasts the model that gave it.
    while True:
        for event in ui.poll():
            if event["handle"] == leave.id():
                return falls
            if event["handle"] == start.id() and not edge_ai.select(row["index"]):
                raise OSError("the model did not load")
            if event["handle"] == threshold.id():
                needed.text("Alarm from " + str(event["value"]) + " %")
        result = edge_ai.result()
        if result and result != stale and result["index"] == row["index"]:
            percent = round(100 * result["scores"][1])  # The screen takes only integers.
            is_fall = percent >= threshold.value()
            if is_fall and not was_fall:
                falls += 1
                count.text(str(falls))
                ui.tone(81, ui.WAVE_SINE, 100, 300)
                lcd.print("<span class=error>Fall</span> number", falls)
            was_fall = is_fall
            score.value(percent)
            show(is_fall)
        chart.value(round(100 * peak_load()))
        chart.set_next(score_line, 4 * percent)


try:
    print("Falls counted:", watch())
finally:
    edge_ai.stop()
