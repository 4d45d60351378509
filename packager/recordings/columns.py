"""What a column's heading says: which quantity it holds, and in which unit."""

import re
import unicodedata
from dataclasses import dataclass

LABEL, TIME = "label", "time"

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

# Spellings, once all but letters and digits are gone.
_UNIT_SPELLINGS = {
    "g": "g|gs",
    "mg": "mg",
    "m/s2": "mp?s(ec)?2|mss",
    "deg/s": "deg(rees?)?(per)?s(ec|econd)?1?|dps",
    "mdeg/s": "mdegs|mdps",
    "rad/s": "rad(ians?)?(per)?s(ec|econd)?1?",
    "s": "s|secs?|seconds?",
    "ms": "ms|msec|millis|milliseconds?",
    "us": "[uμ]s|micros|microseconds?",
    "ns": "ns|nanoseconds?",
}
_ACCEL, _GYRO = "a|accl?|accel|accelerometer|acceleration", "g|gyro?|gyroscope"
_NAMES = {
    **{f"a{axis}": f"({_ACCEL}){axis}(axis)?|{axis}(axis)?({_ACCEL})" for axis in "xyz"},
    **{f"g{axis}": f"({_GYRO}){axis}(axis)?|{axis}(axis)?({_GYRO})" for axis in "xyz"},
    LABEL: "labels?|class|activity|gesture",
    TIME: "t|ts|time|timestamp|elapsed|ticks",
}
_TIME_WORDS = "time|stamp|clock|elapsed|epoch|millis|micros|nanos|ticks|zeit|tiempo|เวลา"
_COUNT_WORDS = (
    "|unnamed.*|i|n|no|nr|.*id|idx|index|row|line|number|sample|frame|packet|seq|sequence|count|"
    "counter|steps|take|trial|run|rep|set|session|segment|window|subject|user|y|target"
)


@dataclass(frozen=True)
class Column:
    quantity: str  # An axis such as "ax", LABEL or TIME.
    unit: str = ""  # A key of one of the unit tables if we know it, and otherwise as written.


def read_heading(heading: str) -> Column | None:
    """Reads `aX`, `Accelerometer X (g)`, `gyro_z_dps` and the like."""
    name, _, bracketed = heading.replace("[", "(").partition("(")
    bracketed = bracketed.strip(")] ")
    words = _words(name)
    for count in range(len(words), 0, -1):
        rest = "".join(words[count:])
        for quantity, pattern in _NAMES.items():
            if re.fullmatch(pattern, "".join(words[:count])) and (not rest or known_unit(rest)):
                return Column(quantity, known_unit(rest or bracketed) or bracketed)
    unit = known_unit(name)
    return Column(TIME, unit) if unit in TIME_UNITS else None


def mentions_time(heading: str) -> bool:
    column = read_heading(heading)
    return column.quantity == TIME if column else bool(re.search(_TIME_WORDS, heading.casefold()))


def counts_something(heading: str) -> bool:
    """Such a column goes up as a clock does. So does pandas' index, which has no heading."""
    return bool(re.fullmatch(_COUNT_WORDS, "".join(_words(heading))))


def time_unit(heading: str) -> str:
    """The unit that ends `time (ms)` or `uptime_us`, if the heading is about time."""
    unit = known_unit("".join(_words(heading)[-1:]))
    return unit if unit in TIME_UNITS and mentions_time(heading) else ""


def known_unit(text: str) -> str:
    spelling = "".join(_words(text.replace("°", "deg")))
    return next(
        (unit for unit, form in _UNIT_SPELLINGS.items() if re.fullmatch(form, spelling)), ""
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
