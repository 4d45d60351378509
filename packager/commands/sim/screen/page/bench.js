// The bench: buttons and sliders for the sensors, the choice of model, and dropped recordings.
import { byId, make, patient, setOptions, toBase64, whileHeld } from "./dom.js";
import { on, send, showProblem } from "./link.js";

const MOST_RECORDING_MB = 50;
const LEAST_PRESS_MS = 250; // So that a script that looks a few times a second sees a quick click.
const showCondition = {};
const actionButtons = {};

const control = (name, value = null) => send({ do: "control", name, value });

function holdable(name, button) {
  let pressedAt;
  let releasing;
  whileHeld(button, (down) => {
    clearTimeout(releasing);
    if (down) {
      pressedAt = Date.now();
      control(name, 1);
    } else {
      releasing = setTimeout(() => control(name, 0), pressedAt + LEAST_PRESS_MS - Date.now());
    }
  });
  showCondition[name] = (value) => {
    button.ariaPressed = value > 0;
  };
  return button;
}

function slider(name, { title, least, most, step, unit }) {
  const input = make("input", { type: "range", min: least, max: most, step, ariaLabel: title });
  const output = make("output", { ariaLive: "off" });
  const decimals = (`${step}`.split(".")[1] ?? "").length;
  const showNumber = () => {
    output.value = `${input.valueAsNumber.toFixed(decimals)} ${unit}`;
  };
  input.oninput = () => {
    showNumber();
    control(name, input.valueAsNumber);
  };
  showCondition[name] = patient(input, (value) => {
    input.value = value;
    showNumber();
  });
  return make("label", {}, title, input, output);
}

holdable("button", byId("user-button"));

on("controls", ({ actions, conditions }) => {
  for (const card of document.querySelectorAll("[data-sensor]")) {
    const own = Object.entries(actions).filter(([, { sensor }]) => sensor === card.dataset.sensor);
    card
      .querySelector(".actions")
      .replaceChildren(
        ...own.map(
          ([name, { title }]) =>
            (actionButtons[name] = make("button", { onclick: () => control(name) }, title)),
        ),
      );
  }
  for (const group of document.querySelectorAll("[data-names]")) {
    group.replaceChildren(
      ...group.dataset.names.split(" ").map((name) => {
        const condition = conditions[name];
        return condition.unit
          ? slider(name, condition)
          : holdable(name, make("button", {}, condition.title));
      }),
    );
  }
});

on("bench", ({ conditions, playing }) => {
  for (const [name, value] of Object.entries(conditions)) showCondition[name](value);
  for (const [name, button] of Object.entries(actionButtons)) {
    button.ariaPressed = Object.values(playing).includes(name);
  }
  for (const [sensor, name] of Object.entries(playing)) {
    const isRecording = !Object.hasOwn(actionButtons, name);
    document.querySelector(`[data-sensor="${sensor}"] .playing`).value = isRecording
      ? `playing ${name}`
      : "";
  }
});

const model = byId("model");
const NONE = -1;
model.onchange = () => send({ do: "select", row: Number(model.value) });
on("models", ({ rows, active }) => {
  const choices = [
    ["None", NONE],
    ...rows.map((row) => [row.name + (row.stand_in ? " (stand-in)" : ""), row.index]),
  ];
  if (active >= rows.length) choices.push([`Set ${active}`, active]);
  setOptions(model, choices);
  model.value = active;
  byId("active").textContent = active === NONE ? "" : model.selectedOptions[0].text;
});

async function playRecordings(files) {
  showProblem("");
  for (const file of [...files]) {
    try {
      if (file.size > MOST_RECORDING_MB * 2 ** 20) {
        throw new Error(
          `It is over ${MOST_RECORDING_MB} MB. Give it to bento-pack sim --replay instead.`,
        );
      }
      send({ do: "recording", name: file.name, data: toBase64(await file.arrayBuffer()) });
    } catch (error) {
      showProblem(`${file.name} was not played. ${error.message}`);
    }
  }
}

byId("file").onchange = ({ target }) =>
  playRecordings(target.files).then(() => {
    target.value = "";
  });
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") playRecordings(event.dataTransfer.files);
  });
}
