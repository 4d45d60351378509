"""Settles the labels, the negative class, and the classes that a row reports."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from packager.base.errors import InputError
from packager.card.draft import COMMAND_LINE, Draft, Question
from packager.card.label_files import find_labels, read_labels
from packager.card.names import check_text
from packager.card.schema import Card
from packager.engine.contract import MAX_CLASSES

ADDED_NEGATIVE = "none"  # For a model whose classes are all events.
_SOUNDS_NEGATIVE = re.compile(
    r"idle|normal|none|nothing|unlabell?ed|unknown|other|negative|neutral|background|noise|silence"
    r"|background noise|ambient|still|rest|stationary|adl|(no|not|non) \w.*|ปกติ|นิ่ง|อยู่นิ่ง|เงียบ"
)


def settle_labels(draft: Draft, count: int) -> tuple[str, ...]:
    """A label for each of `count` outputs. One output may have two: for low, then for high."""
    given = draft.card.labels
    if given is None:
        if found := find_labels(draft.model, max(count, 2)):
            draft.infer("labels", *found)
    elif len(given) == 1 and given[0].lower().endswith((".txt", ".csv", ".json", ".labels")):
        folder = Path() if draft.origins["labels"] == COMMAND_LINE else draft.path.parent
        if not (folder / given[0]).is_file():
            raise InputError(f"there is no labels file {folder / given[0]}", "Check the path.")
        draft.replace("labels", read_labels(folder / given[0], max(count, 2)), given[0])

    guess = [f"class{index}" for index in range(max(count, 2))]
    order = "the class of a low score, then of a high one" if count == 1 else "in the model's order"
    draft.require(
        Question(
            "labels",
            f"What are the {len(guess)} labels, {order}, with commas between?",
            "--labels " + ",".join("ABCDEFGH"[: len(guess)]) + (",..." if count > 8 else ""),
            guess,
            check=lambda card: _checked_labels(card, count, "your answer"),
        )
    )
    labels = _checked_labels(draft.card, count, draft.origins["labels"])
    draft.show("labels", ", ".join(labels))
    return labels


def settle_negative(draft: Draft) -> str:
    """One of the labels, or ADDED_NEGATIVE. Call it after `settle_labels`."""
    labels = draft.card.labels or ()
    likely = [label for label in labels if _SOUNDS_NEGATIVE.fullmatch(plain_label(label))]
    if len(likely) == 1:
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
            (likely or labels)[0],
            choices,
        )
    )
    named = draft.card.negative or ""
    if draft.is_guess("labels") and named not in choices:
        named = labels[0]  # It names one of the labels that are missing.
    negative = _find(named, choices, "the negative class")
    draft.show("negative", negative)
    return negative


def settle_reported(draft: Draft, negative: str) -> tuple[str, ...]:
    """The row's labels: the negative class, then the others that are kept."""
    labels = draft.card.labels or ()
    events = [label for label in labels if label != negative]

    def reported(card: Card) -> tuple[str, ...]:
        kept = [_find(name, labels, "the class to keep") for name in card.keep or events]
        row = tuple(dict.fromkeys((negative, *kept)))
        if not 2 <= len(row) <= MAX_CLASSES:
            raise InputError(
                f"{len(row) - 1} classes are kept besides {negative!r}",
                f"Name 1 to {MAX_CLASSES - 1} with --keep.",
            )
        return tuple(check_text("the label", label) for label in row)

    if len(events) >= MAX_CLASSES:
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


def _checked_labels(card: Card, count: int, origin: str) -> tuple[str, ...]:
    labels = card.labels or ()
    if len(labels) not in ((1, 2) if count == 1 else (count,)):
        raise InputError(
            f"{origin} gives {len(labels)} labels ({', '.join(labels)!r:.200}), but the model has "
            f"{max(count, 2)} classes",
            "Give one label for each class, in the order of the model's output, with --labels. "
            "In a file, start a title with #.",
        )
    seen = set()
    for label in labels:
        if check_text("a label", label, limit=1024) in seen:
            raise InputError(f"{origin} gives the label {label!r} twice", "Make them differ.")
        seen.add(label)
    return labels


def plain_label(label: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", label).casefold()).strip()


def _find(name: str, labels: Sequence[str], what: str) -> str:
    alike = [label for label in labels if plain_label(label) == plain_label(name)]
    if name in labels or len(alike) == 1:
        return name if name in labels else alike[0]
    raise InputError(f"{what}, {name!r}, is not a label", f"Choose from: {', '.join(labels)}")
