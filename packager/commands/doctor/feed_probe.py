"""A row that shows Python the engine's IMU feed, which Python cannot otherwise see."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from packager.base.rendering import render
from packager.engine.contract import Pack, Row, Sensor, entry_prefix_of
from packager.engine.feed import IMU, IMU_AXES
from packager.outputs.aim.registration import registration_files

NAME = "doctor_feed_probe"
RANGES = np.array([2.0] * 3 + [250.0] * 3)  # Plus and minus, in g and deg/s, over 101 percents.
ROW = Row(
    title="Feed Probe",
    description="Shows the IMU feed to bento-pack doctor",
    sensor=Sensor.IMU,
    labels=("none", *IMU_AXES),
    flash_bytes=0,
    period_ms=1000 // IMU.rate_hz,
)


def probe_pack() -> Pack:
    entry = entry_prefix_of(NAME)
    source = render(__package__, "feed_probe.c.j2", name=NAME, entry=entry, ranges=RANGES)
    texts = {f"{NAME}.c": source, **registration_files(NAME, entry, ROW)}
    files = {name: text.encode() for name, text in texts.items()}
    return Pack(NAME, entry, ROW, files, 0, Path(__file__), "", self_tested=False)


def frame_of(scores: Sequence[float]) -> np.ndarray:
    return (2 * np.array(scores[1:]) - 1) * RANGES
