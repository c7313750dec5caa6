// The panel that scores a file of a series, and draws it with its alerts.

import { inOrder } from "./api.js";
import { written } from "./cells.js";
import { raggedness, readCsv, withPlainNumbers } from "./csv.js";
import { counted, element, fixed, hint } from "./dom.js";

const MOST_ROWS = 3000; // of each series
const MOST_TRACES = 8;
const MOST_EVENTS = 12;
const LEVEL = 0.01;

export function seriesPanel(panel, { model, call }) {
  const run = inOrder(panel);
  const { columns, series } = model.data;
  const [time, key] = [series.time, series.key].map((name) => model.columns.indexOf(name));
  const level = Math.max(LEVEL, 1.001 / (model.held_out.rows + 1));
  const [input, chooser] = ["input", "select"].map((tag) => panel.querySelector(tag));
  const mostRows = Math.min(MOST_ROWS, model.limits.max_rows);
  let scoredFile;

  /** Every series of the file with its scores and alerts, those with the most alerts first. */
  async function scoreFile(file) {
    const rows = rowsOf(await readCsv(file, model.columns), columns);
    const all = [];
    for (const [name, own] of Map.groupBy(rows, ({ cells }) => cells[key])) {
      const recent = own.slice(-mostRows);
      const x = recent.map(({ cells }) => cells);
      const scores = await call("elbo", { x }).catch((error) => {
        if (error.row === undefined) throw error;
        throw new Error(`Line ${recent[error.row].line} of ${file.name}, ${error.words}.`);
      });
      const alerts = [...x.keys()].filter((row) => scores.p_value[row] <= level);
      all.push({ name, x, scores, alerts });
    }
    all.sort((a, b) => b.alerts.length - a.alerts.length);
    return { all, summary: summarise(all, rows.length, file.name) };
  }

  async function examine(file, place) {
    const { x, scores, alerts } = file.all[place];
    const worst = events(alerts, scores.anomaly_score, series.window).slice(0, MOST_EVENTS);
    const [numbers, ...blames] = await Promise.all([
      call("impute?samples=1", { x }, { asNumbers: true }),
      ...worst.map(({ peak }) => blame(x, peak)),
    ]);
    return { file, place, numbers, worst, blames };
  }

  async function blame(x, row) {
    const window = x.slice(Math.max(0, row + 1 - series.window), row + 1);
    const { surprise } = await call(`elbo?explain=true&context=${window.length - 1}`, { x: window });
    const judged = surprise[0].map((nats, place) => ([time, key].includes(place) ? -Infinity : nats));
    return model.columns[judged.indexOf(Math.max(...judged))];
  }

  /** Of the columns of numbers. If there are too many, those to blame are among the drawn. */
  function columnTraces(x, numbers, alerts, blames) {
    const measured = columns.filter(({ name }) => Object.hasOwn(series.jitter, name));
    const isBlamed = ({ name }) => blames.includes(name);
    const drawn = measured.toSorted((a, b) => isBlamed(b) - isBlamed(a)).slice(0, MOST_TRACES);
    const traces = [...columns.entries()]
      .filter(([, column]) => drawn.includes(column))
      .map(([place, { name, notation }]) => {
        // The service has filled the gaps, which are not to be drawn.
        const values = x.map((cells, row) =>
          /\d/.test(cells[place]) ? numbers[row * columns.length + place] : NaN,
        );
        return trace(notation?.unit ? `${name} (${notation.unit})` : name, values, alerts);
      });
    const note = hint(`${drawn.length} of the ${measured.length} columns of numbers:`);
    return drawn.length < measured.length ? [note, ...traces] : traces;
  }

  function show({ file, place: chosen, numbers, worst, blames }) {
    const { x, scores, alerts } = file.all[chosen];
    scoredFile = file;
    const options = file.all.map(
      ({ name, alerts }) => new Option(`${name || "(gap)"}: ${counted(alerts.length, "alert")}`),
    );
    chooser.replaceChildren(...options);
    chooser.selectedIndex = chosen;
    chooser.parentElement.hidden = key < 0;
    const ends = [x[0], x.at(-1)].map((row) => element("span", {}, row[time]));
    panel
      .querySelector(".traces")
      .replaceChildren(
        hint(file.summary),
        trace("Anomaly score", scores.anomaly_score, alerts),
        ...columnTraces(x, numbers, alerts, blames),
        element("div.ends.hint", {}, ends),
      );
    const lines = worst.map(({ start, end, peak }, place) =>
      element(
        "li",
        {},
        element("b", {}, blames[place]),
        start === end ? ` at ${x[start][time]}` : ` from ${x[start][time]} to ${x[end][time]}`,
        `, scoring up to ${fixed(scores.anomaly_score[peak], 1)}`,
      ),
    );
    const list = [element("h3", {}, "The worst events, and the column to blame"), element("ol", {}, lines)];
    panel.querySelector(".events").replaceChildren(...(lines.length ? list : []));
  }

  input.onchange = () => {
    const [file] = input.files;
    input.value = ""; // the same file may be edited and picked again
    chooser.parentElement.hidden = true;
    if (file) run(async () => examine(await scoreFile(file), 0), show);
  };
  chooser.onchange = () => run(() => examine(scoredFile, chooser.selectedIndex), show);
  panel.querySelector("button").onclick = () => input.click();
  panel.hidden = false;
}

