// The widgets that show a value in a range. Each is a kind, as widget_kinds.js describes.
import { make, makeSvg, patient, setAttributes } from "./dom.js";

const CHART_POINTS = 50;
const DRAG_EVENT_MS = 50;
const ARC = { radius: 42, start: 135, sweep: 270 }; // In degrees clockwise from the right.

export const fraction = ({ range: [min, max] }, value) => (value - min) / (max - min || 1);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const describeRange = (element, { range: [min, max], value }) =>
  setAttributes(element, { "aria-valuemin": min, "aria-valuemax": max, "aria-valuenow": value });

// A drag would fill the kit's queue of 15 events, so it sends a few, and always its last position.
function whileDragging(tap) {
  let timer = null;
  let waiting = null;
  return function move(position) {
    waiting = position;
    if (timer !== null) return;
    tap(waiting);
    waiting = null;
    timer = setTimeout(() => {
      timer = null;
      if (waiting !== null) move(waiting);
    }, DRAG_EVENT_MS);
  };
}

function arcPoint(part) {
  const angle = ((ARC.start + ARC.sweep * part) * Math.PI) / 180;
  return [ARC.radius * Math.cos(angle), ARC.radius * Math.sin(angle)];
}

const arcPath = (part) =>
  `M${arcPoint(0)} A${ARC.radius},${ARC.radius} 0 ${+(ARC.sweep * part > 180)} 1 ${arcPoint(part)}`;

export const RANGE_KINDS = {
  Bar() {
    const element = make("div", { role: "progressbar" });
    return [element, (widget) => describeRange(element, widget)];
  },

  Slider(tap) {
    const move = whileDragging(tap);
    const input = make("input", { type: "range", oninput: () => move(input.valueAsNumber) });
    return [
      input,
      patient(input, ({ range: [min, max], value }) => Object.assign(input, { min, max, value })),
    ];
  },

  Arc(tap) {
    const filled = makeSvg("path", { class: "filled" });
    const knob = makeSvg("circle", { class: "knob", r: 7 });
    const track = makeSvg("path", { class: "track", d: arcPath(1) });
    const arc = makeSvg(
      "svg",
      { viewBox: "-50 -50 100 100", role: "slider", tabindex: 0 },
      track,
      filled,
      knob,
    );
    const move = whileDragging(tap);
    let shown;
    arc.onpointerdown = arc.onpointermove = (event) => {
      if (!event.buttons) return;
      const box = arc.getBoundingClientRect();
      const [min, max] = shown.range;
      const fromTop = Math.atan2(event.x - box.x - box.width / 2, box.y + box.height / 2 - event.y);
      const position = Math.round(
        min + (max - min) * clamp(0.5 + (fromTop * 180) / Math.PI / ARC.sweep, 0, 1),
      );
      if (event.type === "pointerdown" || position !== shown.value) move(position);
    };
    arc.onkeydown = (event) => {
      const step = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      tap(shown.value + step);
    };
    return [
      arc,
      (widget) => {
        shown = widget;
        const part = fraction(widget, widget.value);
        const [cx, cy] = arcPoint(part);
        setAttributes(filled, { d: arcPath(part) });
        setAttributes(knob, { cx, cy });
        describeRange(arc, widget);
      },
    ];
  },

  Chart() {
    const chart = makeSvg("svg", {
      viewBox: `0 -0.03 ${CHART_POINTS - 1} 1.06`,
      preserveAspectRatio: "none",
      role: "img",
    });
    return [
      chart,
      (widget) =>
        widget.series.forEach(({ color, points }, index) => {
          const line = chart.children[index] ?? chart.appendChild(makeSvg("polyline"));
          const first = CHART_POINTS - points.length; // New points come in from the right.
          setAttributes(line, {
            stroke: color ?? "none",
            points: points.map((value, i) => [first + i, 1 - fraction(widget, value)]).join(" "),
          });
        }),
    ];
  },
};
