"""The kit's `edge_ai`, for models that bento-pack made into modules.

There is no engine here to read a sensor, so the script gives each frame to `feed()`.
"""

import gc
import json
import os
import sys
import time

SENSOR_IMU = 0
SENSOR_RADAR = 1
SENSOR_MIC = 2
CONF_FLOOR = 0.5

_MARK = b"\n# bento-pack "
_SEAL_BYTES = 86  # The mark, the size of the facts before it, and a hash.
_REPEAT_MS = 1000
_MOST_COPIED = 256  # As a list, a larger output such as an image could fill the heap.

_built_in = {}
_row = _module = _callback = _told = _told_at = _scores = _scored_row = None
_imported_here = _streams = False
_seq = _micros = 0


def register(name):
    """Lists a module that is built into the firmware. Files are found without it."""
    module = __import__(name)
    _built_in[name] = {"title": module.title, "labels": module.labels, "sensor": None}


def models():
    return [row for _, row in _modules()]


def count():
    return len(models())


def model(index):
    return _find(index)[1]


def select(index):
    """Loads a model in the place of the last, and starts it on an empty window."""
    global _row, _module, _imported_here, _streams
    name, row = _find(index)
    if not _module or _module.__name__ != name:
        stop()
        gc.collect()
        _imported_here = name not in sys.modules
        _module = __import__(name)
    _module.reset()
    _row, _streams = row, hasattr(_module, "enqueue")
    return True


def start(index=0):
    return select(index)


def stop():
    """The model's memory is freed, unless the script has imported it too."""
    global _row, _module, _streams
    if _module and _imported_here:
        sys.modules.pop(_module.__name__, None)
    _row, _module, _streams = None, None, False
    return True


def active():
    return _row["index"] if _row else -1


def feed(frame):
    """One frame, or many. A model with no window takes its whole input, or a list of its inputs."""
    started = time.ticks_us()
    if _streams:
        _module.enqueue(frame)
        while _streams and (scores := _module.dequeue()) is not None:  # A callback may stop it.
            _publish(scores, started)
    elif _row:
        scores = _module.predict(*frame) if len(_module.inputs) > 1 else _module.predict(frame)
        _publish(scores[0] if len(_module.outputs) > 1 else scores, started)


def result():
    """The last verdict of any model, which outlasts stop() and select()."""
    if not _seq:
        return None
    labels = _scored_row["labels"]
    scores = list(_scores) if len(_scores) <= _MOST_COPIED else _scores
    if len(scores) == 1 and len(labels) == 2:
        scores.insert(0, 1 - scores[0])
    top = max(range(len(scores)), key=lambda index: scores[index])
    return {
        "index": _scored_row["index"],
        "label": labels[top] if top < len(labels) else None,
        "top": top,
        "conf": scores[top],
        "scores": scores,
        "latency_ms": latency(),
        "seq": _seq,
        "running": _row is not None,
    }


def latency():
    return _micros / 1000


def on_result(callback):
    """feed() calls `callback(result)` when the class changes, and otherwise about once a second."""
    global _callback, _told
    if callback is not None and not callable(callback):
        raise TypeError("edge_ai: callback must be callable or None")
    _callback, _told = callback, None


def _modules():
    """The name of each module, and its row."""
    found = _built_in.copy()
    for folder in sys.path:
        for file in _files(folder):
            name = file[:-4]
            if file.endswith(".mpy") and file[0] != "_" and name not in found:
                found[name] = _facts(folder.rstrip("/") + "/" + file if folder else file)
    rows = []
    for name in sorted(found):
        if facts := found[name]:
            row = {"index": len(rows), "name": facts["title"], "sensor": facts["sensor"]}
            row["labels"] = list(facts["labels"])
            rows.append((name, row))
    return rows


def _find(index):
    modules = _modules()
    if not 0 <= index < len(modules):
        raise ValueError("edge_ai: no such model")
    return modules[index]


def _publish(scores, started):
    global _scores, _scored_row, _seq, _micros, _told, _told_at
    _micros = time.ticks_diff(time.ticks_us(), started)
    _scores, _scored_row, _seq = scores, _row, _seq + 1
    if _callback:
        last, now = result(), time.ticks_ms()
        verdict = last["index"], last["top"]
        if verdict != _told or time.ticks_diff(now, _told_at) >= _REPEAT_MS:
            _told, _told_at = verdict, now
            _callback(last)


def _files(folder):
    try:
        return os.listdir(folder or os.getcwd())
    except OSError:
        return ()


def _facts(path):
    """What bento-pack wrote at the end of a module. None for any other file."""
    try:
        with open(path, "rb") as file:
            end = max(os.stat(path)[6] - _SEAL_BYTES, 0)
            file.seek(end)
            if file.read(len(_MARK)) != _MARK:
                return None
            size = int(file.read(6).decode(), 10)
            file.seek(end - size)
            return json.loads(file.read(size).decode())
    except (OSError, ValueError):
        return None
