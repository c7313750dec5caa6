// The cells that every sample is to have.

import { control } from "./cells.js";
import { element } from "./dom.js";

/** Returns a function that gives the chosen cells by name, or undefined if there are none. */
export function conditions(columns, root) {
  const chosen = new Map();
  const options = columns.map(({ name }, place) => new Option(name, place));
  const menu = element("select", {}, new Option("Choose a column", ""), options);

  function add() {
    const place = Number(menu.value);
    if (!menu.value || chosen.has(place)) return;
    const { name } = columns[place];
    const { field, input, read } = control(columns[place], "any");
    const remove = () => {
      chosen.delete(place);
      condition.remove();
      menu.focus();
    };
    const button = { type: "button", ariaLabel: `Remove the condition on ${name}`, onclick: remove };
    const condition = element("div.condition", {}, field, element("button", button, "×"));
    chosen.set(place, read);
    fields.append(condition);
    menu.value = "";
    input.focus();
  }

  const fields = element(
    "div.options",
    {},
    element("label.field", {}, "Column", menu),
    element("button", { type: "button", onclick: add }, "Add"),
  );
  const summary = element("summary", {}, "Fix some cells, and draw the rest to go with them");
  root.append(element("details", {}, summary, fields));
  return () => {
    const cells = [...chosen].map(([place, read]) => [columns[place].name, read()]);
    const given = cells.filter(([, value]) => value !== null);
    return given.length ? Object.fromEntries(given) : undefined;
  };
}
