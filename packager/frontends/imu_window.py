"""How the channels and time steps of a window lie in a model's input."""

from helia_aot.air.graph import Shape
from packager.base.errors import InputError
from packager.card.draft import Draft, Question
from packager.card.imu_section import ImuCard
from packager.card.schema import Card
from packager.card.section import CHANNELS_FIRST, TIME_FIRST
from packager.card.shape import long_axes
from packager.engine.feed import ACCEL_AXES, IMU_AXES
from packager.frontends.refusal import NotAClassifier

_OWN_FRONT_END = "Train on those axes, or compute the others in a C front end of your own."


def settle_axes(draft: Draft, shape: Shape) -> tuple[str, ...]:
    """The feed's axes that the model takes, in its order. Only a window of six needs none named."""
    channels = channels_of(shape, draft.card)
    if channels and channels > len(IMU_AXES):
        raise NotAClassifier(
            f"its input {list(shape)} has {channels} channels, but the IMU feed has only "
            f"{' '.join(IMU_AXES)}: no magnetometer, and nothing derived",
            _OWN_FRONT_END,
        )
    if len(long_axes(shape)) == 1 or channels != len(IMU_AXES):
        draft.require(_axes_question(draft, shape, channels))
    return checked_axes(draft.card.axes or IMU_AXES)


def settle_channels(draft: Draft, shape: Shape) -> int:
    """For frames that the user brings, which may have any number of channels."""
    if draft.card.axes:
        return len(draft.card.axes)
    if not channels_of(shape, draft.card):
        text = (
            f"The input {list(shape)} does not show its time axis. How many steps does a window "
            "have? If the input is flat, each step's channels must lie together."
        )
        draft.require(Question("window", text, "--window STEPS", guess=None))
    return channels_of(shape, draft.card) or 1


def channels_of(shape: Shape, card: Card) -> int | None:
    """None where neither the shape nor the card shows how many there are."""
    section = card.imu_section
    steps = card.window or section.window
    match long_axes(shape):
        case [flat]:
            return flat // steps if steps and flat % steps == 0 else None
        case [first, last] if section.layout:
            return last if section.layout == TIME_FIRST else first
        case [first, last] if steps in (first, last):
            return first * last // steps
        case [first, last] if last <= max(first, len(IMU_AXES)):
            return last
        case [first, _] if first <= len(IMU_AXES):
            return first
    return None


def window_of(shape: Shape, channels: int, section: ImuCard) -> tuple[int, bool]:
    """How many steps the window has, and whether time comes first."""
    match long_axes(shape):
        case [flat] if flat % channels == 0:
            return flat // channels, section.layout != CHANNELS_FIRST
        case [first, last] if first == last == channels and not section.layout:
            raise InputError(
                f"The model's input, {list(shape)}, does not show which axis is time.",
                "Add `imu: {layout: time-first}` to the card, or `channels-first`.",
            )
        case [steps, last] if last == channels and section.layout != CHANNELS_FIRST:
            return steps, True
        case [first, steps] if first == channels and section.layout != TIME_FIRST:
            return steps, False
    raise NotAClassifier(
        f"its input {list(shape)} is not a window of {channels} IMU axes",
        "Name the axes that it takes with --axes. If it takes statistics of a window, give the "
        "card a `features` section.",
    )


def checked_axes(axes: tuple[str, ...]) -> tuple[str, ...]:
    names = [axis[1:] if axis[:1] in ("+", "-") else axis for axis in axes]
    if unknown := [name for name in names if name not in IMU_AXES]:
        raise InputError(
            f"the IMU feed has no channel {unknown[0]!r:.40}: it has {' '.join(IMU_AXES)}",
            _OWN_FRONT_END,
        )
    if len(set(names)) < len(names):
        raise InputError(f"an axis is named twice in {' '.join(axes):.80}", "Name each once.")
    return axes


def _axes_question(draft: Draft, shape: Shape, channels: int | None) -> Question:
    section, named = draft.card.imu_section, " ".join(IMU_AXES)
    text = f"Which {channels or 'axes'} of {named} does the model take, in its order?"
    if len(sizes := long_axes(shape)) == 1:
        usual = (len(IMU_AXES), len(ACCEL_AXES))
        fitting = [channels] if channels else [n for n in (*usual, 1) if sizes[0] % n == 0]
        ways = " or ".join(f"{sizes[0] // count} x {count}" for count in fitting)
        order = "axis by axis" if section.layout == CHANNELS_FIRST else "frame by frame"
        text = (
            f"The input is a flat list of {sizes[0]} values, which could be {ways} (steps x axes). "
            f"If they are raw samples, {order}: which of {named}, in their order? If they are "
            "statistics of a window, the card needs a `features` section instead, which `verify "
            "--features` can find."
        )
        channels = channels or next((count for count in fitting if count in usual), None)
    return Question(
        "axes",
        text,
        f"--axes {','.join(IMU_AXES[:channels]) if channels else 'AXES'}",
        IMU_AXES[:channels] if channels else None,
        check=lambda card: window_of(shape, len(checked_axes(card.axes or ())), section),
    )
