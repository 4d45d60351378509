"""Answers one interpreter's calls. The other end is `mp_modules/cm55_link.py`.

A request is a record separator, then a line of JSON: [serial, is the main thread, function,
arguments]. A reply is a line with the serial and a length, then JSON: [time, error, value].
"""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any

from packager.base.errors import PackError
from packager.boards.virtual.hardware import Hardware

REQUEST_MARK = b"\x1e"

_PASSED_ON = (ValueError, RuntimeError, OSError)  # The script sees these as its own call's.


class Link:
    def __init__(self, hardware: Hardware, **own_calls: Callable[..., Any]) -> None:
        """`own_calls` are those that depend on what the interpreter was started for."""
        self._hardware, self._clock = hardware, hardware.clock
        self._calls: dict[str, Callable[..., Any]] = {
            "now": lambda: self._clock.now,
            "date_ns": lambda: self._clock.date_ns,
            "wait": self._clock.wait,
            "neighbour_kind": lambda name: None,
            "reset": hardware.forget_script,
            **own_calls,
        }
        self._to_raise: str | None = None
        self._answered_at: float | None = None  # None before the first call, and during each.

    @property
    def silent_seconds(self) -> float:
        """How long the script has gone without a call."""
        answered_at = self._answered_at
        return 0.0 if answered_at is None else time.monotonic() - answered_at

    def raise_in_script(self, exception: type[BaseException]) -> None:
        """The script's next call, or the one that it is in, raises this."""
        self._to_raise = exception.__name__

    def serve(
        self,
        lines: Iterable[bytes],
        send: Callable[[bytes], None],
        on_other_text: Callable[[bytes], None] = lambda text: None,
    ) -> None:
        for line in lines:
            other_text, _, request = line.partition(REQUEST_MARK)
            if other_text:
                on_other_text(other_text)
            if request.endswith(b"\n"):
                send(self.answer(request))

    def answer(self, request: bytes) -> bytes:
        serial, in_main, function, arguments = json.loads(request.decode(errors="replace"))
        if in_main:
            self._answered_at = None
            self._clock.count_call()
        error, value = (
            (None, None) if in_main and self._to_raise else self._try(function, arguments)
        )
        if in_main:
            if self._to_raise:
                error, self._to_raise = (self._to_raise, ""), None
            self._answered_at = time.monotonic()
        body = json.dumps([self._clock.now, error, value], ensure_ascii=False) + "\n"
        encoded = body.encode(errors="replace")
        return b"#%d %d\n" % (serial, len(encoded)) + encoded

    def _try(self, function: str, arguments: list[Any]) -> tuple[tuple[str, str] | None, Any]:
        """An error is the name of a built-in exception, and its message."""
        try:
            if function in self._calls:
                return None, self._calls[function](*arguments)
            return None, self._hardware.call(function, *arguments)
        except PackError as error:
            return ("OSError", error.problem), None
        except _PASSED_ON as error:
            kind = next(kind for kind in _PASSED_ON if isinstance(error, kind))
            return (kind.__name__, str(error)), None
