"""The radar's front end: a window of chirps, as they are or through a range FFT."""

from packager.base.errors import InputError
from packager.card.front_end_sections import RadarCard
from packager.engine.contract import Sensor
from packager.engine.feed import RADAR
from packager.frontends.base import FrontEnd
from packager.frontends.filters import taper
from packager.frontends.framed import Framing, fit_geometry
from packager.frontends.picked import UnchangedFrontEnd
from packager.frontends.spectral import SpectralFrontEnd
from packager.frontends.spectrum import Spectrum, logarithm

CHIRP = RADAR.width
ADVICE = (
    f"A chirp has {CHIRP} samples, and its range FFT up to 65 `bins`. Check the card's `radar`."
)


def radar_front_end(card: RadarCard, input_shape: tuple[int, ...]) -> FrontEnd:
    if card.range_fft == "none":
        if unused := card.model_fields_set - {"range_fft", "layout"}:
            raise InputError(
                f"With `range_fft: none`, {', '.join(sorted(unused))} would do nothing.",
                "Delete them from the card's `radar` section, or choose a range FFT.",
            )
        geometry = fit_geometry(input_shape, Framing(), CHIRP, card.layout, ADVICE)
        return UnchangedFrontEnd(Sensor.RADAR, geometry)
    if card.log != "none" and card.range_fft in ("real", "imaginary"):
        raise InputError(
            f"The {card.range_fft} part of an FFT can be negative, so it has no logarithm.",
            "In the card's `radar` section, use `range_fft: magnitude` or delete `log`.",
        )
    steps = Spectrum(
        taper(card.window, CHIRP, card.periodic),
        CHIRP,
        card.range_fft,
        remove_mean=card.remove_mean,
        bins=card.bins,
        log=logarithm(card.log, card.range_fft, card.log_offset, card.log_floor),
    )
    geometry = fit_geometry(input_shape, Framing(), card.bins, card.layout, ADVICE)
    summary = f"{geometry.window} chirps, range FFT: {card.range_fft} of {card.bins} bins"
    return SpectralFrontEnd(Sensor.RADAR, Framing(), geometry, steps, summary)
