"""One self-contained HTML page: the findings, and signal, features and scores over time."""

import base64
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from packager.base.output_folder import write_file
from packager.commands.verify.events import STREAKS, THRESHOLDS, EventReport
from packager.commands.verify.findings import Findings
from packager.commands.verify.timeline import SLICES, Timeline, Track

MARK = b'<meta name="generator" content="bento-pack verify">'
HEIGHT = 100  # Of a chart, in its own units. Its width is SLICES.
HEAT = np.array([(13, 8, 66), (94, 23, 135), (181, 54, 122), (247, 128, 80), (252, 245, 170)])


@dataclass(frozen=True)
class Line:
    name: str
    colour: int
    points: str
    is_reference: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    top: str
    bottom: str
    lines: tuple[Line, ...] = ()
    image: str = ""


def write_report(findings: Findings, path: Path) -> None:
    timeline = findings.timeline
    page = render_page(
        __package__,
        "report.html.j2",
        trade_off=_trade_off(findings.events) if findings.events else None,
        findings=findings,
        width=SLICES,
        height=HEIGHT,
        charts=_charts(timeline) if timeline else [],
        spans=_spans(timeline) if timeline else [],
        ticks=_ticks(timeline) if timeline else [],
    )
    write_file(path, page.encode(errors="replace"), is_ours=lambda old: MARK in old)


def render_page(package: str, template: str, **values: object) -> str:
    """Every value is escaped. The template may use those of this package too."""
    jinja = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return jinja.get_template(template).render(**values)


def _trade_off(events: EventReport) -> dict[str, object] | None:
    """For each streak, what each threshold gives at the best cooldown."""
    if not (best := events.best):
        return None
    tried = [tally for tally in events.tried if tally.rule.cooldown_ms == best.rule.cooldown_ms]
    by_streak = {s: [t for t in tried if t.rule.streak == s] for s in STREAKS}
    return {
        "best": best,
        "thresholds": THRESHOLDS,
        "by_streak": by_streak,
        "events": best.found + best.missed,
        "most_alarms": max(max(tally.false_alarms_an_hour for tally in tried), 1),
    }


def _charts(timeline: Timeline) -> list[Chart]:
    charts = []
    names = timeline.signal_names
    if len(names) == 1:
        charts.append(_signal_chart("Signal", timeline.signal, {names[0]: slice(None)}))
    elif names:
        for title, first in ("Acceleration (g)", 0), ("Rotation (deg/s)", 3):
            series = {names[i]: slice(i, i + 1) for i in range(first, first + 3)}
            charts.append(_signal_chart(f"{title}, as the feed gives it", timeline.signal, series))
    if len(timeline.features.filled):
        charts.append(_feature_chart(timeline.features, by_row=len(names) > 1))
    if len(timeline.scores.filled):
        charts.append(_score_chart(timeline))
    return charts


def _signal_chart(title: str, track: Track, series: dict[str, slice]) -> Chart:
    """A line zigzags between each slice's least and greatest, so that no peak is thinned away."""
    at = track.filled
    zigzags = {
        name: np.stack(
            [track.low[at, part].min(axis=1), track.high[at, part].max(axis=1)], 1
        ).ravel()
        for name, part in series.items()
    }
    low, high = np.min([*zigzags.values()]), np.max([*zigzags.values()])
    lines = (
        Line(name, colour, _points(at.repeat(2), values, low, high))
        for colour, (name, values) in enumerate(zigzags.items())
    )
    return Chart(title, f"{high:.3g}", f"{low:.3g}", tuple(lines))


def _score_chart(timeline: Timeline) -> Chart:
    at = timeline.scores.filled
    ours, theirs = (
        np.nan_to_num(t.high[at], posinf=0, neginf=0)
        for t in (timeline.scores, timeline.desktop_scores)
    )
    low, high = min(0, ours.min()), max(1, ours.max())
    lines = [
        Line(name, index, _points(at, values[:, index], low, high), values is theirs)
        for values in (theirs, ours)
        for index, name in enumerate(timeline.score_names[: ours.shape[1]])
    ]
    title = "Scores: the compiled C as lines, over the desktop's as pale bands"
    return Chart(title, f"{high:.3g}", f"{low:.3g}", tuple(lines))


def _feature_chart(track: Track, by_row: bool) -> Chart:
    """`by_row` is for features in different units, which each get the whole range of colours."""
    at = track.filled
    nearest = at[np.minimum(np.searchsorted(at, np.arange(SLICES)), len(at) - 1)]
    values = np.nan_to_num(track.high[nearest], posinf=0, neginf=0).T[::-1]
    low, high = np.quantile(values, [0.002, 0.998], axis=1 if by_row else None, keepdims=True)
    heat = (values - low) / np.maximum(high - low, 1e-30) * (len(HEAT) - 1)
    pixels = np.stack([np.interp(heat, range(len(HEAT)), channel) for channel in HEAT.T], axis=-1)
    scale = "each row on its own scale" if by_row else f"from {low.item():.3g} to {high.item():.3g}"
    image = base64.b64encode(_png(pixels.astype(np.uint8))).decode()
    return Chart(f"Features: dark to bright, {scale}", str(len(values) - 1), "0", image=image)


def _points(at: np.ndarray, values: np.ndarray, low: float, high: float) -> str:
    heights = HEIGHT * (0.98 - 0.96 * (values - low) / max(high - low, 1e-30))
    return " ".join(f"{x},{y:.1f}" for x, y in zip(at, heights, strict=True))


def _png(pixels: np.ndarray) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, _ = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # Each starts with filter 0.
    header = struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)  # 8-bit RGB.
    bodies = b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, bodies))


def _spans(timeline: Timeline) -> list[dict[str, object]]:
    colours = {name: index for index, name in enumerate(timeline.score_names)}
    percent = 100 / timeline.frame_count
    return [
        {
            "label": span.label,
            "colour": colours.get(span.label, "none"),
            "left": round(span.start * percent, 3),
            "width": round((span.stop - span.start) * percent, 3),
        }
        for span in timeline.spans[:: len(timeline.spans) // SLICES + 1]
    ]


def _ticks(timeline: Timeline) -> list[tuple[float, str]]:
    """As (percent, text), at round times."""
    length = timeline.frame_count / (timeline.rate_hz or 1)
    decade = 10 ** np.floor(np.log10(length / 10))
    step = next(decade * n for n in (1, 2, 5, 10) if length / (decade * n) <= 10)
    step, unit = (step, " s") if timeline.rate_hz else (max(step, 1), "")
    return [(round(100 * at / length, 2), f"{at:g}{unit}") for at in np.arange(0, length, step)]
