import re
from dataclasses import astuple

import numpy as np
import pytest

from packager.commands.verify.events import Alerts, Rule
from packager.recordings import Span
from tests.support.cli import EXAMPLES

WINDOW = 10  # At ten frames a second, with a verdict after every frame.


def alerts(verdicts, events):
    """A letter is a verdict for that class: sure in upper case, and at 0.6 in lower."""
    scores = np.zeros((len(verdicts), 3))
    for row, letter in zip(scores, verdicts, strict=True):
        row[".ab".index(letter.lower())] = 0.6 if letter.islower() else 0.99
    spans = [[Span(*event) for event in events if event[2] == label] for label in ".ab"]
    return Alerts(np.arange(len(scores)) + 1, scores, spans, WINDOW, 10, len(scores) / 36_000)


def test_one_word_that_fires_three_times_is_one_find_and_two_false_alarms():
    stream = alerts("." * 12 + "bAAAAAb" + "." * 17, [(10, 15, "a")])
    report = stream.report()
    assert astuple(report.plain)[1:] == (1, 0, 2, pytest.approx(2000), pytest.approx(0.4))
    assert (report.best.rule, report.best.errors) == (Rule(0.7, 1, 0), 0)


def test_a_sure_glitch_needs_a_streak_and_a_flicker_needs_a_cooldown():
    best = alerts("..A" + "." * 17 + "AAA.AAA" + "." * 9, [(19, 27, "a")]).report().best
    assert (best.rule, best.errors) == (Rule(0.5, 2, 500), 0)


def test_an_alert_after_the_window_has_left_the_event_misses_it():
    assert alerts("." * 13 + "A", [(0, 5, "a")]).tally(Rule()).errors == 0
    late = alerts("." * 14 + "A", [(0, 5, "a")]).tally(Rule())
    assert (late.found, late.missed, late.false_alarms, late.delay_s) == (0, 1, 1, None)


def test_two_events_within_one_window_are_each_found_once():
    tally = alerts("......A.A.A", [(0, 2, "a"), (4, 6, "a")]).tally(Rule())
    assert (tally.found, tally.false_alarms) == (2, 1)


def test_nothing_is_fitted_to_a_recording_with_no_event():
    report = alerts("..A..", []).report()
    assert (report.plain.false_alarms, report.best) == (1, None)


@pytest.mark.parametrize("rule", [Rule(), Rule(0.7, 2, 0), Rule(0.5, 3, 1000)])
def test_the_lab_s_script_raises_the_alerts_that_are_counted(rule):
    source = (EXAMPLES / "alerts_lab.py").read_text()
    script = {}
    exec(rule.as_script() + "\n" + re.search(r"class Alarm:.*?\n\n\n", source, re.S)[0], script)
    verdicts = "".join(np.random.default_rng(0).choice([*"..aAAAAbB"], 2000))
    alarm = script["Alarm"]()
    raised = sum(
        alarm.hears(".ab".index(letter.lower()), 0.6 if letter.islower() else 0.99, 100 * n)
        for n, letter in enumerate(verdicts)
    )
    assert alerts(verdicts, []).tally(rule).false_alarms == raised > 20
