// How a table's rows are shown and entered. A row is an array of text, so a column may have any
// name, and only the service says what a cell means.

import { control, expectations, written } from "./cells.js";
import { conditions } from "./conditions.js";
import { counted, element, fixed, hint, terms } from "./dom.js";

const MOST_COLUMNS = 40; // in the samples' table; a longer form also gets a search box
const MOST_DRIVERS = 8;
const NOTABLE = 4; // nats, from which a cell is taken to be wrong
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
    reason: (scored, call) => reason(columns, scored, canDraw && call),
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

const bySurprise = ({ row, surprise }) =>
  [...row.keys()].filter((place) => row[place] !== null).sort((a, b) => surprise[b] - surprise[a]);

async function reason(columns, scored, call) {
  const [worst] = bySurprise(scored);
  let said = `${columns[worst].name} is ${scored.row[worst]}`;
  if (call) {
    // A row may be so extreme that nothing can be expected of it; its score still stands.
    const expected = await expectations(columns, scored.row.with(worst, null), call).catch(() => {});
    if (expected) said += `, where the rest of the row suggests ${expected[worst]}`;
  }
  return scored.surprise[worst] >= NOTABLE ? `${said}.` : `No one cell stands out, but ${said}.`;
}

function drivers(columns, scored) {
  const { row, surprise } = scored;
  const ranked = bySurprise(scored).slice(0, MOST_DRIVERS);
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