/** Each row's `line`, and its `cells` in the order of the model's columns. */
function rowsOf(table, columns) {
  const { name, top, header, rows } = table;
  const places = columns.map((column) => header.indexOf(column.name));
  const absent = columns[places.indexOf(-1)];
  if (absent) throw new Error(`Line ${top} of ${name} lacks the column ${absent.name}. Add it.`);
  const ragged = rows.find(({ isRagged }) => isRagged);
  if (ragged) {
    const fault = raggedness(ragged, header);
    throw new Error(`Line ${ragged.line} of ${name} ${fault}. Mend or remove that line.`);
  }
  const cellsOf = withPlainNumbers(table, columns);
  return rows.map((row) => {
    const cells = cellsOf(row);
    return { line: row.line, cells: places.map((place) => cells[place]) };
  });
}

function summarise(all, rows, fileName) {
  const total = (part) => all.reduce((sum, own) => sum + own[part].length, 0);
  const part = total("x") < rows ? `the last ${fixed(total("x"))} of ` : "";
  const several = all.length > 1 ? `, over ${fixed(all.length)} series` : "";
  const alerts = counted(total("alerts"), "alert");
  return `${alerts} in ${part}${counted(rows, "row")} of ${fileName}${several}.`;
}

/** Stretches of alerts whose windows overlap, the worst first. */
function events(alerts, scores, window) {
  const found = [];
  for (const row of alerts) {
    const last = found.at(-1);
    if (!last || row - last.end >= Math.max(2, window)) found.push({ start: row, end: row, peak: row });
    else Object.assign(last, { end: row, peak: scores[row] > scores[last.peak] ? row : last.peak });
  }
  return found.sort((a, b) => scores[b.peak] - scores[a.peak]);
}

function trace(name, values, alerts) {
  const known = values.filter(Number.isFinite);
  const [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 0];
  const height = (value) => (100 * (high - value)) / (high - low || 1);
  const line = values.map((value, row) => {
    const joined = Number.isFinite(values[row - 1]);
    return Number.isFinite(value) ? `${joined ? "L" : "M"}${row} ${height(value).toFixed(1)}` : "";
  });
  const viewBox = `0 -3 ${Math.max(1, values.length - 1)} 106`;
  const chart = shape("svg", { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": name });
  chart.append(
    shape("path", { class: "alerts", d: alerts.map((row) => `M${row - 0.5} -3h1v106h-1z`).join("") }),
    shape("path", { class: "line", d: line.join("") }),
  );
  const column = { levels: [], spread: high - low };
  const range = [low, high].map((end) => written(end, column)).join(" to ");
  return element("figure", {}, element("figcaption", {}, `${name} · ${range}`), chart);
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const pair of Object.entries(attributes)) node.setAttribute(...pair);
  return node;
}
