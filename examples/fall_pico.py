# MicroPython: replays fall_sample.csv through the fall model, on a board that is no BENTO kit.
#
#     bento-pack add-model fall.tflite --port PORT
#     mpremote connect PORT cp fall_sample.csv : + run fall_pico.py
import edge_ai

RATE_HZ = 50

(row,) = [row for row in edge_ai.models() if row["name"] == "Fall Detection"]
edge_ai.select(row["index"])
shown = None
with open("fall_sample.csv") as log:
    log.readline()  # The header.
    for count, line in enumerate(log, 1):
        edge_ai.feed([float(value) for value in line.split(",")[1:]])
        result = edge_ai.result()
        if result and result["label"] != shown:
            shown = result["label"]
            print(f"{count / RATE_HZ:.2f} s  {shown}")
