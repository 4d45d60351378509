"""`verify` from end to end: reads the data, picks the path that fits it, and gives the findings."""

from dataclasses import dataclass, replace
from pathlib import Path

from helia_aot.air.graph import Graph
from packager.base.errors import InputError
from packager.card.draft import Draft
from packager.card.schema import Card
from packager.card.shape import settle_model
from packager.commands.verify.feature_section import match_imu_features
from packager.commands.verify.features import compare_features
from packager.commands.verify.findings import Findings
from packager.commands.verify.stream import replay_recording
from packager.commands.verify.tensors import Inputs, read_inputs, replay_inputs, shape_refusal
from packager.engine.contract import PackOptions, Sensor
from packager.frontends.imu import looks_like_imu
from packager.native import toolchain
from packager.native.litert import refuse_what_litert_misreads
from packager.native.qemu import default_cpu
from packager.recipe.resolve import resolve_recipe
from packager.recipe.units import WrongUnitsError
from packager.recordings import Data, Recording, Span, read_as_saved, read_recording
from packager.recordings.arrays import ARRAY_SUFFIXES
from packager.recordings.audio import AUDIO_SUFFIXES
from packager.recordings.collection import find_takes, paths_of


@dataclass(frozen=True)
class VerifyOptions:
    cpu: str | None = None  # By default Cortex-M55 if QEMU is installed, and otherwise the host.
    label: str | None = None  # The true label of all of the data.
    features: Path | None = None
    min_accuracy: float | None = None  # A share, or a percentage if it is over 1.
    allow_user_code: bool = False


def verify(draft: Draft, data: Data, options: VerifyOptions | None = None) -> Findings:
    """Look at `failures` in the result."""
    source, interaction, options = draft.model, draft.interaction, options or VerifyOptions()
    first, *others = (take.path for take in find_takes(data))
    if options.features and not options.features.is_file():
        raise InputError(f"There is no file {options.features}.", "Check the path.")
    if options.features and others:
        raise InputError("--features describes one recording.", "Give only that one as --data.")
    compiler = toolchain.find_compiler(options.cpu or default_cpu())
    findings = Findings(source, paths_of(data)[0], compiler.cpu)
    findings.min_accuracy = _share(options.min_accuracy)
    model = settle_model(draft)
    refuse_what_litert_misreads(model)
    if not others and (inputs := read_tensors(first, model.main, draft)):
        if options.features:
            raise InputError("--features needs a recording as --data, not tensors.", "Give a WAV.")
        if options.label:
            inputs = replace(inputs, labels=[options.label] * len(inputs.arrays[0]))
        _require_labels(findings, bool(inputs.labels))
        with interaction.step(f"Running {first.name}"):
            replay_inputs(model, inputs, draft, compiler, findings, interaction)
    else:
        if _shows_a_microphone(first, draft.card, model.main, options):
            draft.infer("sensor", Sensor.MIC, first.name)
        _verify_recording(draft, data, options, compiler, findings)
    _require_labels(findings, findings.accuracy is not None or not findings.runs)
    return findings


def _verify_recording(
    draft: Draft,
    data: Data,
    options: VerifyOptions,
    compiler: toolchain.Compiler,
    findings: Findings,
) -> None:
    card, interaction = draft.card, draft.interaction
    draft.check_consent_to_code(options.allow_user_code)
    known = card.mic.given if card.mic else {}
    only_file = find_takes(data)[0].path  # --features allows no more.
    if options.features and (match := match_imu_features(options.features, only_file, draft)):
        findings.features = match
        if not match.matches:
            return
    if options.features and card.sensor is Sensor.MIC and not (card.mic or card.custom):
        sound = read_recording(only_file, Sensor.MIC)
        with interaction.step("Looking for the preset"):
            findings.features = compare_features(options.features, sound, None, compiler, known)
        return
    try:
        recipe = resolve_recipe(draft, PackOptions(allow_guesses=True), data)
    except WrongUnitsError as error:
        findings.wrong_units = str(error)
        return
    recording = recipe.recording
    assert recording
    if options.label:
        recording = _labelled(recording, options.label)
    _require_labels(findings, bool(recording.spans))
    if options.features and not findings.features:
        with interaction.step(f"Comparing {options.features.name}"):
            findings.features = compare_features(
                options.features, recording, recipe, compiler, known
            )
    with interaction.step(f"Replaying {findings.data.name}"):
        replay_recording(recipe, recording, compiler, findings, interaction, not options.cpu)


def _labelled(recording: Recording, label: str) -> Recording:
    spans = (Span(extent.start, extent.stop, label) for extent in recording.extents)
    is_overruled = any(span.label != label for span in recording.spans)
    notes = ("--true-label stands in place of the data's own labels.",) * is_overruled
    return replace(recording, spans=tuple(spans), notes=recording.notes + notes)


def _shows_a_microphone(data: Path, card: Card, graph: Graph, options: VerifyOptions) -> bool:
    """A sound file means a microphone model, unless the card or the shape names another sensor."""
    is_declared = card.sensor or card.units or card.axes or card.imu or card.radar
    is_imu = not (card.mic or options.features) and any(
        looks_like_imu(t.shape) for t in graph.inputs
    )
    return data.suffix.lower() in AUDIO_SUFFIXES and not is_declared and not is_imu


def read_tensors(data: Path, graph: Graph, draft: Draft) -> Inputs | None:
    """None for a recording. An array is one if it does not fit the model's input."""
    if data.suffix.lower() not in ARRAY_SUFFIXES:
        return None
    if inputs := read_inputs(data, graph):
        return inputs
    try:
        read_as_saved(data, draft.card.sensor)
    except InputError as refusal:
        shapes = shape_refusal(data, graph)
        raise InputError(f"{shapes.problem}\n{refusal.problem}", shapes.advice) from None
    return None


def _share(accuracy: float | None) -> float | None:
    if accuracy is not None and not 0 <= accuracy <= 100:
        raise InputError(f"--min-accuracy is {accuracy:g}.", "Give a share such as 0.9, or 90.")
    return accuracy / 100 if accuracy and accuracy > 1 else accuracy


def _require_labels(findings: Findings, has_labels: bool) -> None:
    if findings.min_accuracy and not has_labels:
        raise InputError(
            f"--min-accuracy needs true labels, and {findings.data.name} has none of the model's.",
            "Give the model's with --labels. Give the data's in a `label` column, in a label track "
            "beside a WAV, or with --true-label.",
        )
