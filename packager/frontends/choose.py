"""Settles which sensor feeds a model, and picks the front end that its card asks for."""

from helia_aot.air.graph import Shape
from packager.base.errors import InputError
from packager.card.draft import Draft, Question
from packager.card.files import norm_files_of
from packager.card.schema import Card
from packager.card.shape import long_axes
from packager.engine.contract import Sensor
from packager.engine.feed import IMU_AXES
from packager.frontends.base import FrontEnd
from packager.frontends.custom import CustomFrontEnd
from packager.frontends.features import features_front_end
from packager.frontends.imu import imu_front_end, looks_like_imu, own_frames_front_end
from packager.frontends.imu_window import channels_of
from packager.frontends.mic import mic_front_end
from packager.frontends.radar import CHIRP, radar_front_end
from packager.frontends.refusal import NotAClassifier

_KEYS = {
    Sensor.IMU: ("units", "axes", "imu", "features"),
    Sensor.MIC: ("mic",),
    Sensor.RADAR: ("radar",),
}

_MIC_ADVICE = """\
Describe the training's in {card}, such as:
  mic:
    preset: tf.signal  # Or librosa, deepcraft, micro_speech or waveform.
    frame_length: 480
    frame_step: 320
    mel_bands: 40
To find it from the training's own features, run:
  bento-pack verify MODEL --data CLIP.wav --features FEATURES.npy"""

_RADAR_ADVICE = """\
Describe the training's in {card}, such as:
  radar:
    range_fft: magnitude  # Or power, real, imaginary or none."""


def settle_front_end(draft: Draft, shape: Shape, reshaped: Shape, own_frames: bool) -> FrontEnd:
    """`reshaped` is the input's shape after any reshape with which the graph begins."""
    card = draft.card
    most_axes = 3 if card.mic and card.mic.deltas else 2  # Deltas may be channels.
    if len(long_axes(shape)) > most_axes:
        raise NotAClassifier(
            f"its input {list(shape)} is an image, or has more axes than time and channels",
            "The kit feeds no images to models.",
        )
    reshaped = reshaped if len(long_axes(reshaped)) <= 2 else shape
    is_plain = card.sensor in (None, Sensor.IMU) and not (card.mic or card.radar or card.custom)
    if card.features:
        _settle_sensor(draft, shape)
        _refuse_unused_keys(draft.card, draft.card.sensor or Sensor.IMU)
        return features_front_end(draft, shape, own_frames)
    if own_frames and is_plain:
        front_end = own_frames_front_end(draft, reshaped)
    else:
        _settle_sensor(draft, reshaped)
        front_end = _front_end_of_sensor(draft, shape, reshaped, own_frames)
    _check_window(draft, front_end, shape)
    return front_end


def _settle_sensor(draft: Draft, shape: Shape) -> None:
    """A shape proves no sensor: an ECG may have the same as a window of the IMU."""
    for sensor in Sensor.MIC, Sensor.RADAR, Sensor.IMU:
        for key in _KEYS[sensor]:
            if getattr(draft.card, key):
                draft.infer("sensor", sensor, draft.origins[key])
    if channels_of(shape, draft.card) == len(IMU_AXES):
        for file in norm_files_of(draft.model):
            draft.infer("sensor", Sensor.IMU, file.name)
    text = f"Which sensor was the model trained on? Its input is {list(shape)}"
    guess, flag = Sensor.IMU, "--sensor imu|mic|radar"
    if not looks_like_imu(shape):
        guess = Sensor.MIC
        text += (
            ", a waveform or a list of features"
            if len(long_axes(shape)) == 1
            else ", like a spectrogram"
        )
        if not (draft.card.sensor or draft.interaction.can_ask):
            raise NotAClassifier(
                f"it does not say which sensor feeds it, or through which front end.\n{text}.",
                f"Give {flag}. The kit feeds no images to models. For sound, a front end is "
                f"needed too. {_MIC_ADVICE.format(card=draft.path.name)}",
            )
    draft.require(Question("sensor", f"{text}.", flag, guess, [*Sensor]))
    draft.show("sensor", str(draft.card.sensor))


def _front_end_of_sensor(draft: Draft, shape: Shape, reshaped: Shape, own_frames: bool) -> FrontEnd:
    sensor = draft.card.sensor
    assert sensor
    _refuse_unused_keys(draft.card, sensor)
    if sensor is Sensor.RADAR and CHIRP in shape and not (draft.card.radar or draft.card.custom):
        question = f"Does the model take chirps of {CHIRP} samples as they come, with no range FFT?"
        draft.confirm("radar", {"range_fft": "none"}, question)
    card = draft.card
    front_end: FrontEnd
    if card.custom:
        key, front_end = "custom", CustomFrontEnd(card.custom, sensor, draft.path.parent, shape)
    elif sensor is Sensor.IMU:
        return imu_front_end(draft, reshaped)
    elif card.mic:
        key, front_end = "mic", mic_front_end(card.mic, shape, any_rate=own_frames)
    elif card.radar:
        key, front_end = "radar", radar_front_end(card.radar, shape)
    else:
        advice = _MIC_ADVICE if sensor is Sensor.MIC else _RADAR_ADVICE
        raise InputError(
            f"{draft.model.name} has no front end declared, and a wrong one would fail silently.",
            advice.format(card=draft.path.name),
        )
    draft.show("front end", front_end.describe(), draft.origins[key])
    return front_end


def _check_window(draft: Draft, front_end: FrontEnd, shape: Shape) -> None:
    card, geometry = draft.card, front_end.geometry
    declared = {"window": card.window}
    if card.imu and not draft.flags.window:
        declared["imu"] = card.imu.window
    for key, steps in declared.items():
        if steps not in (None, geometry.window):
            raise InputError(
                f"the window is {steps} steps ({draft.origins[key]}), but the model's input "
                f"{list(shape)} holds {geometry.window}",
                "Correct the window, or the axes.",
            )
    seconds = geometry.window / front_end.columns_per_second
    origin = draft.origins.get("input_shape") or draft.origins.get("window")
    is_flat = len(long_axes(shape)) == 1 and 1 not in (geometry.window, geometry.features)
    order = (", frame by frame" if geometry.time_first else ", channel by channel") * is_flat
    is_flat_guess = draft.is_guess("axes") and len(long_axes(shape)) == 1
    draft.show(
        "window",
        f"{geometry.window} steps of {geometry.features} values{order}, {seconds:.3g} s",
        origin or (draft.origins["axes"] if is_flat_guess else "the input's shape"),
    )


def _refuse_unused_keys(card: Card, sensor: Sensor) -> None:
    used = () if card.custom else _KEYS[sensor]
    unused = [
        key for keys in _KEYS.values() for key in keys if getattr(card, key) and key not in used
    ]
    if unused:
        reason = "a C function gets the feed as it is" if card.custom else f"the sensor is {sensor}"
        raise InputError(
            f"`{unused[0]}` is set, but would do nothing: {reason}.",
            "Take it out of the card or the command line, or correct `sensor`.",
        )
