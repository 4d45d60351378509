// Draws each kind of widget with the browser's own controls, so that all work by keyboard too.
// A kind is a function of `tap`. It gives its element, and a function that shows a new state.
import { make, patient, setOptions } from "./dom.js";
import { RANGE_KINDS } from "./ranges.js";

function text() {
  const element = make("div");
  return [
    element,
    (widget) => {
      element.textContent = widget.text;
    },
  ];
}

export const KINDS = {
  ...RANGE_KINDS,
  Label: text,
  Seg7: text,
  Spinner: () => [make("div", { role: "progressbar" }), () => {}],

  Led() {
    const element = make("div", { role: "img" });
    return [
      element,
      ({ value }) => {
        element.ariaLabel = value ? "LED on" : "LED off";
      },
    ];
  },

  Panel() {
    const element = make("div");
    return [
      element,
      ({ border: { color, radius, width } }) =>
        Object.assign(element.style, {
          borderColor: color,
          borderRadius: `${radius}px`,
          borderWidth: `${width}px`,
        }),
    ];
  },

  Button(tap) {
    const button = make("button", { onclick: () => tap() });
    return [
      button,
      (widget) => {
        button.textContent = widget.text;
      },
    ];
  },

  Dropdown(tap) {
    const select = make("select", { onchange: () => tap(select.selectedIndex) });
    return [
      select,
      patient(select, ({ options, value }) => {
        setOptions(
          select,
          options.map((option) => [option, option]),
        );
        select.selectedIndex = value;
      }),
    ];
  },

  Switch(tap) {
    const input = make("input", { type: "checkbox", role: "switch", onchange: () => tap() });
    return [
      input,
      patient(input, ({ value }) => {
        input.checked = value;
      }),
    ];
  },

  Checkbox(tap) {
    const input = make("input", { type: "checkbox", onchange: () => tap() });
    const caption = make("span");
    return [
      make("label", {}, input, caption),
      patient(input, (widget) => {
        input.checked = widget.value;
        caption.textContent = widget.text;
      }),
    ];
  },

  Textarea(tap) {
    const area = make("textarea", { oninput: () => tap(area.value) });
    return [
      area,
      patient(area, (widget) => {
        if (area.value !== widget.text) area.value = widget.text;
      }),
    ];
  },
};
