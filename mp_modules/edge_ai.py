"""The kit's `edge_ai` module, for the virtual board. It runs under MicroPython and CPython."""

import binascii

import cm55_link as _link
import kit_arguments as _check
from cm55_link import call as _call

SENSOR_IMU = 0
SENSOR_RADAR = 1
SENSOR_MIC = 2
CONF_FLOOR = 0.5

_FIRST_SET = 252
_REPEAT_US = 1_000_000

_callback = None
_seen_seq = _told_class = _told_us = None


def links():
    return ("ipc",)


def count():
    return _call("count")


def model(index):
    if not 0 <= _byte(index) < count():
        raise ValueError("edge_ai: no such model")
    return _call("model", index)


def models():
    return [_call("model", index) for index in range(count())]


def select(index):
    """Loads and runs a row or a set. False if it did not load: see diag()["last_init_rc"]."""
    return _call("select", _byte(index))


def start(index=0):
    return select(index)


def stop():
    _call("stop")
    return True


def active():
    return _call("active")


def result():
    """The last verdict of any model, which outlasts stop() and select()."""
    return _call("result")


def latency():
    last = result()
    return last["latency_ms"] if last else 0.0


def unload(index):
    _call("unload", _byte(index))


def set_define(set_index, members):
    return _call("define_set", _byte(set_index), [_byte(member) for member in members])


def diag():
    return _call("diag")


def stage_begin(size):
    if not isinstance(size, int):
        raise TypeError("edge_ai: size must be an int")
    _call("stage_begin", size)


def stage_write(chunk):
    _call("stage_write", binascii.hexlify(chunk).decode())


def stage_load():
    """Success shows as count() rising, and the cause of a refusal in diag()["staged_last_rc"]."""
    _call("stage_load")


def stage_info():
    return _call("stage_info")


def on_result(callback):
    """Calls `callback(result)` when the class changes, and otherwise about once a second."""
    global _callback, _seen_seq, _told_class
    _callback = _check.callback(callback)
    _link.stop_task(_tell_callback)
    if callback:
        _seen_seq, _told_class = (result() or {}).get("seq"), None
        _link.start_task(_tell_callback)


def _tell_callback():
    global _seen_seq, _told_class, _told_us
    callback, last = _callback, result()
    if not last or last["seq"] == _seen_seq:
        return
    _seen_seq, winner = last["seq"], (last["index"], last["top"])
    is_news = winner != _told_class or _link.now_us - _told_us >= _REPEAT_US
    if callback and is_news and last["running"] and active() < _FIRST_SET:
        _told_class, _told_us = winner, _link.now_us
        callback(last)


def _byte(index):
    if not 0 <= _check.integer(index) <= 255:
        raise ValueError("edge_ai: index must be 0..255")
    return int(index)
