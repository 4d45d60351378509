"""What `verify` found, for the terminal, the JSON and the page alike."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

import yaml

from packager.commands.verify.timeline import Timeline
from packager.engine.contract import Pack
from packager.native.toolchain import HOST

NOTABLE_CLIPPING = 0.05


@dataclass(frozen=True)
class Difference:
    stage: str
    detail: str
    is_rounding: bool = False

    def describe(self) -> str:
        return (
            f"{self.stage}: {self.detail}{' (rounding, not a fault)' if self.is_rounding else ''}"
        )


@dataclass(frozen=True)
class FeatureMatch:
    matches: bool
    detail: str
    card: dict[str, object] | None = (
        None  # A `mic` section that does match, or a card with `features`.
    )

    def card_text(self) -> str:
        if self.card and "features" in self.card:
            return yaml.safe_dump(self.card, sort_keys=False, default_flow_style=None).rstrip()
        return yaml.safe_dump({"mic": self.card}, sort_keys=False).rstrip()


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


@dataclass
class Findings:
    model: Path
    data: Path
    cpu: str
    unit: str = "windows"
    pack: Pack | None = None  # None if the data was input tensors.
    notes: list[str] = field(default_factory=list)
    wrong_units: str = ""  # What contradicts them. Nothing is run then.
    runs: int = 0
    same_class: int | None = 0  # None if the model is no classifier.
    largest_difference: float = 0.0
    clipped: float | None = None  # None if the input is not quantised.
    first_difference: Difference | None = None
    confusion: Confusion | None = None
    min_accuracy: float | None = None
    features: FeatureMatch | None = None
    timeline: Timeline | None = None

    @property
    def accuracy(self) -> float | None:
        total = self.confusion.counts.total() if self.confusion and self.confusion.is_scored else 0
        return self.confusion.right / total if self.confusion and total else None

    @property
    def failures(self) -> list[str]:
        if self.wrong_units:
            return [self.wrong_units]
        found = []
        if self.first_difference and not self.first_difference.is_rounding:
            found.append(f"The C differs from the desktop at {self.first_difference.stage}.")
        if self.features and not self.features.matches:
            found.append("The card needs a front end that gives the training's features.")
        if self.min_accuracy is not None and (self.accuracy or 0) < self.min_accuracy:
            found.append(
                f"The accuracy is {self.accuracy or 0:.2%}, under {self.min_accuracy:.2%}."
            )
        return found

    def lines(self) -> dict[str, str]:
        """The findings in words, by heading."""
        lines = self._replay_lines() if self.runs else {}
        if first := self.first_difference:
            lines["First difference"] = first.describe()
        if self.confusion and self.accuracy is not None:
            counted = f"{self.confusion.right} of {self.confusion.counts.total()} {self.unit}"
            lines["Accuracy"] = f"{self.accuracy:.1%} ({counted})"
        if self.features:
            lines["Features"] = self.features.detail
        return lines

    def as_json(self) -> dict[str, object]:
        has_classes = self.runs and self.same_class is not None
        return {
            "passed": not self.failures,
            "failures": self.failures,
            "model": str(self.model),
            "data": str(self.data),
            "cpu": self.cpu,
            "runs": self.runs,
            "agreement": (self.same_class or 0) / self.runs if has_classes else None,
            "largest_difference": self.largest_difference,
            "first_difference": self.first_difference and asdict(self.first_difference),
            "clipped": self.clipped,
            "accuracy": self.accuracy,
            "labels": self.confusion and self.confusion.labels,
            "confusion": self.confusion and self.confusion.rows,
            "features": self.features and asdict(self.features),
            "settings": [*map(asdict, self.pack.settings)] if self.pack else [],
            "assumptions": self.pack.assumptions if self.pack else [],
            "notes": self.notes,
        }

    def _replay_lines(self) -> dict[str, str]:
        place = "this computer (portable C)" if self.cpu == HOST else f"QEMU's {self.cpu}"
        agreement = f"outputs differ from LiteRT's by {self.largest_difference:.2g} at most"
        if self.same_class is not None:
            agreement = (
                f"{self.same_class / self.runs:.1%} have LiteRT's top class; "
                f"scores differ by {self.largest_difference:.2g} at most"
            )
        lines = {
            "Ran": f"{self.runs} {self.unit if self.runs > 1 else self.unit[:-1]} on {place}",
            "Agreement": agreement,
            "First difference": "none",
        }
        if self.clipped is not None:
            warning = ", so this data is unlike the training's" * (self.clipped > NOTABLE_CLIPPING)
            lines["Clipped"] = f"{self.clipped:.2%} of input values{warning}"
        return lines
