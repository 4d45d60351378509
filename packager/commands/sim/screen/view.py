"""What the page is told: each part of the state when it changes, and each new item of a journal."""

from dataclasses import asdict
from typing import Any

import numpy as np

from packager.boards.virtual.bench.controls import ACTIONS, CONDITIONS
from packager.boards.virtual.engine import STEPS_PER_SECOND
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.journal import Bookmark, Journal
from packager.commands.sim.live import LiveBoard
from packager.engine.contract import Sensor
from packager.engine.feed import IMU_FEED_TO_SENSORS

PLOTTED_STEPS = 6 * STEPS_PER_SECOND
PLOTTED_VERDICTS = 60

_CONTROLS = {
    "actions": {name: {"title": a.title, "sensor": a.sensor} for name, a in ACTIONS.items()},
    "conditions": {name: asdict(condition) for name, condition in CONDITIONS.items()},
}


class Plots:
    """The feed, boiled down to a point for each step, and the scores. Every page shares them."""

    def __init__(self) -> None:
        self.feeds: dict[Sensor, Journal[list[float]]] = {s: Journal(PLOTTED_STEPS) for s in Sensor}
        self.verdicts: Journal[dict[str, Any]] = Journal(PLOTTED_VERDICTS)

    def follow(self, hardware: Hardware) -> None:
        self.verdicts.clear()
        hardware.engine.frame_listeners.append(self._add_point)
        hardware.engine.result_listeners.append(lambda result, _: self.verdicts.add(result))

    def _add_point(self, sensor: Sensor, frames: np.ndarray) -> None:
        """The acceleration as a script reads it. For the other sensors, half of the swing."""
        is_imu = sensor is Sensor.IMU
        point = (frames[-1] * IMU_FEED_TO_SENSORS)[:3] if is_imu else [np.ptp(frames) / 2]
        self.feeds[sensor].add([round(float(value), 4) for value in point])


class View:
    """One page's. It remembers what that page has been told."""

    def __init__(self, board: LiveBoard, plots: Plots) -> None:
        self._board, self._plots = board, plots
        self._told: dict[str, Any] = {}
        self._bookmarks: dict[str, Bookmark] = {}

    def news(self) -> dict[str, Any]:
        hardware = self._board.hardware
        state = self._state(hardware)
        news = {part: value for part, value in state.items() if self._told.get(part) != value}
        self._told |= state
        for name, journal in self._journals(hardware).items():
            items, is_fresh, self._bookmarks[name] = journal.since(self._bookmarks.get(name))
            if items or is_fresh:
                news[name] = {"items": items, "fresh": is_fresh}
        return news

    def _state(self, hardware: Hardware | None) -> dict[str, Any]:
        board, scripts = self._board, self._board.scripts
        state = {
            "controls": _CONTROLS,
            "board": {"label": board.simulation.board.label, "port": board.port},
            "bench": {"conditions": {**board.bench.conditions}, "playing": board.bench.playing},
            "script": {
                "choices": [*board.script_choices],
                "name": scripts.path and scripts.path.name,
                "state": scripts.state,
            },
        }
        if not hardware:
            return state
        engine, screen = hardware.engine, hardware.screen
        rows = [{**row, "stand_in": engine.stand_ins.covers(row)} for row in board.models]
        state["models"] = {"rows": rows, "active": engine.active}
        with hardware.lock:
            state["leds"], state["theme"] = [*hardware.leds], hardware.console.theme
            state["widgets"] = [
                {
                    **widget.as_json(),
                    "key": widget.serial,
                    "visible": widget.is_visible and screen.has_appeared(widget),
                    "listens": widget.extra_events,
                }
                for widget in screen
            ]
        return state

    def _journals(self, hardware: Hardware | None) -> dict[str, Journal]:
        journals: dict[str, Journal] = {"log": self._board.log, "verdicts": self._plots.verdicts}
        journals |= {sensor.value: journal for sensor, journal in self._plots.feeds.items()}
        if hardware:
            journals |= {"console": hardware.console.printed, "tones": hardware.tones}
        return journals
