"""What `--tap` and `--bench` ask for: something to do, and when."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from packager.base.errors import InputError
from packager.boards.virtual.bench.controls import check_control
from packager.boards.virtual.display import taps
from packager.boards.virtual.hardware import Hardware
from packager.recordings.table import parse_number


@dataclass(frozen=True)
class Cue(ABC):
    typed: str
    seconds: float  # From the script's start.

    @abstractmethod
    def play(self, hardware: Hardware) -> None: ...


@dataclass(frozen=True)
class Tap(Cue):
    target: str

    def play(self, hardware: Hardware) -> None:
        with hardware.lock:
            taps.tap(hardware.screen, self.target, self.seconds)


@dataclass(frozen=True)
class BenchChange(Cue):
    name: str
    value: float | None

    def play(self, hardware: Hardware) -> None:
        hardware.engine.bench.control(self.name, self.value)


def parse_tap(typed: str) -> Tap:
    target, seconds = _split(typed, '--tap "Load@1.5"')
    return Tap(typed, seconds, target)


def parse_bench_change(typed: str) -> BenchChange:
    example = "--bench shake@2 or --bench humidity=80@2"
    control, seconds = _split(typed, example)
    name, has_value, digits = control.strip().lower().partition("=")
    value = parse_number(digits) if has_value else None
    if has_value and value is None:
        raise InputError(f'"{digits}" in "{typed}" is not a number.', f"Write it as in {example}.")
    check_control(name, value)
    return BenchChange(typed, seconds, name, value)


def _split(typed: str, example: str) -> tuple[str, float]:
    """At the last @, since a widget's text may hold one too."""
    what, _, when = typed.rpartition("@")
    seconds = parse_number(when)
    if not what or seconds is None or seconds < 0:
        raise InputError(
            f'"{typed}" does not say what to do and when.',
            f"End it with @ and the seconds from the start, as in {example}.",
        )
    return what, seconds
