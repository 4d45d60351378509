"""Every use of the firmware's `stage_*` calls. Their signatures are inferred from their names."""

import base64
import time
from typing import Any

from packager.base.errors import PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards.check import POLL_SECONDS, POWER_CYCLE
from packager.boards.repl import Repl, ScriptError
from packager.outputs.staged.container import CAPACITY, MAX_LOADS, Container, Refusal
from packager.outputs.staged.make import REBUILD_INSTEAD

CHUNK_BYTES = 192  # A quarter more as text. The board's heap is small, and may be in pieces.
LOAD_SECONDS = 20.0  # The other core does the loading, and tries one arena size after another.

_BEGIN = "edge_ai.stage_begin({size})"
_WRITE = "edge_ai.stage_write(binascii.a2b_base64('{text}'))"
_LOAD = "edge_ai.stage_load()"
_INFO = "edge_ai.stage_info()"
_NEEDED = ("stage_begin", "stage_write", "stage_load", "stage_info", "diag")

_OTHER_FIRMWARE = f"This firmware is not the one that `stage` was written for. {REBUILD_INSTEAD}"
_EXPLANATIONS: dict[int, tuple[str, str]] = {
    Refusal.BAD_CONTAINER: (
        "the container's magic, version, bounds or CRC is wrong",
        f"Try again. If it fails again, the firmware reads another format. {REBUILD_INSTEAD}",
    ),
    Refusal.FULL_OR_DUPLICATE: (
        f"the name is taken, or there is no room: the loader takes {MAX_LOADS} models at most",
        f"Rows last until a reset. {POWER_CYCLE}",
    ),
    Refusal.INIT_FAILED: (
        "TFLite-Micro could not set the model up",
        f"The heap may be full, as staged models are never freed. {POWER_CYCLE} If it fails "
        f"again, the runtime cannot run this model. {REBUILD_INSTEAD}",
    ),
    Refusal.SENSOR: ("it does not feed staged models from the IMU", _OTHER_FIRMWARE),
    Refusal.AXES: ("its IMU feed does not have X and Y negated", _OTHER_FIRMWARE),
    Refusal.RATE: ("its IMU feed does not run at 50 Hz", _OTHER_FIRMWARE),
    Refusal.FRAME_WIDTH: ("its IMU frames are not six floats", _OTHER_FIRMWARE),
}


class LoaderRefusal(PackError):
    def __init__(self, title: str, code: int) -> None:
        cause, advice = _EXPLANATIONS.get(code, ("the code is not a known one", _OTHER_FIRMWARE))
        super().__init__(f'The board refused "{title}" with loader code {code}: {cause}.', advice)
        self.code = code


class StagingCalls:
    def __init__(self, repl: Repl) -> None:
        """Raises if the firmware lacks a call. `edge_ai` must have been imported."""
        self._repl = repl
        if missing := self._call(f"[n for n in {_NEEDED} if not hasattr(edge_ai, n)]"):
            raise PackError(f"This board's edge_ai has no {', '.join(missing)}.", _OTHER_FIRMWARE)
        self._call("import binascii")
        info = self._call(_INFO)
        reported = info.get("capacity") if isinstance(info, dict) else None
        self.capacity = reported if isinstance(reported, int) and reported > 0 else CAPACITY

    def load(self, container: Container, interaction: Interaction = SILENT) -> None:
        """Returns once the registry has grown."""
        data = container.encode()
        rows, rejects, _ = self._progress()
        self._command(_BEGIN.format(size=len(data)))
        for start in range(0, len(data), CHUNK_BYTES):
            interaction.progress(f"{start / len(data):.0%} of {len(data):,} bytes")
            text = base64.b64encode(data[start : start + CHUNK_BYTES]).decode()
            self._command(_WRITE.format(text=text))
        try:
            self._command(_LOAD)
        except PackError:
            if self._progress()[1] == rejects:  # Otherwise the loader's code says more.
                raise
        deadline = time.monotonic() + LOAD_SECONDS
        while time.monotonic() < deadline:
            rows_now, rejects_now, code = self._progress()
            if rows_now > rows:
                return
            if rejects_now != rejects:
                raise LoaderRefusal(container.title, code)
            time.sleep(POLL_SECONDS)
        raise PackError(
            f'The board neither loaded nor refused "{container.title}" in {LOAD_SECONDS:g} s.',
            f"{POWER_CYCLE} If it happens again: {_OTHER_FIRMWARE}",
        )

    def _progress(self) -> tuple[int, int, int]:
        """How many rows there are, how many loads were refused, and the last load's code."""
        rows, counters = self._call("edge_ai.count(), edge_ai.diag()")
        return rows, counters.get("staged_rejects", 0), counters.get("staged_last_rc", 0)

    def _command(self, call: str) -> None:
        """What a call returns on success is not known, so only a plain failure counts as one."""
        returned = self._call(f"repr({call})", shown=call)
        if returned == "False" or returned.startswith("-"):
            raise PackError(f"{_name(call)} returned {returned}.", _OTHER_FIRMWARE)

    def _call(self, expression: str, shown: str = "") -> Any:
        try:
            return self._repl.call(expression)
        except ScriptError as error:
            problem = f"{_name(shown or expression)} raised {error.kind}: {error.message}."
            raise PackError(problem, _OTHER_FIRMWARE) from None


def _name(call: str) -> str:
    return f"{call.partition('(')[0]}()"
