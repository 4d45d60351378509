"""Calls the rest of the virtual board, whose end of the link is packager/boards/virtual/link.py.

Every reply tells the board's time, so this is also where background tasks get their turn.
"""

import _thread
import builtins
import json
import sys
import time

TASK_PERIOD_US = 20_000
_QUIET_US = 50_000  # After this long with no call from the script, a thread runs the tasks.

now_us = 0  # The board's time at the last reply.
tasks = []
was_interrupted = False  # The host has told the script to stop.

_replies = _requests = None
_lock = _thread.allocate_lock()
_main_thread = _thread.get_ident()
_serial = _main_called_us = _tasks_due_us = 0
_tasks_running = _thread_started = False


def connect(replies, requests):
    global _replies, _requests
    _replies, _requests = replies, requests


def call(function, *arguments):
    global now_us, was_interrupted
    in_main = _thread.get_ident() == _main_thread
    with _lock:
        now_us, error, value = _exchange(in_main, function, arguments)
        has_turn = not error and _take_tasks_turn(in_main)
    if error:
        was_interrupted = was_interrupted or error[0] == "KeyboardInterrupt"
        raise getattr(builtins, error[0])(error[1])
    if has_turn:
        _run_tasks()
    return value


def start_task(task):
    """`task()` runs every 20 ms, between the script's own calls, as a kit's callbacks do."""
    global _thread_started
    stop_task(task)
    tasks.append(task)
    if not _thread_started:
        _thread_started = True
        _thread.start_new_thread(_keep_tasks_running, ())


def stop_task(task):
    if task in tasks:
        tasks.remove(task)


def _exchange(in_main, function, arguments):
    global _serial
    _serial += 1
    request = json.dumps([_serial, in_main, function, arguments])
    _requests.write(b"\x1e" + request.encode() + b"\n")
    heading = b"#%d " % _serial
    while True:
        line = _replies.readline()  # Ctrl-C may have left all or part of an earlier reply unread.
        if not line:
            raise OSError("edge_ai: model link timeout")
        if line.startswith(heading):
            return json.loads(_replies.read(int(line[len(heading) :])))


def _take_tasks_turn(in_main):
    global _main_called_us, _tasks_due_us, _tasks_running
    if in_main:
        _main_called_us = now_us
    elif now_us - _main_called_us < _QUIET_US:
        return False
    if _tasks_running or not tasks or now_us < _tasks_due_us:
        return False
    _tasks_running, _tasks_due_us = True, now_us + TASK_PERIOD_US
    return True


def _run_tasks():
    global _tasks_running
    try:
        for task in tasks[:]:
            try:
                task()
            except Exception as error:  # On a kit, too, the script outlives a callback's error.
                sys.print_exception(error)
    finally:
        _tasks_running = False


def _keep_tasks_running():
    """For the prompt, and for a script that waits for a callback in an empty loop."""
    try:
        while True:
            time.sleep(TASK_PERIOD_US / 1e6)
            if tasks:
                call("now")
    except OSError:  # The board has been turned off.
        pass
