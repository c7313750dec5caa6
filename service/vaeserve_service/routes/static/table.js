// How a table's rows are shown and entered. Rows stay arrays, so a column may have any name.

import { counted, element, fixed, hint, terms } from "./dom.js";

const MOST_COLUMNS = 40; // in the samples' table; a longer form also gets a search box
const MOST_DRIVERS = 8;
const FULL_BAR = 5; // nats, at the least: an ordinary row's bars stay short

function written(value, { decimals }) {
  if (typeof value !== "number") return value ?? "";
  const digits =
    decimals == null
      ? { maximumSignificantDigits: 4, maximumFractionDigits: 1, roundingPriority: "morePrecision" }
      : { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", { ...digits, useGrouping: false, signDisplay: "negative" });
}

export function tableView({ data: { columns } }) {
  return {
    noun: "row",
    title: `A table of ${counted(columns.length, "column")}`,
    sampleCount: 6,
    prefersMean: false,
    gallery: (rows, radio) => gallery(columns, rows, radio),
    portrait: (row) =>
      element(
        "dl.record.scroll",
        { tabIndex: 0, ariaLabel: "The decoded row" },
        terms(columns.map((column, place) => [column.name, written(row[place], column)])),
      ),
    entry: (root, actions) => entry(columns, root, actions),
    drivers: (scored) => drivers(columns, scored),
  };
}

function gallery(columns, rows, radio) {
  const shown = columns.slice(0, MOST_COLUMNS);
  const cell = (tag, column, text) =>
    element(column.labels.length ? tag : `${tag}.number`, { title: text }, text);
  const head = element(
    "tr",
    {},
    element("td"),
    shown.map((column) => cell("th", column, column.name)),
  );
  const lines = rows.map((row, index) => {
    const choice = radio(index);
    const cells = shown.map((column, place) => cell("td", column, written(row[place], column)));
    const onclick = ({ target }) => target === choice || choice.click();
    return element("tr", { onclick }, element("td", {}, choice), cells);
  });
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, lines));
  const note = hint(`The first ${shown.length} of ${counted(columns.length, "column")}.`);
  return [element("div.scroll", {}, table), ...(shown.length < columns.length ? [note] : [])];
}

/** A menu for a category, a text box for a date, and else a number box. Blank reads as null. */
function control(column) {
  if (column.type === "date") {
    const input = element("input", { type: "text", placeholder: "gap, or 2024-12-31" });
    return {
      input,
      read: () => input.value.trim() || null,
      write: (value) => (input.value = value),
    };
  }
  const choices = column.labels.length ? column.labels : column.levels;
  if (!column.labels.length && choices.length < 2) {
    const input = element("input", { type: "number", step: "any", placeholder: "gap" });
    return {
      input,
      read: () => (input.value === "" ? null : input.valueAsNumber),
      write: (value) => (input.value = column.decimals == null ? value : written(value, column)),
    };
  }
  const options = choices.map((choice, index) => new Option(choice, index));
  const input = element("select", {}, new Option("(gap)", ""), options);
  const nearest = (value) => {
    const distances = choices.map((level) => Math.abs(level - value));
    return distances.indexOf(Math.min(...distances));
  };
  return {
    input,
    read: () => choices[input.value] ?? null,
    write: (value) =>
      (input.value = column.labels.length ? choices.indexOf(value) : nearest(value)),
  };
}

function entry(columns, root, { score, run, call }) {
  const controls = columns.map(control);
  const fields = controls.map(({ input }, place) => {
    const { name, type } = columns[place];
    input.oninput = () => input.classList.remove("filled");
    return element("label.field", { title: `${name} (${type})` }, element("span", {}, name), input);
  });
  const read = () => controls.map((cell) => cell.read());
  const submit = () => score({ row: read(), body: { x: [read()] } });
  const unmark = () => controls.forEach(({ input }) => input.classList.remove("filled"));

  function fillGaps() {
    const row = read();
    run(
      () => call("impute", { x: [row] }),
      ({ x: [filled] }) => {
        if (read().some((value, place) => value !== row[place])) return; // edited meanwhile
        controls.forEach(({ input, write }, place) => {
          if (row[place] !== null) return;
          write(filled[place]);
          input.classList.add("filled");
        });
        submit();
      },
    );
  }

  const search = element("input", {
    type: "search",
    placeholder: "Find a column",
    ariaLabel: "Find a column",
    hidden: columns.length <= MOST_COLUMNS,
    oninput() {
      const wanted = search.value.toLowerCase();
      columns.forEach(
        ({ name }, place) => (fields[place].hidden = !name.toLowerCase().includes(wanted)),
      );
    },
  });
  const form = element(
    "form",
    { onreset: unmark },
    element("div.cells.scroll", {}, fields),
    element(
      "footer",
      {},
      element("button", { type: "reset" }, "Clear"),
      element(
        "button",
        { type: "button", onclick: () => form.reportValidity() && fillGaps() },
        "Fill gaps",
      ),
      element("button.primary", {}, "Score"),
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  root.append(hint("Enter a row. A blank cell is a gap."), search, form);
  return (row) => {
    unmark();
    controls.forEach(({ write }, place) => write(row[place]));
    submit();
  };
}

function drivers(columns, { row, surprise }) {
  const ranked = [...columns.keys()]
    .filter((place) => row[place] !== null)
    .sort((a, b) => surprise[b] - surprise[a])
    .slice(0, MOST_DRIVERS);
  if (!ranked.length) return [hint("Every cell is a gap, so there is nothing to judge.")];
  const full = Math.max(FULL_BAR, surprise[ranked[0]]);
  const items = ranked.map((place) => {
    const { name } = columns[place];
    return element(
      "li",
      {},
      element("span.name", { title: `${name}: ${row[place]}` }, name),
      element("span.bar", { style: { "--share": Math.max(0, surprise[place]) / full } }),
      element("span.number", {}, fixed(surprise[place], 1)),
    );
  });
  return [
    hint("Each cell's surprise given the rest of the row, in nats above its usual."),
    element("ol.ranking", {}, items),
  ];
}
