// The live plots of the three feeds and of the scores. New points come in from the right.
import { byId, make } from "./dom.js";
import { on } from "./link.js";

// As many as the board keeps.
const FEED_POINTS = 300;
const VERDICT_POINTS = 60;
const REDRAW_MS = 60;
const COLORS = [
  "#8ea2c0",
  "#4fd1a5",
  "#ff9f6b",
  "#c99bff",
  "#6bc7ff",
  "#f2d062",
  "#ff85b3",
  "#b5e06b",
];
const AXIS_COLORS = ["#ff9f6b", "#4fd1a5", "#6bc7ff"];
const ALWAYS_IN_VIEW = [-2, 12]; // In m/s2: rest and gravity.
const QUIETEST_DB = -60;
const STRONGEST_ECHO = 2048;

// `lines(points)` gives {color, heights}, with heights from 0 to 1. `reading(points)` gives text.
function plot(part, canvas, mostPoints, lines, reading) {
  let points = [];
  let isDue = false;
  function draw() {
    isDue = false;
    const { clientWidth: width, clientHeight: height } = canvas;
    const pen = canvas.getContext("2d");
    const MARGIN = 4;
    const size = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    if (!points.length) return;
    pen.lineWidth = 1.5;
    pen.lineJoin = "round";
    for (const { color, heights } of lines(points)) {
      pen.beginPath();
      heights.forEach((part, i) =>
        pen.lineTo(
          (width * (mostPoints - heights.length + i)) / (mostPoints - 1),
          MARGIN + (height - 2 * MARGIN) * (1 - Math.max(0, Math.min(1, part))),
        ),
      );
      pen.strokeStyle = color;
      pen.stroke();
    }
    if (reading) canvas.parentElement.querySelector(".reading").textContent = reading(points);
  }
  on(part, ({ items, fresh }) => {
    points = [...(fresh ? [] : points), ...items].slice(-mostPoints);
    if (!isDue) setTimeout(() => requestAnimationFrame(draw), REDRAW_MS);
    isDue = true;
  });
}

plot(
  "imu",
  byId("plot-imu"),
  FEED_POINTS,
  (points) => {
    const values = [...ALWAYS_IN_VIEW, ...points.flat()];
    const low = Math.min(...values);
    const span = Math.max(...values) - low;
    return AXIS_COLORS.map((color, axis) => ({
      color,
      heights: points.map((point) => (point[axis] - low) / span),
    }));
  },
  (points) => {
    const [x, y, z] = points.at(-1).map((value) => (Math.round(10 * value) / 10).toFixed(1));
    return `x ${x}   y ${y}   z ${z} m/s²`;
  },
);

const decibels = ([level]) => Math.max(20 * Math.log10(level), QUIETEST_DB);
plot(
  "mic",
  byId("plot-mic"),
  FEED_POINTS,
  (points) => [
    { color: COLORS[3], heights: points.map((point) => 1 - decibels(point) / QUIETEST_DB) },
  ],
  (points) => `peak ${Math.max(...points.slice(-25).map(decibels)).toFixed(0)} dB`,
);

plot("radar", byId("plot-radar"), FEED_POINTS, (points) => [
  { color: COLORS[5], heights: points.map(([swing]) => Math.sqrt(swing / STRONGEST_ECHO)) },
]);

// A set runs several models. The plot follows the one that spoke last.
plot("verdicts", byId("plot-scores"), VERDICT_POINTS, (verdicts) => {
  const newest = verdicts.at(-1);
  const own = verdicts.filter(({ index }) => index === newest.index);
  return newest.scores.map((_, i) => ({
    color: COLORS[i],
    heights: own.map(({ scores }) => scores[i]),
  }));
});

let rows = [];
on("models", (models) => {
  rows = models.rows;
});
on("verdicts", ({ items }) => {
  const newest = items.at(-1);
  if (!newest) return byId("legend").replaceChildren("No verdict yet.");
  byId("legend").replaceChildren(
    ...newest.scores.map((score, i) => {
      const label = rows[newest.index]?.labels[i] ?? i;
      const entry = make(
        "span",
        { className: i === newest.top ? "winner" : "" },
        `${label} ${Math.round(100 * score)}%`,
      );
      entry.style.color = COLORS[i];
      return entry;
    }),
  );
});
