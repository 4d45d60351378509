import pytest

from packager.commands.verify.truth import Truth, match_labels
from packager.recordings import Span

CLASSES = {"wave": "wave", "Idle": "Idle", "knock": "Idle"}  # `knock` is not kept.


def test_labels_match_by_letters_or_by_number():
    found = match_labels(["WAVE", "idle", "knock", "0", "1.0", "3", "jump"], CLASSES)
    assert found == {"WAVE": "wave", "idle": "Idle", "knock": "Idle", "0": "wave", "1.0": "Idle"}


@pytest.mark.parametrize(
    ("start", "gaps_are_negative", "label"),
    [
        (0, False, "idle"),
        (70, False, "idle"),  # Most of its frames.
        (80, False, "wave"),
        (255, False, None),  # Under half of the short event.
        (255, True, "idle"),
        (257, False, "fall"),
        (304, False, "fall"),
        (306, True, "idle"),
    ],
)
def test_a_windows_label(start, gaps_are_negative, label):
    spans = [Span(0, 100, "idle"), Span(100, 110, "WAVE"), Span(110, 200, "wave")]
    truth = Truth([*spans, Span(300, 310, "fall")], {"WAVE": "wave"}, "idle", gaps_are_negative)
    assert truth.of_window(start, start + 50) == label
