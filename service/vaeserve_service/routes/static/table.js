// How a table's rows are shown and entered. A row is an array of text, so a column may have any
// name, and only the service says what a cell means.

import { control, expectations, written } from "./cells.js";
import { conditions } from "./conditions.js";
import { counted, element, fixed, hint, terms } from "./dom.js";

const MOST_COLUMNS = 40; // in the samples' table; a longer form also gets a search box
const MOST_DRIVERS = 8;
const FULL_BAR = 5; // nats, at the least: an ordinary row's bars stay short

export function tableView({ data: { columns: described, series }, baseline }) {
  const columns = described.map((column, place) => {
    const edges = baseline?.columns[place].edges ?? [];
    return { ...column, spread: edges.at(-1) - edges[0] };
  });
  const canDraw = Boolean(baseline); // a bundle of format 1 has none, and cannot draw cells
  return {
    noun: "row",
    title: `A ${series ? "series" : "table"} of ${counted(columns.length, "column")}`,
    sampleCount: 6,
    prefersMean: false,
    shown: (row, given = {}) =>
      columns.map((column, place) => written(row[place], column, Object.hasOwn(given, column.name))),
    gallery: (rows, radio) => gallery(columns, rows, radio),
    portrait: (row) =>
      element(
        "dl.record.scroll",
        { tabIndex: 0, ariaLabel: "The decoded row" },
        terms(columns.map((column, place) => [column.name, row[place]])),
      ),
    conditions: (root) => conditions(columns, root),
    entry: (root, actions) => entry(columns, root, { ...actions, canDraw, series }),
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
    const cells = shown.map((column, place) => cell("td", column, row[place]));
    const onclick = ({ target }) => target === choice || choice.click();
    return element("tr", { onclick }, element("td", {}, choice), cells);
  });
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, lines));
  const note = hint(`The first ${shown.length} of ${counted(columns.length, "column")}.`);
  return [element("div.scroll", {}, table), ...(shown.length < columns.length ? [note] : [])];
}

function entry(columns, root, { score, run, call, canDraw, series }) {
  const controls = columns.map((column) => control(column, "gap"));
  const notes = columns.map(() => element("small"));
  const filled = new Set(); // the places of cells that the model wrote, which are still gaps to it
  const mark = (place, className, note = "") => {
    controls[place].input.className = className;
    notes[place].textContent = note;
  };
  const fields = controls.map(({ field, input }, place) => {
    input.oninput = () => {
      filled.delete(place);
      mark(place, "");
      for (const other of filled) mark(other, "outdated", "Filled before your edit");
    };
    field.append(notes[place]);
    return field;
  });
  const read = () => controls.map((cell) => cell.read());
  const readGiven = () => read().map((text, place) => (filled.has(place) ? null : text));
  const unmarkAll = () => {
    filled.clear();
    columns.forEach((_, place) => mark(place, ""));
  };

  function submit() {
    const row = read();
    const isEmpty = row.every((cell) => cell === null);
    const refusal = () => Promise.reject(new Error("Every cell is a gap, so there is nothing to score."));
    score(isEmpty ? refusal() : { row, body: { x: [row] } });
  }

  function fillGaps() {
    const row = readGiven();
    run(
      () =>
        Promise.all([call("impute", { x: [row] }), canDraw ? expectations(columns, row, call) : []]),
      ([{ x }, expected]) => {
        if (readGiven().some((text, place) => text !== row[place])) return; // edited meanwhile
        columns.forEach((column, place) => {
          if (row[place] !== null && !expected[place]) return;
          controls[place].write(written(x[0][place], column));
          filled.add(place);
          mark(place, "filled", expected[place] && `Likely ${expected[place]}`);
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
    { onreset: unmarkAll },
    element("div.cells.scroll", {}, fields),
    element(
      "footer",
      {},
      element("button", { type: "reset" }, "Clear"),
      element("button", { type: "button", onclick: fillGaps }, "Fill gaps"),
      element("button.primary", {}, "Score"),
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  const alone = series ? " It is judged with no rows before it." : "";
  root.append(hint(`Enter a row. A blank cell is a gap.${alone}`), search, form);
  return (row) => {
    unmarkAll();
    controls.forEach(({ write }, place) => write(row[place]));
    submit();
  };
}

/** A bundle of an earlier release knows each cell's surprise, but not how seldom that comes. */
function drivers(columns, { row, surprise, cell_p_value: chances }) {
  const nats = chances?.map((chance) => -Math.log(chance)) ?? surprise;
  const ranked = [...row.keys()]
    .filter((place) => row[place] !== null)
    .sort((a, b) => nats[b] - nats[a] || surprise[b] - surprise[a])
    .slice(0, MOST_DRIVERS);
  const full = Math.max(FULL_BAR, nats[ranked[0]]);
  const items = ranked.map((place) => {
    const { name } = columns[place];
    return element(
      "li",
      {},
      element("span.name", { title: `${name}: ${row[place]}` }, name),
      element("span.bar", { style: { "--share": Math.max(0, nats[place]) / full } }),
      element("span.number", {}, chances ? oneIn(chances[place]) : fixed(nats[place], 1)),
    );
  });
  const meaning = chances
    ? "How seldom an ordinary cell fits the rest of its row this badly."
    : "Each cell's surprise given the rest of the row, in nats above its usual.";
  return [hint(meaning), element("ol.ranking", {}, items)];
}

function oneIn(chance) {
  if (chance < 1e-6) return "almost never";
  return chance > 0.5 ? "common" : `1 in ${fixed(Number((1 / chance).toPrecision(2)))}`;
}
