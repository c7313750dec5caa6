// How a table's rows are shown and entered. Rows stay arrays, so a column may have any name.

import { control, expectations, written } from "./cells.js";
import { conditions } from "./conditions.js";
import { counted, element, fixed, hint, terms } from "./dom.js";

const MOST_COLUMNS = 40; // in the samples' table; a longer form also gets a search box
const MOST_DRIVERS = 8;
const NOTABLE = 4; // nats, from which a cell is taken to be wrong
const FULL_BAR = 5; // nats, at the least: an ordinary row's bars stay short

export function tableView({ data: { columns, series }, baseline }) {
  const canDraw = Boolean(baseline); // a bundle of format 1 has none, and cannot draw cells
  return {
    noun: "row",
    title: `A ${series ? "series" : "table"} of ${counted(columns.length, "column")}`,
    sampleCount: 6,
    prefersMean: false,
    gallery: (rows, radio) => gallery(columns, rows, radio),
    portrait: (row) =>
      element(
        "dl.record.scroll",
        { tabIndex: 0, ariaLabel: "The decoded row" },
        terms(columns.map((column, place) => [column.name, written(row[place], column)])),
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
    const cells = shown.map((column, place) => cell("td", column, written(row[place], column)));
    const onclick = ({ target }) => target === choice || choice.click();
    return element("tr", { onclick }, element("td", {}, choice), cells);
  });
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, lines));
  const note = hint(`The first ${shown.length} of ${counted(columns.length, "column")}.`);
  return [element("div.scroll", {}, table), ...(shown.length < columns.length ? [note] : [])];
}

function entry(columns, root, { score, run, call, canDraw, series }) {
  const controls = columns.map(control);
  const notes = columns.map(() => element("small"));
  const unmark = (place) => {
    controls[place].input.classList.remove("filled");
    notes[place].textContent = "";
  };
  const fields = controls.map(({ input }, place) => {
    const { name, type } = columns[place];
    input.oninput = () => unmark(place);
    const title = `${name} (${type})`;
    return element("label.field", { title }, element("span", {}, name), input, notes[place]);
  });
  const read = () => controls.map((cell) => cell.read());
  const unmarkAll = () => columns.forEach((_, place) => unmark(place));

  function submit() {
    const row = read();
    const isEmpty = row.every((cell) => cell === null);
    const refusal = () => Promise.reject(new Error("Every cell is a gap, so there is nothing to score."));
    score(isEmpty ? refusal() : { row, body: { x: [row] } });
  }

  function fillGaps() {
    const row = read();
    run(
      () => Promise.all([call("impute", { x: [row] }), canDraw && expectations(columns, row, call)]),
      ([{ x }, expected]) => {
        if (read().some((value, place) => value !== row[place])) return; // edited meanwhile
        controls.forEach(({ input, write }, place) => {
          if (row[place] !== null) return;
          write(x[0][place]);
          if (expected) notes[place].textContent = `Likely ${expected[place]}`;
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
    { onreset: unmarkAll },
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
