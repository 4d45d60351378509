"""Settles the labels, the negative class, and the classes that a row reports."""

import re
from collections.abc import Sequence

from packager.base.errors import InputError
from packager.card.draft import ANSWER, Draft, Question
from packager.card.label_files import read_labels
from packager.card.label_search import agreed_labels, moved_labels, plain_label, readable_labels
from packager.card.names import check_text
from packager.card.schema import Card
from packager.engine.contract import MAX_CLASSES

ADDED_NEGATIVE = "none"  # For a model whose classes are all events.
_LONGEST_LABEL_BYTES = 1024  # Of a label that no row shows.
_NEGATIVE = re.compile(
    r"idle|normal|none|nothing|unlabell?ed|negative|neutral|background|silence"
    r"|background noise|ambient|still|rest|stationary|adl|ปกติ|นิ่ง|อยู่นิ่ง|เงียบ"
)
_CATCH_ALL = re.compile(r"unknown|other|noise")  # Of only two classes, this may be the event.
_NEGATED = re.compile(r"(no|not|non) \w.*")  # `no_fall` is nothing, but `no_helmet` is the alarm.


def settle_labels(draft: Draft, count: int) -> tuple[str, ...]:
    """A label for each of `count` outputs. One output may have two: for low, then for high."""
    if draft.card.labels is None and (found := agreed_labels(draft.model, max(count, 2))):
        draft.infer("labels", found.labels, found.origin)
    guess = [f"class{index}" for index in range(max(count, 2))]
    order = "the class of a low score, then of a high one" if count == 1 else "in the model's order"
    draft.require(
        Question(
            "labels",
            f"What are the {len(guess)} labels, {order}, with commas between?",
            "--labels " + ",".join("ABCDEFGH"[: len(guess)]) + (",..." if count > 8 else ""),
            guess,
            check=lambda card: _checked_labels(draft, card, count),
        )
    )
    labels = _checked_labels(draft, draft.card, count)
    if draft.is_in_card("labels"):
        _check_against_files(draft, labels)
    origin, file = draft.origins["labels"], draft.card.named_files.get("labels")
    draft.show("labels", ", ".join(labels), f"{file}, from {origin}" if file else origin)
    return labels


def settle_negative(draft: Draft, labels: Sequence[str]) -> str:
    """One of the labels, or ADDED_NEGATIVE."""

    def matching(*patterns: re.Pattern[str]) -> list[str]:
        return [name for name in labels if any(p.fullmatch(plain_label(name)) for p in patterns)]

    likely = matching(_NEGATIVE, _CATCH_ALL, _NEGATED)
    certain = matching(_NEGATIVE, _CATCH_ALL) if len(labels) > 2 else matching(_NEGATIVE)
    if len(labels) > 1 and len(likely) == len(certain) == 1:
        draft.infer("negative", likely[0], "the labels")
    elif len(labels) == 1:
        draft.infer("negative", ADDED_NEGATIVE, "the one label")
    elif draft.is_guess("labels"):
        draft.infer("negative", labels[0], draft.origins["labels"])
    choices = [*dict.fromkeys((*labels, ADDED_NEGATIVE))]
    draft.require(
        Question(
            "negative",
            f"Which label means that nothing is happening ({ADDED_NEGATIVE} adds such a class)?",
            "--negative LABEL",
            (certain or likely or labels)[0],
            choices,
        )
    )
    named = draft.card.negative or ""
    if draft.is_guess("labels") and named not in choices:
        named = labels[0]  # The labels are placeholders, so --negative cannot be among them.
    negative = _find(named, choices, "the negative class")
    draft.show("negative", negative)
    return negative


def settle_reported(
    draft: Draft, labels: Sequence[str], negative: str, fits_row: bool
) -> tuple[str, ...]:
    """The row's labels: the negative class, then the others that are kept.

    With `fits_row`, their number and length are held to what the kit's engine has room for.
    """
    most = MAX_CLASSES if fits_row else len(labels) + 1
    events = [label for label in labels if label != negative]

    def reported(card: Card) -> tuple[str, ...]:
        kept = [_find(name, labels, "the class to keep") for name in card.keep or events]
        row = tuple(dict.fromkeys((negative, *kept)))
        if not 2 <= len(row) <= most:
            raise InputError(
                f"{len(row) - 1} classes are kept besides {negative!r}",
                f"Name 1 to {most - 1} with --keep.",
            )
        return tuple(check_text("the label", label) for label in row) if fits_row else row

    if len(events) >= most:
        text = (
            f"A row has room for {MAX_CLASSES - 1} classes besides the negative one, and the model "
            f"has {len(events)}. Which are kept? The rest count as negative."
        )
        guess = events[: MAX_CLASSES - 1]
        draft.require(Question("keep", text, "--keep A,B,C", guess, check=reported))
    row = reported(draft.card)
    if draft.card.keep:
        draft.show("keep", ", ".join(row[1:]))
    return row


def _check_against_files(draft: Draft, labels: Sequence[str]) -> None:
    """The card may rename the classes, but a file that orders them otherwise is a contradiction."""
    for found in readable_labels(draft.model, len(labels)):
        if moved_labels(labels, found.labels):
            raise InputError(
                f"{draft.path.name} orders the labels {', '.join(labels):.200}, but "
                f"{found.origin} has {', '.join(found.labels):.200}",
                "Correct whichever is out of date. To follow the file, delete `labels` from the "
                "card. For one run, --labels overrides both.",
            )


def _checked_labels(draft: Draft, card: Card, count: int) -> tuple[str, ...]:
    labels, origin = card.labels or (), draft.origins.get("labels", ANSWER)
    if file := card.named_files.get("labels"):
        labels, origin = tuple(read_labels(draft.locate("labels", file), max(count, 2))), file
    if len(labels) not in ((1, 2) if count == 1 else (count,)):
        raise InputError(
            f"{origin} gives {len(labels)} labels ({', '.join(labels)!r:.200}), but the model has "
            f"{max(count, 2)} classes",
            "Give one label for each class, in the order of the model's output, with --labels. "
            "In a file, start a title with #.",
        )
    seen = set()
    for label in labels:
        if check_text("a label", label, limit=_LONGEST_LABEL_BYTES) in seen:
            raise InputError(f"{origin} gives the label {label!r} twice", "Make them differ.")
        seen.add(label)
    return labels


def _find(name: str, labels: Sequence[str], what: str) -> str:
    alike = [label for label in labels if plain_label(label) == plain_label(name)]
    if name in labels or len(alike) == 1:
        return name if name in labels else alike[0]
    raise InputError(f"{what}, {name!r}, is not a label", f"Choose from: {', '.join(labels)}")
