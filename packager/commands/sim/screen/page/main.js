// The header, the script's toolbar and its output. Importing the other modules starts them.
import "./bench.js";
import "./kit.js";
import "./microphone.js";
import "./plots.js";
import { byId, make, setOptions } from "./dom.js";
import { connect, on, send, showProblem } from "./link.js";
import { follow } from "./log.js";

const STATES = {
  idle: "Not running",
  running: "Running",
  finished: "Finished",
  stopped: "Stopped",
  failed: "Failed",
};

on("board", ({ label, port }) => {
  byId("board").textContent = label + (port ? ` on ${port}` : "");
});

on("script", ({ choices, name, state }) => {
  const select = byId("script");
  const chosen = select.value;
  setOptions(
    select,
    choices.map((choice) => [choice, choice]),
  );
  select.value = (state === "running" ? name : chosen || name) ?? choices[0];
  byId("run").disabled = !choices.length;
  byId("stop").disabled = state !== "running";
  byId("script-state").textContent = STATES[state];
  byId("script-state").dataset.state = state;
  byId("title").textContent = name ?? "Playground";
});

byId("run").onclick = () => send({ do: "run", script: byId("script").value });
byId("stop").onclick = () => send({ do: "stop" });
on(
  "log",
  follow(byId("output"), ([kind, text]) => make("span", { className: kind }, text)),
);
on("problem", showProblem);
byId("problem").lastChild.onclick = () => showProblem("");
connect();
