// Small helpers. Text reaches the page only as text nodes, so that none of it is ever markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function makeSvg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

// `choices` are [text, value] pairs. An open list is left alone unless they have changed.
export function setOptions(select, choices) {
  const wanted = JSON.stringify(choices);
  if (select.dataset.choices === wanted) return;
  select.dataset.choices = wanted;
  select.replaceChildren(...choices.map(([text, value]) => new Option(text, value)));
}

const ECHO_MS = 300;

// While the user moves a control, the board's echoes of its earlier positions must not pull it
// back. So `show` waits until the user has paused, and is then given only the newest value.
export function patient(control, show) {
  let newest;
  let timer = null;
  control.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = null;
      show(newest);
    }, ECHO_MS);
  });
  return (value) => {
    newest = value;
    if (timer === null) show(value);
  };
}

// Calls `onChange(true)` when a button goes down and `onChange(false)` when it is let go.
export function whileHeld(button, onChange) {
  let held = false;
  const set = (down) => {
    if (held !== down) onChange(down);
    held = down;
  };
  button.addEventListener("pointerdown", () => set(true));
  button.addEventListener("keydown", (event) => [" ", "Enter"].includes(event.key) && set(true));
  for (const name of ["pointerup", "pointerleave", "pointercancel", "keyup", "blur"]) {
    button.addEventListener(name, () => set(false));
  }
}

export function toBase64(buffer) {
  const bytes = new Uint8Array(buffer);
  const pieces = [];
  const PIECE = 8192;
  for (let start = 0; start < bytes.length; start += PIECE) {
    pieces.push(String.fromCharCode(...bytes.subarray(start, start + PIECE)));
  }
  return btoa(pieces.join(""));
}
