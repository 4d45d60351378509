"""Picks the front end that a card asks for."""

from packager.base.errors import InputError
from packager.card.draft import Draft
from packager.card.front_end_sections import RadarCard
from packager.card.schema import Card
from packager.engine.contract import Sensor
from packager.frontends.base import FrontEnd
from packager.frontends.custom import CustomFrontEnd
from packager.frontends.imu import imu_front_end
from packager.frontends.mic import mic_front_end
from packager.frontends.radar import CHIRP, radar_front_end

_KEYS = {Sensor.IMU: ("units", "axes", "imu"), Sensor.MIC: ("mic",), Sensor.RADAR: ("radar",)}

_MIC_ADVICE = """\
Describe the training's in {card}, such as:
  mic:
    preset: tf.signal  # Or librosa, deepcraft or waveform.
    frame_length: 480
    frame_step: 320
    mel_bands: 40
To find it from the training's own features, run:
  bento-pack verify MODEL --data CLIP.wav --features FEATURES.npy"""

_RADAR_ADVICE = """\
Describe the training's in {card}, such as:
  radar:
    range_fft: magnitude  # Or power, real, imaginary or none."""


def sensor_of_card(card: Card) -> Sensor | None:
    """The sensor that the card's front end implies."""
    return Sensor.MIC if card.mic else Sensor.RADAR if card.radar else None


def choose_front_end(draft: Draft, input_shape: tuple[int, ...]) -> FrontEnd:
    """`draft.card.sensor` is settled by now."""
    card = draft.card
    assert card.sensor
    _refuse_unused_keys(card, card.sensor)
    front_end: FrontEnd
    if card.custom:
        key = "custom"
        front_end = CustomFrontEnd(card.custom, card.sensor, draft.path.parent, input_shape)
    elif card.sensor is Sensor.IMU:
        return imu_front_end(draft, input_shape)
    elif card.mic:
        key, front_end = "mic", mic_front_end(card.mic, input_shape)
    elif card.sensor is Sensor.RADAR and (card.radar or CHIRP in input_shape):
        key = "radar"
        front_end = radar_front_end(card.radar or RadarCard(range_fft="none"), input_shape)
    else:
        advice = _MIC_ADVICE if card.sensor is Sensor.MIC else _RADAR_ADVICE
        raise InputError(
            f"{draft.model.name} has no front end declared, and a wrong one would fail silently.",
            advice.format(card=draft.path.name),
        )
    draft.show("front end", front_end.describe(), draft.origins.get(key, "the input's shape"))
    return front_end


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
