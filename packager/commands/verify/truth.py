"""The true label of each window, from a recording's labelled spans."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import accumulate

from packager.card.label_search import plain_label
from packager.recordings import Span
from packager.recordings.table import parse_number


def match_labels(found: Iterable[str], classes: Mapping[str, str]) -> dict[str, str]:
    """Gives each of a file's labels the class that it names, by letters or by number.

    `classes` gives the verdict for each of the model's labels, in order. Strangers are left out.
    """
    by_letters = {plain_label(label): verdict for label, verdict in classes.items()}
    by_number: dict[float | None, str] = {float(n): v for n, v in enumerate(classes.values())}
    matched = {
        label: classes.get(label)
        or by_letters.get(plain_label(label))
        or by_number.get(parse_number(label))
        for label in found
    }
    return {label: verdict for label, verdict in matched.items() if verdict}


def stranger_note(strangers: Sequence[str], labels: Sequence[str], none_match: bool) -> str:
    named = ", ".join(f"{label!r:.40}" for label in strangers[:8])
    result = "There is no accuracy without --labels" if none_match else "Those count as wrong"
    return f"The data has the labels {named}, and the model has {', '.join(labels)}. {result}."


class Truth:
    """A window that holds most of a short event has its label. Any other has its commonest."""

    def __init__(
        self,
        spans: Sequence[Span],
        names: Mapping[str, str],
        negative: str,
        gaps_are_negative: bool,
        cuts: Set[int] = frozenset(),
    ) -> None:
        """`cuts` are the frames at which a new file starts."""
        renamed = [Span(s.start, s.stop, names.get(s.label, s.label)) for s in spans]
        self.spans = _joined(renamed, cuts)
        self._starts = [span.start for span in self.spans]
        self._reached = [*accumulate((span.stop for span in self.spans), max)]
        self._negative, self._gap_label = negative, negative if gaps_are_negative else None

    def spans_in(self, start: int, stop: int) -> list[Span]:
        return self.spans[bisect_right(self._reached, start) : bisect_left(self._starts, stop)]

    def of_window(self, start: int, stop: int) -> str | None:
        spans = self.spans_in(start, stop)
        if len(spans) == 1 and spans[0].start <= start and stop <= spans[0].stop:
            return spans[0].label  # As for most windows, and much quicker than counting.
        frames: Counter[str | None] = Counter()
        events: Counter[str] = Counter()
        for span in spans:
            shared = max(0, min(stop, span.stop) - max(start, span.start))
            length = span.stop - span.start
            frames[span.label] += shared
            if span.label != self._negative and length / 2 < shared and length < stop - start:
                events[span.label] += shared
        frames[self._gap_label] += stop - start - frames.total()
        return events.most_common(1)[0][0] if events else frames.most_common(1)[0][0]


def _joined(spans: Sequence[Span], cuts: Set[int]) -> list[Span]:
    """Joins neighbours that have one label, which the file may have spelt in two ways."""
    joined: list[Span] = []
    for span in spans:
        if (
            joined
            and span.start not in cuts
            and (joined[-1].stop, joined[-1].label) == (span.start, span.label)
        ):
            span = Span(joined.pop().start, span.stop, span.label)
        joined.append(span)
    return joined
