// The panel that checks a table's file, and shows the verdict and the worst rows.

import { inOrder } from "./api.js";
import { BeyondThePage, inTerminal, raggedness, readCsv, withPlainNumbers } from "./csv.js";
import { counted, element, fixed, hint, sentence } from "./dom.js";
import { dropZone } from "./drop.js";
import { forPage, isPastALimit } from "./refusals.js";

const ROWS_AT_ONCE = 10;
const MOST_CELLS = 24; // of one row
const PATIENCE_MS = 300_000;

export function validationPanel(panel, { name, model, call }) {
  const run = inOrder(panel);
  const { columns, ignored } = model.data;
  const { max_rows: mostRows, max_body_bytes: mostBytes } = model.limits;

  async function check(file) {
    const tooLarge = new BeyondThePage(`${file.name} is more than this service takes at once.`);
    if (file.size > mostBytes) throw tooLarge;
    const table = await readCsv(file, [...model.columns, ...ignored], mostRows);
    const body = new Blob([JSON.stringify({ x: recordsOf(table, columns) })], {
      type: "application/json",
    });
    if (body.size > mostBytes) throw tooLarge;
    const result = await call("validate", body, { patience: PATIENCE_MS }).catch((error) => {
      throw isPastALimit(error) ? tooLarge : error;
    });
    return { table, result };
  }

  const take = ([file]) =>
    run(
      () =>
        check(file).catch((error) => {
          if (!(error instanceof BeyondThePage)) throw error;
          const command = inTerminal("validate", name, file.name);
          throw new Error(`${error.message} Check it from a terminal: ${command}`);
        }),
      (checked) => show(panel.querySelector(".findings"), checked),
    );
  panel.querySelector(".problem").before(dropZone("Choose a file", ".csv,.tsv,.txt", take));
  panel.hidden = false;
}

/** A ragged row goes as an empty list, so that it counts as unreadable and no cell is misplaced. */
function recordsOf(table, columns) {
  const cellsOf = withPlainNumbers(table, columns);
  return table.rows.map((row) =>
    row.isRagged ? [] : Object.fromEntries(named(table.header, cellsOf(row))),
  );
}

const named = (header, cells) =>
  header.map((name, place) => [name, cells[place]]).filter(([name]) => name);

function show(root, { table, result }) {
  const { passed, rows, alerting_rows: found, expected_alerting_rows: expected } = result;
  const list = (selector, lines) =>
    lines.length ? element(selector, {}, lines.map((line) => element("li", {}, line))) : "";
  const byChance = `about ${fixed(expected, expected < 10 ? 1 : 0)} would by chance`;
  const outcome = element(
    "div.outcome",
    { role: "status" },
    element("strong", {}, `${table.name} ${passed ? "passed" : "failed"}`),
    element("p", {}, sentence(`${fixed(found)} of ${counted(rows, "row")} alerted; ${byChance}`)),
    list("ul.problems", result.problems),
    list("ul.hint", result.notes),
  );
  root.dataset.tone = passed ? "calm" : "alarm";
  root.replaceChildren(outcome, ...(found ? worstRows(table, result.alerts) : []));
}

/** Each row's alerts. The kinds of fault take turns, so that a common one hides no other. */
function worstFirst(alerts) {
  const lowest = (own) => Math.min(...own.map((alert) => alert.p_value));
  const rows = [...Map.groupBy(alerts, ({ row }) => row).values()];
  rows.sort((a, b) => lowest(a) - lowest(b));
  const alike = Map.groupBy(rows, ([{ kind, column }]) => `${kind} ${column}`);
  const turns = [...alike.values()].flatMap((group) => [...group.entries()]);
  return turns.sort(([a], [b]) => a - b).map(([, own]) => own);
}

function worstRows(table, alerts) {
  const waiting = worstFirst(alerts);
  const list = element("ol.rows");
  const more = element("button", { type: "button", onclick: showMore });
  function showMore() {
    list.append(...waiting.splice(0, ROWS_AT_ONCE).map((own) => worstRow(table, own)));
    more.textContent = `Show more (${fixed(waiting.length)} left)`;
    more.hidden = !waiting.length;
  }
  showMore();
  return [element("h3", {}, "The worst rows"), list, more];
}

function worstRow({ header, rows }, alerts) {
  const row = rows[alerts[0].row];
  const said = (reasons) => element("p", {}, element("b", {}, `Line ${row.line}`), " ", reasons);
  if (row.isRagged) return element("li", {}, said(raggedness(row, header)));

  const cells = named(header, row.cells);
  const isWrong = ([name]) => alerts.some(({ column }) => column === name);
  const kept = cells.toSorted((a, b) => isWrong(b) - isWrong(a)).slice(0, MOST_CELLS);
  const shown = cells
    .filter((cell) => kept.includes(cell))
    .map((cell) => {
      const [name, text] = cell;
      const value = element("bdi", {}, text || "(blank)");
      return element(isWrong(cell) ? "mark" : "span", { title: text }, `${name} `, value);
    });
  const rest = cells.length > kept.length ? hint(`and ${cells.length - kept.length} more`) : "";
  const reasons = alerts.map(({ kind, reason }) => (kind === "unreadable" ? forPage(reason) : reason));
  return element("li", {}, said([...new Set(reasons)].join("; ")), element("div.row", {}, shown, rest));
}
