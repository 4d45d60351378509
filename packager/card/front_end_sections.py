"""The `mic`, `radar` and `custom` sections of a model card."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from packager.card.section import AnyCase, Count, Section

LONGEST_FFT = 8192

Layout = Annotated[Literal["time-first", "channels-first"], AnyCase]
Taper = Annotated[Literal["hann", "hamming", "blackman", "rectangular"], AnyCase]
LogKind = Annotated[Literal["ln", "log10", "db", "none"], AnyCase]
Amount = Annotated[float, Field(ge=0, le=1e9)]
FrameLength = Annotated[int, Field(ge=2, le=LONGEST_FFT)]


def _none_is_zero(value: object) -> object:
    return 0 if str(value).strip().lower() in ("none", "null") else value


NoneIsZero = BeforeValidator(_none_is_zero)
BandCount = Annotated[int, Field(ge=0, le=512), NoneIsZero]


def _also(*names: str) -> Any:
    """A key may be spelt as the training libraries' own argument is. Ours comes first."""
    return Field(None, validation_alias=AliasChoices(*names))


class MicCard(Section):
    """A preset, and the steps in which the training differed from its defaults."""

    preset: Annotated[
        Literal["tf.signal", "librosa", "deepcraft", "micro_speech", "waveform"], AnyCase
    ]
    rate_hz: Amount | None = _also("rate_hz", "sr", "sample_rate")
    gain: Annotated[Amount, Field(gt=0)] | None = None
    preemphasis: Annotated[float, Field(ge=0, le=1), NoneIsZero] | None = _also(
        "preemphasis", "pre_emphasis"
    )

    frame_length: FrameLength | None = _also("frame_length", "win_length")
    frame_step: Count | None = _also("frame_step", "hop_length")
    fft_length: FrameLength | None = _also("fft_length", "n_fft")
    center: bool | None = None
    window: Taper | None = None
    periodic: bool | None = None
    spectrum: Annotated[Literal["magnitude", "power"], AnyCase] | None = None

    mel_bands: BandCount | None = _also("mel_bands", "n_mels", "num_mel_bins")
    low_hz: Amount | None = _also("low_hz", "fmin", "lower_edge_hertz")
    high_hz: Amount | None = _also("high_hz", "fmax", "upper_edge_hertz")
    mel_scale: Annotated[Literal["htk", "slaney"], AnyCase] | None = None
    mel_slopes: Annotated[Literal["mel", "hz", "bins"], AnyCase] | None = None
    mel_norm: Annotated[Literal["slaney", "none"], AnyCase] | None = None

    log: LogKind | None = None
    log_offset: Amount | None = None
    log_floor: Amount | None = _also("log_floor", "amin")
    top_db: Annotated[Amount, NoneIsZero] | None = None
    ref: Annotated[Literal["1", "max"], AnyCase] | None = None

    mfcc: BandCount | None = _also("mfcc", "n_mfcc")
    dct: Annotated[Literal["ortho", "htk"], AnyCase] | None = None

    deltas: Annotated[int, Field(ge=0, le=2), NoneIsZero] | None = None
    delta_width: Annotated[int, Field(ge=3, le=31)] | None = None
    delta_method: Annotated[Literal["savgol", "regression"], AnyCase] | None = None
    layout: Layout | None = None


class RadarCard(Section):
    range_fft: Annotated[Literal["none", "magnitude", "power", "real", "imaginary"], AnyCase]
    remove_mean: bool = False
    window: Taper = "rectangular"
    periodic: bool = False
    bins: Annotated[int, Field(ge=1, le=65)] = 65
    log: LogKind = "none"
    log_offset: Amount = 0
    log_floor: Amount = 0
    layout: Layout | None = None


class CustomCard(Section):
    """`void function(const float *frames, float *features)`, in the file `source`."""

    source: str
    function: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
    frames: Count  # That it reads at each call.
    step: Count  # Frames from one call to the next.
    features: Count  # That it writes.
    layout: Layout | None = None
