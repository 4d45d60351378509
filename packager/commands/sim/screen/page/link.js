// The WebSocket to `bento-pack sim`. Each message holds the parts of the state that have changed.
import { byId } from "./dom.js";

const RETRY_MS = 1000;
const listeners = {};
let socket;

export function on(part, listener) {
  (listeners[part] ??= []).push(listener);
}

export function send(request) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(request));
}

export function showProblem(text) {
  byId("problem").firstChild.textContent = text;
  byId("problem").hidden = !text;
}

export function connect() {
  socket = new WebSocket(new URL("socket", import.meta.url).href.replace("http", "ws"));
  socket.onopen = () => showLink("live", "Live");
  socket.onmessage = ({ data }) => {
    for (const [part, value] of Object.entries(JSON.parse(data))) {
      for (const listener of listeners[part] ?? []) listener(value);
    }
  };
  socket.onclose = () => {
    showLink("offline", "Not connected: is bento-pack sim still running?");
    setTimeout(connect, RETRY_MS);
  };
}

function showLink(state, text) {
  byId("link").textContent = text;
  byId("link").dataset.state = state;
  document.body.classList.toggle("offline", state === "offline");
}
