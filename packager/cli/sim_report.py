"""Prints what happens on the virtual board, for a person or as lines of JSON."""

import json
import os
import sys

from packager.cli import terminal
from packager.cli.board_report import verdict_text
from packager.cli.terminal import Terminal, out, printable, printable_lines
from packager.commands.sim.headless import Outcome
from packager.commands.sim.simulation import Change


class SimReport(Terminal):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def note(self, text: str) -> None:
        super().note(printable_lines(text))

    def show_ready(self, board: str, port: str | None, address: str | None = None) -> None:
        if self.as_json:
            page = {"address": address} if address else {}
            out.print(json.dumps({"board": board, "port": port, **page}))
            return
        out.print(f"Running {board} on {port}" if port else f"Running {board}.")
        if address:
            out.print(f"Its screen is at {address}")
        if port:
            out.print(f"In another terminal: mpremote connect {port}")
        elif not address:
            out.print("It has no serial port: use --run for a script.")
        out.print("Ctrl-C stops it.")

    def show_change(self, change: Change) -> None:
        if self.as_json:
            out.print(json.dumps(vars(change)))
        else:
            name = printable(change.name)
            out.print(f"{change.seconds:7.2f} s  {name}: {verdict_text(change.result)}")

    def show_output(self, text: str) -> None:
        """With --json, standard output holds nothing but JSON."""
        print(text, end="", file=sys.stderr if self.as_json else sys.stdout, flush=True)

    def show_outcome(self, outcome: Outcome) -> None:
        """Raises if the run failed."""
        if self.as_json:
            out.print(json.dumps(outcome.as_json()))
            terminal.has_printed_json = True  # It holds the error, so no other line follows.
        elif not outcome.failure:
            _show_list(f"The screen at {outcome.seconds:g} s", outcome.screen_lines)
            _show_list("The console", outcome.console)
            _show_list("Tones", [_tone_text(tone) for tone in outcome.tones])
        for path in outcome.files:
            self.note(f"The script wrote {os.path.relpath(path)}")
        if outcome.failure:
            raise type(outcome.failure)(printable_lines(str(outcome.failure)))


def _show_list(title: str, lines: list[str]) -> None:
    if lines:
        out.print("\n  ".join([f"{title}:", *map(printable, lines)]))


def _tone_text(tone: dict) -> str:
    sound = "effect {effect}" if "effect" in tone else "note {note}, {wave}, {ms} ms"
    return ("{seconds:.2f} s  " + sound).format_map(tone)
