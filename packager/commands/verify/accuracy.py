"""Verdicts against true labels: the matrix, and whether it is better than chance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

# A verdict that ignores the data gets recalls that add up to 1. This leaves room for luck.
LEAST_OVER_CHANCE = 1.2
LOW_ACCURACY = 0.8  # Under this balanced accuracy, a change that would mend it is looked for.
LEAST_GAIN, LEAST_MENDED = 0.15, 0.7  # A change is named only if it gains this, and reaches this.
MOST_REORDERED = 8  # Every order of the labels is tried.


@dataclass
class Confusion:
    labels: tuple[str, ...]  # The model's.
    is_scored: bool  # Some of the data's labels are the model's. Otherwise it shows which may be.
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # By truth and verdict.

    @property
    def right(self) -> int:
        return sum(self.counts[label, label] for label in self.labels)

    @property
    def rows(self) -> dict[str, list[int]]:
        """By true label, those that the model lacks last."""
        own = self.labels if self.is_scored else ()
        truths = dict.fromkeys([*own, *(truth for truth, _ in self.counts)])
        return {truth: [self.counts[truth, label] for label in self.labels] for truth in truths}

    @property
    def recalls(self) -> dict[str, float]:
        """For each label that the data shows, the share of its windows that were right."""
        rows = self.rows.items()
        return {truth: self.counts[truth, truth] / sum(row) for truth, row in rows if any(row)}

    @property
    def accuracy(self) -> float | None:
        return self.right / self.counts.total() if self.is_scored and self.counts else None

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean of the recalls, so that a common label cannot hide a rare one."""
        return float(np.mean([*self.recalls.values()])) if self.is_scored and self.counts else None

    def chance_failure(self) -> str | None:
        """With one label in the data, chance is a guess among the model's classes."""
        recalls = [recall for truth, recall in self.recalls.items() if truth in self.labels]
        if not (self.is_scored and recalls):
            return None
        chance = 1 / (len(recalls) if len(recalls) > 1 else len(self.labels))
        if (mean := float(np.mean(recalls))) >= LEAST_OVER_CHANCE * chance:
            return None
        return (
            f"The model does no better than chance: it is right on {mean:.0%} of each label on "
            f"average, and a guess gets {chance:.0%}."
        )


def is_mended(before: float, after: float) -> bool:
    return after >= max(before + LEAST_GAIN, LEAST_MENDED)


def better_labels(confusion: Confusion, model_labels: Sequence[str]) -> str | None:
    """Says which order of the data's labels, given as `--labels`, would mend the accuracy."""
    rows, labels = confusion.rows, confusion.labels
    if sorted(model_labels) != sorted(labels) or not len(rows) == len(labels) <= MOST_REORDERED:
        return None
    counts = np.array([*rows.values()])[:, [*map(labels.index, model_labels)]]
    totals = counts.sum(axis=1, keepdims=True)
    if np.count_nonzero(totals) < 2:  # Any model would be mended by calling its verdict the label.
        return None
    orders = np.array([*permutations(range(len(labels)))])
    recalls = (counts / np.maximum(totals, 1))[orders, range(len(labels))]
    scores = recalls.sum(axis=1) / np.count_nonzero(totals)
    names = np.array([*rows])[orders]
    unchanged = (names == np.array(model_labels)).sum(axis=1)
    best = np.lexsort((unchanged, scores.round(9)))[-1]
    if not is_mended(confusion.balanced_accuracy or 0, scores[best]):
        return None
    return (
        f"If the model's outputs are in the order --labels {','.join(names[best])}, the balanced "
        f"accuracy is {scores[best]:.0%}."
    )
