"""Tests the convention in `packager.engine.feed` against a board, while a person moves it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from packager.base.errors import PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards.check import Expected, check_row
from packager.boards.deploy import flash_and_check
from packager.boards.repl import Repl
from packager.boards.target import Target
from packager.commands.doctor import feed_probe
from packager.commands.doctor.findings import Finding, State, problems
from packager.engine.contract import Sensor
from packager.engine.feed import IMU, IMU_AXES, IMU_FEED_TO_SENSORS
from packager.recordings.recording import Recording, recording_in_memory
from packager.sdk.install import carry_out, plan_install, plan_removal
from packager.sdk.tree import Tree

MOVE_SECONDS = 40.0
SAMPLE_SECONDS = 0.03
ENOUGH_SAMPLES = 15
CLEAR_READING = np.array([0.6] * 3 + [40.0] * 3)  # In g and deg/s: well above noise and rounding.
UNCLIPPED = 0.7 * feed_probe.RANGES  # Even a feed that is larger by TOLERANCE stays in range.
TOLERANCE = 0.3  # The two readings are not of one instant, and a hand is not steady.

# Which edge is X is left open, so that the guide does not depend on how the chip is mounted.
MOVES = (
    ("Lay the board flat", ("az",)),
    ("Stand it on a long edge, and then on a short edge", ("ax", "ay")),
    ("Tip it to and fro about a long edge, and then about a short edge", ("gx", "gy")),
    ("Hold it flat, and turn it left and right", ("gz",)),
)


def examine_feed(
    target: Target, port: str | None = None, yes: bool = False, interaction: Interaction = SILENT
) -> list[Finding]:
    """A finding for each axis. The tree ends as it began; a kit keeps the probe until reflashed."""
    probe = Expected(feed_probe.ROW.title, feed_probe.ROW.labels)
    with target.locked(interaction):
        (board,) = target.boards(port=port, yes=yes, recording=handling(), interaction=interaction)
        with _probe_installed(Tree(target.tree), interaction):
            flash_and_check([board], target.build(interaction), [], interaction)
        try:
            with board.connect(interaction) as repl:
                check_row(repl, probe)
                ratios = _measure(repl, interaction)
        finally:
            if target.virtual:
                board.flash(target.build(interaction), interaction)
    if not target.virtual:
        interaction.note(
            f'"{probe.title}" is out of the tree, and leaves the kit at its next flash.'
        )
    return [_judge(axis, ratios[axis]) for axis in IMU_AXES]


def conclusion(findings: Sequence[Finding], virtual: bool = False) -> str:
    """Raises unless every axis was tested and agrees."""
    if wrong := problems(findings):
        raise PackError(
            f"The feed's convention does not hold on this board, for {', '.join(wrong)}.",
            "IMU models that were trained on sensors.bmi270.motion() get wrong input here. Please "
            "report this output. The signs are IMU_FEED_SIGNS, in packager/engine/feed.py.",
        )
    if virtual:
        return "The feed's convention holds on the virtual board. That says nothing about a kit."
    return "The feed's convention holds on this kit."


@contextmanager
def _probe_installed(tree: Tree, interaction: Interaction) -> Iterator[None]:
    carry_out(tree, plan_install(tree, feed_probe.probe_pack()), interaction, yes=True)
    try:
        yield
    finally:
        carry_out(tree, plan_removal(tree, feed_probe.NAME), interaction, yes=True)


def _measure(repl: Repl, interaction: Interaction) -> dict[str, list[float]]:
    """For each axis, the feed's clear readings divided by what the convention predicts."""
    ratios: dict[str, list[float]] = {axis: [] for axis in IMU_AXES}
    repl.call("import sensors")
    last_seq = None
    for instruction, axes in MOVES:
        deadline = time.monotonic() + MOVE_SECONDS
        with interaction.step(instruction):
            while wanting := [axis for axis in axes if len(ratios[axis]) < ENOUGH_SAMPLES]:
                interaction.progress(f"waiting for {' and '.join(wanting)}")
                if time.monotonic() > deadline:
                    raise PackError(
                        f"The board did not move enough to test {' and '.join(wanting)}.",
                        f"Run the test again. {instruction}, for a few seconds each.",
                    )
                time.sleep(SAMPLE_SECONDS)
                result, motion = repl.call("edge_ai.result(), sensors.bmi270.motion()")
                if result["seq"] != last_seq:
                    last_seq = result["seq"]
                    for axis, ratio in _clear_ratios(result["scores"], motion):
                        ratios[axis].append(ratio)
    return ratios


def _clear_ratios(scores: Sequence[float], motion: Sequence[float]) -> Iterator[tuple[str, float]]:
    fed, predicted = feed_probe.frame_of(scores), np.divide(motion, IMU_FEED_TO_SENSORS)
    is_clear = (abs(predicted) > CLEAR_READING) & (abs(predicted) < UNCLIPPED)
    for number in np.flatnonzero(is_clear):
        yield IMU_AXES[number], fed[number] / predicted[number]


def _judge(axis: str, ratios: Sequence[float]) -> Finding:
    ratio = float(np.median(ratios))
    measured = f"the feed is {ratio:+.2f} times what is assumed"
    if abs(ratio - 1) < TOLERANCE:
        return Finding(State.OK, axis, measured)
    fault = "the sign is wrong" if abs(ratio + 1) < TOLERANCE else "another unit, or another axis"
    return Finding(State.PROBLEM, axis, f"{fault}: {measured}")


def handling() -> Recording:
    """Stands in for the person: every axis swings, slowly and at a pace of its own."""
    seconds = IMU.times(60)[:, None]
    swings = np.sin(2 * np.pi * seconds / np.array([10, 12, 15, 20, 30, 6]))
    return recording_in_memory(Path("handling"), Sensor.IMU, swings * feed_probe.RANGES / 2)
