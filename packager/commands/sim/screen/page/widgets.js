// What all widgets share: their place, size and colour, and the events that a script listens for.
import { make, whileHeld } from "./dom.js";
import { send } from "./link.js";
import { fraction } from "./ranges.js";
import { KINDS } from "./widget_kinds.js";

// LVGL's defaults.
const LONG_PRESS_MS = 400;
const REPEAT_MS = 100;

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
  control.addEventListener("keydown", ({ key }) =>
    touch({ Enter: "ready", Escape: "cancel" }[key]),
  );
  return () => clearTimeout(timer);
}

export function createWidget({ type, key, id }) {
  const [control, show] = KINDS[type]((setting = null) =>
    send({ do: "tap", widget: key, setting }),
  );
  const element = make("div", { className: `widget ${type}` }, control);
  const input = control.querySelector("input") ?? control;
  if (["Slider", "Arc", "Dropdown", "Switch", "Textarea", "Bar", "Chart"].includes(type)) {
    input.setAttribute("aria-label", `${type} ${id}`);
  }
  let shown = "";
  let listens = [];
  const stopHolding = reportTouches(control, (event) => {
    if (!element.isConnected) queueMicrotask(stopHolding);
    else if (listens.includes(event)) send({ do: "touch", widget: key, event });
  });

  function update(widget) {
    const state = JSON.stringify(widget);
    if (state === shown) return;
    shown = state;
    const pixels = (size) => (size > 0 ? `${size}px` : "");
    const { x, y, w, h, color, font, value } = widget;
    Object.assign(element.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: pixels(w),
      height: pixels(h),
      fontSize: pixels(font),
    });
    element.style.setProperty("--color", color ?? "initial");
    element.style.setProperty("--ink", color ? inkOn(color) : "initial");
    if (widget.range) element.style.setProperty("--filled", `${100 * fraction(widget, value)}%`);
    const classes = {
      "fixed-width": w > 0,
      "fixed-height": h > 0,
      disabled: !widget.enabled,
      on: value !== 0,
    };
    for (const [name, applies] of Object.entries(classes)) element.classList.toggle(name, applies);
    element.hidden = !widget.visible;
    input.disabled = !widget.enabled;
    listens = widget.listens;
    show(widget);
  }
  return { element, update };
}
