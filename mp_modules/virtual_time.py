"""The `time` module on the board's own clock, which may run faster than the computer's."""

import time as _computer

import cm55_link as _link
from kit_arguments import integer as _integer

_TICKS_PERIOD = 1 << 30  # The kit's ticks wrap here.

mktime = _computer.mktime


def sleep(seconds):
    _sleep(round(seconds * 1e6))


def sleep_ms(milliseconds):
    _sleep(_integer(milliseconds) * 1000)


def sleep_us(microseconds):
    _sleep(_integer(microseconds))


def _sleep(microseconds):
    end = _link.call("now") + microseconds
    while _link.now_us < end:
        until = min(end, _link.now_us + _link.TASK_PERIOD_US) if _link.tasks else end
        if pause := _link.call("wait", until):  # A virtual clock jumps, and asks for no pause.
            _computer.sleep(pause / 1e6)


def ticks_us():
    return _link.call("now") % _TICKS_PERIOD


def ticks_ms():
    return _link.call("now") // 1000 % _TICKS_PERIOD


ticks_cpu = ticks_us


def ticks_add(ticks, delta):
    return (ticks + delta) % _TICKS_PERIOD


def ticks_diff(later, earlier):
    half = _TICKS_PERIOD // 2
    return (later - earlier + half) % _TICKS_PERIOD - half


def time_ns():
    return _link.call("date_ns")


def time():
    return time_ns() // 1_000_000_000


def gmtime(seconds=None):
    return _computer.gmtime(int(time() if seconds is None else seconds))


def localtime(seconds=None):
    return _computer.localtime(int(time() if seconds is None else seconds))
