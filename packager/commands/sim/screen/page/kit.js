// The kit: the widgets on its panel, its console drawer, its LEDs and its speaker.
import { byId, make } from "./dom.js";
import { on } from "./link.js";
import { follow } from "./log.js";
import { play } from "./speaker.js";
import { createWidget } from "./widgets.js";

const KIT_WIDTH = 840;
const drawn = new Map(); // By the widget's key.

new ResizeObserver(([{ target }]) => {
  requestAnimationFrame(() => target.style.setProperty("--zoom", target.clientWidth / KIT_WIDTH));
}).observe(byId("kit-holder"));

on("widgets", (widgets) => {
  const keys = new Set(widgets.map(({ key }) => key));
  const byHandle = new Map();
  for (const [key, { element }] of drawn) {
    if (!keys.has(key)) {
      element.remove();
      drawn.delete(key);
    }
  }
  for (const widget of widgets) {
    if (!drawn.has(widget.key)) {
      drawn.set(widget.key, createWidget(widget));
      (byHandle.get(widget.parent) ?? byId("widgets")).append(drawn.get(widget.key).element);
    }
    drawn.get(widget.key).update(widget);
    byHandle.set(widget.id, drawn.get(widget.key).element);
  }
  byId("empty").hidden = widgets.length > 0;
});

function drawSpan([text, styles]) {
  const span = make("span", {}, text);
  for (const style of styles) {
    if (style.startsWith("#")) span.style.color = style;
    else span.classList.add(style);
  }
  return span;
}

const drawer = byId("drawer");
const consoleButton = byId("console");
on(
  "console",
  follow(drawer, (spans) => make("span", {}, ...spans.map(drawSpan))),
);
on("console", ({ items }) =>
  consoleButton.classList.toggle("unread", drawer.hidden && items.length > 0),
);
on("theme", (theme) => drawer.classList.toggle("light", theme === "light"));
consoleButton.onclick = () => {
  drawer.hidden = !drawer.hidden;
  drawer.scrollTop = drawer.scrollHeight;
  consoleButton.ariaExpanded = !drawer.hidden;
  consoleButton.classList.remove("unread");
};

function light(id, name, [red, green, blue], percent) {
  byId(id).style.setProperty(
    "--light",
    `rgb(${red}% ${green}% ${blue}% / ${Math.sqrt(percent / 100)})`,
  );
  byId(id).ariaLabel = `${name} is ${percent ? "on" : "off"}`;
}

on("leds", ([first, second, red, blue, green]) => {
  light("led1", "LED1", [100, 30, 25], first);
  light("led2", "LED2", [30, 100, 50], second);
  const brightest = Math.max(red, green, blue);
  light(
    "rgb",
    "RGB",
    [red, green, blue].map((part) => 20 + (80 * part) / (brightest || 1)),
    brightest,
  );
});

const speaker = byId("speaker");
const LEAST_SHOWN_MS = 400;
let fading;
speaker.onclick = () => {
  speaker.ariaPressed = speaker.ariaPressed !== "true";
};
on("tones", ({ items, fresh }) => {
  if (fresh) return; // These sounded before the page was opened.
  const last = items.at(-1);
  if (speaker.ariaPressed === "true") items.forEach(play);
  byId("tone").textContent = "effect" in last ? `Effect ${last.effect}` : `Note ${last.note}`;
  speaker.classList.add("sounding");
  clearTimeout(fading);
  fading = setTimeout(
    () => speaker.classList.remove("sounding"),
    Math.max(last.ms ?? 0, LEAST_SHOWN_MS),
  );
});
