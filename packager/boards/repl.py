"""Evaluating expressions on a board, over a link that may lose bytes or carry noise."""

import itertools
import json
import random
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from importlib.resources import files
from typing import Any

from packager.base.errors import PackError

ATTEMPTS = 4
CALL_SECONDS = 20.0  # A select may block for 15, and the first read of a sensor for 16.

_NAMESPACE = "_bento_pack"  # The one global that the user's REPL sees while we work.


class ScriptError(PackError):
    """The board raised an exception: `kind` is the name of its class."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"The board raised {kind}: {message}")
        self.kind = kind
        self.message = message


class GarbledError(PackError):
    def __init__(self) -> None:
        super().__init__(
            f"The board's replies were damaged or missing {ATTEMPTS} times running.",
            "Close other programs that use the port, and try another cable, with no hub.",
        )


class Repl(ABC):
    boot_seconds = 0.0  # How long the engine may take to answer once Python does.
    select_spacing_seconds = 0.0
    last_select = float("-inf")  # By time.monotonic().

    def __init__(self) -> None:
        self._tokens = itertools.count(random.randrange(1 << 29))
        self._caller_loaded = False

    @abstractmethod
    def run(self, code: str, timeout: float) -> str:
        """Runs ASCII `code` and gives what it printed: nothing, if it raised or was garbled."""

    def call(self, expression: str, timeout: float = CALL_SECONDS) -> Any:
        """Evaluates `expression`, or an `import` statement, once. The value comes through JSON."""
        source, token = expression.encode(), next(self._tokens)
        request = f"{_NAMESPACE}['answer']({token},{len(source)},{sum(source)},{source!r})"
        for _ in range(ATTEMPTS):
            self._caller_loaded = self._caller_loaded or self._load_caller()
            if not self._caller_loaded:
                continue
            reply = _intact_reply(self.run(request, timeout), token)
            if reply and "error" in reply:
                raise ScriptError(reply["error"], reply["message"])
            if reply:
                return reply["value"]
        raise GarbledError

    def soft_reset(self) -> None:
        """Empties the heap, and does not run main.py. Never for a kit, which would run it."""
        raise NotImplementedError

    def tidy(self) -> None:
        """Gives the board its memory back."""
        if self._caller_loaded:
            with suppress(PackError):
                self.run(f"del {_NAMESPACE}", 1.0)

    def _load_caller(self) -> bool:
        source = files("mp_modules").joinpath("caller.py").read_bytes()
        check = f"(len(s),sum(s))=={len(source), sum(source)}"
        load = f"(lambda s:{check} and not exec(s.decode(),{_NAMESPACE}))({source!r})"
        printed = self.run(f"{_NAMESPACE}={{}};print('loaded',{load})", 2.0)
        return "loaded True" in printed


def _intact_reply(printed: str, token: int) -> dict[str, Any] | None:
    found = re.search(rf"<{token} (\d+) (\d+) ((?:[0-9a-f]{{2}})+)>", printed)
    if not found:
        return None
    reply = bytes.fromhex(found[3])
    if (len(reply), sum(reply)) != (int(found[1]), int(found[2])):
        return None
    return json.loads(reply.decode(errors="replace"))
