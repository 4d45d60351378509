"""What `verify` found, for the terminal, the JSON and the page alike."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import yaml

from packager.commands.verify.accuracy import Confusion
from packager.commands.verify.events import EventReport, Rule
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
    card: dict[str, object] | None = None  # What would match: a `mic` section, or a whole card.

    def card_text(self) -> str:
        if self.card and "features" in self.card:
            return yaml.safe_dump(self.card, sort_keys=False, default_flow_style=None).rstrip()
        return yaml.safe_dump({"mic": self.card}, sort_keys=False).rstrip()


@dataclass
class Findings:
    model: Path
    data: Path
    cpu: str
    unit: str = "windows"
    reference: str = "LiteRT"  # What the C is compared with.
    pack: Pack | None = None  # None if the data was input tensors.
    notes: list[str] = field(default_factory=list)
    wrong_units: str = ""  # What contradicts them. Nothing is run then.
    runs: int = 0
    emulated_runs: int = 0  # Set if only the first runs were on `cpu`, and the whole on the host.
    same_class: int | None = 0  # None if the model is no classifier.
    largest_difference: float = 0.0
    clipped: float | None = None  # None if the input is not quantised.
    first_difference: Difference | None = None
    confusion: Confusion | None = None
    skips_data: bool = False  # The hop is longer than a window.
    events: EventReport | None = None
    mendings: list[str] = field(default_factory=list)  # Changes that would raise the accuracy.
    min_accuracy: float | None = None
    features: FeatureMatch | None = None
    timeline: Timeline | None = None

    @property
    def accuracy(self) -> float | None:
        return self.confusion.accuracy if self.confusion else None

    @property
    def agreement(self) -> float | None:
        return self.same_class / self.runs if self.runs and self.same_class is not None else None

    @property
    def is_faulty(self) -> bool:
        return bool(self.first_difference and not self.first_difference.is_rounding)

    @property
    def failures(self) -> list[str]:
        if self.wrong_units:
            return [self.wrong_units]
        found = []
        if self.first_difference and self.is_faulty:
            found.append(f"The C differs from the desktop at {self.first_difference.stage}.")
        if self.features and not self.features.matches:
            found.append("The card needs a front end that gives the training's features.")
        if self.min_accuracy == 0:  # Only the agreement is asked about.
            return found
        if self.confusion and (chance := self.confusion.chance_failure()):
            found.append(chance)
        if self.min_accuracy and (self.accuracy or 0) < self.min_accuracy:
            found.append(
                f"The accuracy is {self.accuracy or 0:.2%}, under {self.min_accuracy:.2%}."
            )
        if self.min_accuracy and self.skips_data:
            found.append(
                "The hop is longer than a window, so some of the data was never scored. For "
                "--min-accuracy, give a --hop of at most one window."
            )
        return found

    def last_line(self) -> str:
        """The verdict, with both of the figures that it rests on."""
        if not self.runs:
            return "Failed: nothing was run."
        agreement = f"within {self.largest_difference:.2g}"
        if self.agreement is not None:
            agreement = f"{self.agreement:.1%}"
        accuracy = "not measured, for lack of the model's labels in the data"
        if self.accuracy is not None:
            accuracy = f"{self.accuracy:.1%}" + ", with data skipped by the hop" * self.skips_data
        verdict = "Failed." if self.failures else "Passed: the compiled C agrees with the desktop."
        guessed = " Some settings are ASSUMED." if self.pack and self.pack.assumptions else ""
        return f"{verdict} Agreement {agreement}; accuracy {accuracy}.{guessed}"

    def lines(self) -> dict[str, str]:
        """The findings in words, by heading."""
        lines = self._replay_lines() if self.runs else {}
        if first := self.first_difference:
            lines["First difference"] = first.describe()
        if self.confusion and self.accuracy is not None:
            counted = f"{self.confusion.right} of {self.confusion.counts.total()} {self.unit}"
            lines["Accuracy"] = f"{self.accuracy:.1%} ({counted})"
            lines["Balanced accuracy"] = f"{self.confusion.balanced_accuracy:.1%}"
        if self.events:
            lines |= _event_lines(self.events)
        if self.features:
            lines["Features"] = self.features.detail
        return lines

    def as_json(self) -> dict[str, object]:
        return {
            "passed": not self.failures,
            "failures": self.failures,
            "model": str(self.model),
            "data": str(self.data),
            "cpu": self.cpu,
            "runs": self.runs,
            "runs_on_cpu": self.emulated_runs or self.runs,
            "agreement": self.agreement,
            "largest_difference": self.largest_difference,
            "first_difference": self.first_difference and asdict(self.first_difference),
            "clipped": self.clipped,
            "accuracy": self.accuracy,
            "balanced_accuracy": self.confusion and self.confusion.balanced_accuracy,
            "events": self.events and asdict(self.events.plain),
            "best_events": self.events and self.events.best and asdict(self.events.best),
            "mendings": self.mendings,
            "labels": self.confusion and self.confusion.labels,
            "confusion": self.confusion and self.confusion.rows,
            "features": self.features and asdict(self.features),
            "settings": [*map(asdict, self.pack.settings)] if self.pack else [],
            "assumptions": self.pack.assumptions if self.pack else [],
            "notes": self.notes,
        }

    def _replay_lines(self) -> dict[str, str]:
        place = "this computer (portable C)" if self.cpu == HOST else f"QEMU's {self.cpu}"
        if self.emulated_runs:
            place = (
                f"this computer (the pack's C branch), and the first {self.emulated_runs} on "
                f"{place} too. --cpu {self.cpu} emulates them all"
            )
        agreement = (
            f"outputs differ from {self.reference}'s by {self.largest_difference:.2g} at most"
        )
        if self.agreement is not None:
            agreement = (
                f"{self.agreement:.1%} have {self.reference}'s top class; "
                f"scores differ by {self.largest_difference:.2g} at most"
            )
        if self.runs > 1 and self.timeline and self.timeline.scores.is_constant:
            agreement += ". That shows little, since the output never changed"
        lines = {
            "Ran": f"{self.runs} {self.unit if self.runs > 1 else self.unit[:-1]} on {place}",
            "Agreement": agreement,
            "First difference": "none",
        }
        if self.clipped is not None:
            warning = ", so this data is unlike the training's" * (self.clipped > NOTABLE_CLIPPING)
            lines["Clipped"] = f"{self.clipped:.2%} of input values{warning}"
        return lines


def _event_lines(events: EventReport) -> dict[str, str]:
    plain = f"threshold {Rule.threshold}, no streak, no cooldown"
    lines = {"Events": f"{events.plain.describe()} ({plain})"}
    if (best := events.best) and best.found:
        lines["At best"] = best.describe()
        lines["For your script"] = f"{best.rule.as_script()}  # Fitted to this recording."
    return lines
