"""`mark` from end to end: the same moments and the same true labels for every submission."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from unicodedata import normalize

import numpy as np

from packager.base.errors import InputError
from packager.base.interaction import SILENT, Interaction
from packager.base.libraries import check_litert
from packager.card.draft import Draft
from packager.card.labels import settle_negative
from packager.card.schema import Card
from packager.commands.mark.submission import find_submissions
from packager.commands.mark.workers import Failure, Workers
from packager.commands.verify.accuracy import Confusion
from packager.commands.verify.events import Rule, Tally
from packager.commands.verify.scoring import Scorer
from packager.commands.verify.truth import match_labels
from packager.engine.feed import FEEDS
from packager.frontends.base import USUAL_PERIOD_S
from packager.recordings import Data, Recording, read_recording
from packager.recordings.collection import find_takes, joined, paths_of

TIME_LIMIT_S = 20
LONGEST_PROBLEM = 400
MOST_TWINS_NAMED = 5


@dataclass
class Mark:
    submission: str
    flash: int | None = None
    ram: int | None = None
    confusion: Confusion | None = None
    events: Tally | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Marks:
    folder: Path
    marks: list[Mark]
    notes: list[str]  # On the data and the method.


def mark(
    folder: Path,
    data: Data,
    teacher: Card,
    interaction: Interaction = SILENT,
    time_limit_s: int = TIME_LIMIT_S,
) -> Marks:
    """`teacher` has the labels, the hop and the window, and answers for what a card leaves out."""
    check_litert("Marking")
    from packager.commands.mark import examiner  # It imports LiteRT.

    hidden = [path.resolve() for path in paths_of(data)]
    sources = [source for source in find_submissions(folder) if source.resolve() not in hidden]
    if not sources:
        raise InputError(f"{folder} holds no submission.", "Give it a subfolder or a zip for each.")
    takes = find_takes(data)
    recordings = [read_recording(take.path) for take in takes]
    marks = [Mark(normalize("NFC", source.name)) for source in sources]
    with (
        TemporaryDirectory(prefix="bento-pack-") as name,
        closing(Workers(scratch := Path(name).resolve(), time_limit_s)) as workers,
    ):
        labels, notes = _settle_labels(teacher, scratch, interaction)
        _scorer(joined(data, takes, recordings, 1, 1), labels, teacher, 1)  # Fails early.
        answers = teacher.replace(sensor=recordings[0].sensor, negative=labels[0], window=None)

        def each(doing: str, function: Callable, jobs: dict[int, tuple]) -> Iterator[tuple]:
            """Gives the results of the jobs that succeed, and records the others' problems."""
            with interaction.step(f"{doing} {len(jobs)} submission{'s' * (len(jobs) != 1)}"):
                for done, (n, result) in enumerate(workers.map(function, jobs), 1):
                    interaction.progress(f"{done} of {len(jobs)} done")
                    if isinstance(result, Failure):
                        problem = result.problem.replace(str(scratch / str(n)), marks[n].submission)
                        marks[n].problems.append(" ".join(problem.split())[:LONGEST_PROBLEM])
                    else:
                        yield n, result

        jobs: dict[int, tuple]
        jobs = {n: (s.absolute(), scratch / str(n), answers) for n, s in enumerate(sources)}
        entries = dict(each("Reading", examiner.admit, jobs))
        if not entries:
            return Marks(folder, marks, notes)
        step = median_low(entry.frames_per_step for entry in entries.values())
        window = (teacher.window or 0) * step or median_low(e.window for e in entries.values())
        rate_hz = FEEDS[recordings[0].sensor].rate_hz
        hop = (teacher.hop or 0) * step or round(USUAL_PERIOD_S * rate_hz)
        recording = joined(data, takes, recordings, window, hop)
        scorer, ends = _scorer(recording, labels, teacher, window), _moments(recording, window, hop)
        np.save(scratch / "frames.npy", recording.frames())
        exam = examiner.Exam(scratch / "frames.npy", ends, window, recording.extents)
        jobs = {n: (entry, exam, answers) for n, entry in entries.items()}
        scores = dict(each("Scoring", examiner.sit, jobs))
    twins = defaultdict(list)
    for n, entry in sorted(entries.items()):
        marks[n].flash, marks[n].ram = entry.flash, entry.ram
        marks[n].problems += (f"ASSUMED: {guess}" for guess in entry.assumptions)
        marks[n].notes += filter(None, [entry.note])
        twins[entry.weights_hash].append(marks[n])
        if n in scores:
            _judge(marks[n], entry.labels, scores[n], scorer, ends)
    for group in twins.values():
        _note_twins(group)
    method = f"Every model was asked each {hop / rate_hz:g} s, on {window / rate_hz:g} s of data."
    return Marks(folder, marks, [*recording.notes, *scorer.notes, *notes, method])


def _settle_labels(
    teacher: Card, scratch: Path, interaction: Interaction
) -> tuple[tuple[str, ...], list[str]]:
    """The labels with the negative class first, and a note if that one was guessed."""
    draft = Draft(scratch / "teacher", teacher, interaction)
    given = teacher.labels or ()
    if len(given) < 2 or len(set(given)) < len(given):
        raise InputError(f"--labels is {','.join(given)!r}.", "Give two or more, each once.")
    negative = settle_negative(draft, given)
    notes = [f"ASSUMED, for the events: {guess}." for guess in draft.finish(allow_guesses=True)]
    return tuple(dict.fromkeys([negative, *given])), notes


def _scorer(recording: Recording, labels: tuple[str, ...], teacher: Card, window: int) -> Scorer:
    scorer = Scorer(recording, labels, {label: label for label in teacher.labels or ()}, window)
    if not scorer.is_scored:
        found = ", ".join(dict.fromkeys(span.label for span in recording.spans)) or "no labels"
        raise InputError(
            f"{recording.path.name} has {found:.200}, and none of --labels.",
            "Label it in a `label` column, in a label track beside a WAV, or by subfolders.",
        )
    return scorer


def _moments(recording: Recording, window: int, hop: int) -> np.ndarray:
    if (longest := max(map(len, recording.extents))) < window:
        raise InputError(
            f"{recording.path.name} has {longest} frames, and the usual window is {window}.",
            "Give a longer recording, or a shorter --window.",
        )
    return np.arange(window, recording.frame_count + 1, hop)


def _judge(
    mark: Mark, own: Sequence[str], scores: np.ndarray, scorer: Scorer, ends: np.ndarray
) -> None:
    """Whatever a submission calls its negative class, that is the teacher's."""
    names = {own[0]: scorer.labels[0]} | match_labels(own, scorer.classes)
    if strangers := [label for label in own if label not in names]:
        mark.problems.append(f"{', '.join(strangers)} is not among --labels, and counts as wrong")
    labels = (*scorer.labels, *strangers)
    ordered = np.zeros((len(scores), len(labels)))
    for label, column in zip(own, scores.T, strict=True):
        place = labels.index(names.get(label, label))
        ordered[:, place] = np.maximum(ordered[:, place], column)
    mark.confusion = scorer.confusion(ends, ordered, labels)
    mark.events = scorer.alerts(ends, ordered).tally(Rule())
    mark.notes += filter(None, [mark.confusion.chance_failure()])


def _note_twins(group: list[Mark]) -> None:
    for mark in group if len(group) > 1 else ():
        others = [other.submission for other in group if other is not mark]
        named, rest = others[:MOST_TWINS_NAMED], others[MOST_TWINS_NAMED:]
        more = f" and {len(rest)} more" if rest else ""
        mark.notes.append(f"It has the same weights as {', '.join(named)}{more}.")
