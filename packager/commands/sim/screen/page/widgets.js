// Draws each kind of widget with the browser's own controls, so that all work by keyboard too.
// A kind is a function of `tap`. It gives its element, and a function that shows a new state.
import { make, makeSvg, patient, setAttributes, setOptions, whileHeld } from "./dom.js";
import { send } from "./link.js";

const CHART_POINTS = 50;
const LONG_PRESS_MS = 400, REPEAT_MS = 100; // LVGL's defaults.
const DRAG_EVENT_MS = 50;
const ARC = { radius: 42, start: 135, sweep: 270 }; // In degrees clockwise from the right.

const fraction = ({ range: [min, max] }, value) => (value - min) / (max - min || 1);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const describeRange = (element, { range: [min, max], value }) =>
  setAttributes(element, { "aria-valuemin": min, "aria-valuemax": max, "aria-valuenow": value });

function text() {
  const element = make("div");
  return [element, (widget) => { element.textContent = widget.text; }];
}

// A drag would fill the kit's queue of 15 events, so it sends a few, and always its last position.
function whileDragging(tap) {
  let timer = null, waiting = null;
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
  const angle = (ARC.start + ARC.sweep * part) * Math.PI / 180;
  return [ARC.radius * Math.cos(angle), ARC.radius * Math.sin(angle)];
}

const arcPath = (part) =>
  `M${arcPoint(0)} A${ARC.radius},${ARC.radius} 0 ${+(ARC.sweep * part > 180)} 1 ${arcPoint(part)}`;

const KINDS = {
  Label: text,
  Seg7: text,
  Spinner: () => [make("div", { role: "progressbar" }), () => {}],

  Led() {
    const element = make("div", { role: "img" });
    return [element, ({ value }) => { element.ariaLabel = value ? "LED on" : "LED off"; }];
  },

  Panel() {
    const element = make("div");
    return [element, ({ border: { color, radius, width } }) => Object.assign(element.style, {
      borderColor: color, borderRadius: `${radius}px`, borderWidth: `${width}px`,
    })];
  },

  Button(tap) {
    const button = make("button", { onclick: () => tap() });
    return [button, (widget) => { button.textContent = widget.text; }];
  },

  Bar() {
    const element = make("div", { role: "progressbar" });
    return [element, (widget) => describeRange(element, widget)];
  },

  Slider(tap) {
    const move = whileDragging(tap);
    const input = make("input", { type: "range", oninput: () => move(input.valueAsNumber) });
    return [input, patient(input, ({ range: [min, max], value }) => Object.assign(input, { min, max, value }))];
  },

  Arc(tap) {
    const filled = makeSvg("path", { class: "filled" }), knob = makeSvg("circle", { class: "knob", r: 7 });
    const track = makeSvg("path", { class: "track", d: arcPath(1) });
    const arc = makeSvg("svg", { viewBox: "-50 -50 100 100", role: "slider", tabindex: 0 }, track, filled, knob);
    const move = whileDragging(tap);
    let shown;
    arc.onpointerdown = arc.onpointermove = (event) => {
      if (!event.buttons) return;
      const box = arc.getBoundingClientRect(), [min, max] = shown.range;
      const fromTop = Math.atan2(event.x - box.x - box.width / 2, box.y + box.height / 2 - event.y);
      const position = Math.round(min + (max - min) * clamp(0.5 + fromTop * 180 / Math.PI / ARC.sweep, 0, 1));
      if (event.type === "pointerdown" || position !== shown.value) move(position);
    };
    arc.onkeydown = (event) => {
      const step = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      tap(shown.value + step);
    };
    return [arc, (widget) => {
      const part = fraction(shown = widget, widget.value), [cx, cy] = arcPoint(part);
      setAttributes(filled, { d: arcPath(part) });
      setAttributes(knob, { cx, cy });
      describeRange(arc, widget);
    }];
  },

  Dropdown(tap) {
    const select = make("select", { onchange: () => tap(select.selectedIndex) });
    return [select, patient(select, ({ options, value }) => {
      setOptions(select, options.map((option) => [option, option]));
      select.selectedIndex = value;
    })];
  },

  Switch(tap) {
    const input = make("input", { type: "checkbox", role: "switch", onchange: () => tap() });
    return [input, patient(input, ({ value }) => { input.checked = value; })];
  },

  Checkbox(tap) {
    const input = make("input", { type: "checkbox", onchange: () => tap() }), caption = make("span");
    return [make("label", {}, input, caption), patient(input, (widget) => {
      input.checked = widget.value;
      caption.textContent = widget.text;
    })];
  },

  Textarea(tap) {
    const area = make("textarea", { oninput: () => tap(area.value) });
    return [area, patient(area, (widget) => { if (area.value !== widget.text) area.value = widget.text; })];
  },

  Chart() {
    const chart = makeSvg("svg", { viewBox: `0 -0.03 ${CHART_POINTS - 1} 1.06`, preserveAspectRatio: "none", role: "img" });
    return [chart, (widget) => widget.series.forEach(({ color, points }, index) => {
      const line = chart.children[index] ?? chart.appendChild(makeSvg("polyline"));
      const first = CHART_POINTS - points.length; // New points come in from the right.
      setAttributes(line, {
        stroke: color ?? "none",
        points: points.map((value, i) => [first + i, 1 - fraction(widget, value)]).join(" "),
      });
    })];
  },
};

