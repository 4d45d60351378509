"""Makes a pack from an export. What its files say stands in for the model card's inferences."""

import hashlib

from packager.base.errors import InputError
from packager.card.draft import Draft, Question
from packager.card.label_files import read_labels
from packager.card.label_search import moved_labels
from packager.card.labels import settle_labels, settle_negative
from packager.card.names import check_text, settle_names
from packager.engine.contract import FOR_THE_KIT, MAX_CLASSES, Pack, PackOptions, Row, Sensor
from packager.engine.slots import SLOTS
from packager.outputs.aim.registration import registration_files
from packager.outputs.imported.export import Export
from packager.outputs.imported.ready_model import ReadyModel
from packager.outputs.imported.studio import StudioExport

DEFAULT_PERIOD_MS = 200

_READERS: dict[str, type[ReadyModel | StudioExport]] = {".a": ReadyModel, ".c": StudioExport}

_KEYS = {"version", "name", "title", "description", "labels", "negative", "sensor", "period_ms"}
_TRUE_OF_ANY_EXPORT = {("units", "feed"), ("norm", "none"), ("scores", "probabilities")}


def import_pack(draft: Draft, options: PackOptions = FOR_THE_KIT) -> Pack:
    source = draft.model
    export = _READERS[source.suffix.lower()](source)
    _refuse_compiler_settings(draft, options)
    _infer(draft, export)
    name, title, description = settle_names(draft)
    sensor = _settle_sensor(draft, export)
    labels = _settle_labels(draft, export)
    period_ms = draft.card.period_ms or DEFAULT_PERIOD_MS
    draft.show("period_ms", str(period_ms))
    assumptions = draft.finish(options.allow_guesses)
    if export.is_for_evaluation:
        _confirm_evaluation(draft, options.yes)
    if options.save_card:
        draft.save()

    row = Row(title, description, sensor, labels, export.flash_bytes, period_ms)
    prefix = export.entry_prefix(name)
    registration = registration_files(name, prefix, row)
    return Pack(
        name=name,
        entry_prefix=prefix,
        row=row,
        files=export.renamed(name) | {file: text.encode() for file, text in registration.items()},
        weights_bytes=export.weights_bytes,
        source=source,
        source_sha256=hashlib.sha256(export.data).hexdigest(),
        self_tested=False,
        assumptions=assumptions,
        settings=draft.settings,
    )


def _confirm_evaluation(draft: Draft, yes: bool) -> None:
    terms = (
        f"{draft.model.name} is an evaluation build. Its licence forbids alteration, and adding it "
        "renames the symbols in a copy. It also stops giving verdicts after a fixed number of "
        "inferences."
    )
    if not (yes or draft.interaction.can_ask):
        raise InputError(terms, "If you have its maker's permission, add --yes to go ahead.")
    draft.interaction.note(terms)
    if not (yes or draft.interaction.confirm("Rename it all the same?")):
        raise InputError("Nothing was changed.")


def _refuse_compiler_settings(draft: Draft, options: PackOptions) -> None:
    given = [
        f"{key} (from {draft.origins[key]})"
        for key in sorted(draft.origins.keys() - _KEYS)
        if (key, str(getattr(draft.card, key))) not in _TRUE_OF_ANY_EXPORT
    ]
    given += ["npu"] * options.npu + ["original"] * bool(options.original)
    given += ["config"] * bool(options.config)
    if given:
        raise InputError(
            f"{', '.join(given)} cannot be set for {draft.model.name}, which is compiled already",
            "Leave that out. The model takes the feed as it comes, and has its own window.",
        )


def _infer(draft: Draft, export: Export) -> None:
    draft.infer("name", export.name, "the file name")
    for key in ("labels", "sensor", "period_ms"):
        if value := getattr(export, key):
            draft.infer(key, value, export.path.name)
    slot = SLOTS.get(draft.card.name or "")
    if slot and slot.entry_prefix == export.entry_prefix(slot.name) and slot.ships_empty:
        for key in ("title", "labels", "sensor"):
            draft.infer(key, getattr(slot, key), f"the {slot.name} slot")


def _settle_sensor(draft: Draft, export: Export) -> Sensor:
    question = "Which sensor feeds the model?"
    guess = export.likely_sensor
    draft.require(Question("sensor", question, "--sensor imu|mic|radar", guess, [*Sensor]))
    sensor = draft.card.sensor or guess
    export.check_sensor(sensor)
    draft.show("sensor", sensor)
    return sensor


def _settle_labels(draft: Draft, export: Export) -> tuple[str, ...]:
    if not export.class_count:
        question = "What are the labels, in the model's order, with commas between?"
        draft.require(Question("labels", question, "--labels A,B", ["class0", "class1"]))
    file = draft.card.named_files.get("labels")
    given = read_labels(draft.locate("labels", file), 2) if file else draft.card.labels or ()
    if draft.is_in_card("labels") and moved_labels(given, export.labels or ()):
        raise InputError(
            f"{draft.path.name} and {export.path.name} order the labels differently",
            "Delete `labels` from the card.",
        )
    count = export.class_count or max(len(given), 2)
    if not 2 <= count <= MAX_CLASSES:
        raise InputError(
            f"{export.path.name} gives {count} scores, and a row holds 2 to {MAX_CLASSES}",
            "Train it with that many classes, counting the unlabelled one.",
        )
    labels = tuple(check_text("the label", label) for label in settle_labels(draft, count))
    # By the exports' convention the first class is the negative one, so nobody is asked.
    negative = settle_negative(Draft(export.path, draft.flags), labels)
    if negative != labels[0]:
        raise InputError(
            f"the negative class must come first, but {negative!r} does not: the order of "
            f"{export.path.name}'s scores is {', '.join(labels)}, and cannot be changed",
            f"If {labels[0]!r} means that nothing is happening, say so with --negative.",
        )
    return labels
