"""The kit's `deepcraft` module: an older way to run row 0, with events in place of results."""

import cm55_link as _link
import edge_ai as _edge_ai
import kit_arguments as _check

EVENT_READY, EVENT_WAKEWORD, EVENT_INTENT, EVENT_TIMEOUT, EVENT_STOPPED, EVENT_ERROR = range(6)
_STATE_IDLE, _STATE_RUNNING, _STATE_ERROR = 0, 1, 3

links = _edge_ai.links


class _Model:
    def __init__(self):
        self._state = _STATE_IDLE
        self._callback = self._seen = None

    def set_event_cb(self, callback):
        self._callback = _check.callback(callback)

    def start(self):
        self._seen = _edge_ai.result()
        if _edge_ai.start():
            self._enter(_STATE_RUNNING, EVENT_READY)
            _link.start_task(_tell_intent)
        else:
            self._enter(_STATE_ERROR, EVENT_ERROR)

    def stop(self):
        _link.stop_task(_tell_intent)
        _edge_ai.stop()
        self._enter(_STATE_IDLE, EVENT_STOPPED)

    def state(self):
        return self._state

    def _enter(self, state, event, value=0):
        self._state = state
        if self._callback:
            self._callback(event, value)


_model = _Model()


def DeepcraftModel():
    return _model


def _tell_intent():
    last = _edge_ai.result()
    if last and last["seq"] != (_model._seen or {}).get("seq"):
        _model._seen = last
        _model._enter(_STATE_RUNNING, EVENT_INTENT, round(100 * last["conf"]) << 8 | last["top"])