// Black or white, whichever can be read on `color`.
function inkOn(color) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16) / 255);
  return 0.299 * red + 0.587 * green + 0.114 * blue > 0.6 ? "#10141b" : "#fff";
}

// The events that a script can ask for with `listen`.
function reportTouches(control, touch) {
  let timer;
  const holdOn = (event, ms) => {
    timer = setTimeout(() => {
      touch(event);
      holdOn("long_pressed_repeat", REPEAT_MS);
    }, ms);
  };
  whileHeld(control, (down) => {
    touch(down ? "pressed" : "released");
    if (down) holdOn("long_pressed", LONG_PRESS_MS);
    else clearTimeout(timer);
  });
  control.addEventListener("focusin", () => touch("focused"));
  control.addEventListener("focusout", () => touch("defocused"));
  control.addEventListener("keydown", ({ key }) => touch({ Enter: "ready", Escape: "cancel" }[key]));
  return () => clearTimeout(timer);
}

export function createWidget({ type, key, id }) {
  const [control, show] = KINDS[type]((setting = null) => send({ do: "tap", widget: key, setting }));
  const element = make("div", { className: `widget ${type}` }, control);
  const input = control.querySelector("input") ?? control;
  if (["Slider", "Arc", "Dropdown", "Switch", "Textarea", "Bar", "Chart"].includes(type)) {
    input.setAttribute("aria-label", `${type} ${id}`);
  }
  let shown = "", listens = [];
  const stopHolding = reportTouches(control, (event) => {
    if (!element.isConnected) queueMicrotask(stopHolding);
    else if (listens.includes(event)) send({ do: "touch", widget: key, event });
  });

  function update(widget) {
    if (shown === (shown = JSON.stringify(widget))) return;
    const pixels = (size) => (size > 0 ? `${size}px` : "");
    const { x, y, w, h, color, font, value } = widget;
    Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: pixels(w), height: pixels(h), fontSize: pixels(font) });
    element.style.setProperty("--color", color ?? "initial");
    element.style.setProperty("--ink", color ? inkOn(color) : "initial");
    if (widget.range) element.style.setProperty("--filled", `${100 * fraction(widget, value)}%`);
    const classes = { "fixed-width": w > 0, "fixed-height": h > 0, disabled: !widget.enabled, on: value !== 0 };
    for (const [name, applies] of Object.entries(classes)) element.classList.toggle(name, applies);
    element.hidden = !widget.visible;
    input.disabled = !widget.enabled;
    listens = widget.listens;
    show(widget);
  }
  return { element, update };
}
