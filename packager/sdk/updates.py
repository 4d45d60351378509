"""What changes when a model that is installed is added again."""

from collections.abc import Iterator

from packager.card.draft import ASSUMED, COMMAND_LINE
from packager.engine.contract import Setting
from packager.sdk.records import Record

_DERIVED = ("reuse", "period_ms")  # They follow from the hop, and from the compiler's version.


def compare_installs(earlier: Record, later: Record) -> tuple[list[str], list[str]]:
    """Notes on the changes that the user made, and a question on those that they may not mean.

    A flag is not remembered, so leaving one out changes the model as surely as giving one.
    """
    questions: list[str] = []
    meant: list[str] = []
    unmeant: list[str] = []
    if earlier.source != later.source and earlier.source_sha256 != later.source_sha256:
        questions.append(f"{later.name} was added from another file, {earlier.source}")
    for old, new in _changes(earlier, later):
        line = f"{old.key} from {old.value} ({old.origin}) to {new.value} ({new.origin})"
        drops_flag = COMMAND_LINE in old.origin and COMMAND_LINE not in new.origin
        starts_guessing = ASSUMED in new.origin and ASSUMED not in old.origin
        (unmeant if drops_flag or starts_guessing else meant).append(line)
    if unmeant:
        questions.append(f"Updating {later.name} would change {'; '.join(unmeant)}")
    return [f"This changes {change}." for change in meant], questions


def _changes(earlier: Record, later: Record) -> Iterator[tuple[Setting, Setting]]:
    before, after = ({s.key: s for s in record.settings} for record in (earlier, later))
    if not before:  # Release 0.1.0 recorded only the row, so any guess may replace a known value.
        row = {"title": earlier.title, "sensor": str(earlier.sensor)}
        if set(earlier.labels) != set(later.labels):
            row["labels"] = ", ".join(earlier.labels)
        if "norm" in after and after["norm"].origin == ASSUMED:
            row["norm"] = "not recorded"
        before = {key: Setting(key, value, "as installed") for key, value in row.items()}
        after = {key: setting for key, setting in after.items() if key in before}
    for key in before | after:
        old, new = (side.get(key, Setting(key, "not set", "default")) for side in (before, after))
        if old.value != new.value and key not in _DERIVED:
            yield old, new
