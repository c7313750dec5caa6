// The panel that scores a file of a series, and draws it with its alerts.

import { inOrder } from "./api.js";
import { readCsv } from "./csv.js";
import { counted, element, fixed, hint } from "./dom.js";

const MOST_ROWS = 3000;
const MOST_TRACES = 8;
const MOST_EVENTS = 12;
const LEVEL = 0.01;

export function seriesPanel(panel, { model, call }) {
  const run = inOrder(panel);
  const { columns, series } = model.data;
  const [time, key] = [series.time, series.key].map((name) => model.columns.indexOf(name));
  const level = Math.max(LEVEL, 1.001 / (model.held_out.rows + 1));
  const [input, chooser] = ["input", "select"].map((tag) => panel.querySelector(tag));
  let file;

  async function ask() {
    const all = readCsv(await file.text(), model.columns);
    const keys = [...new Set(all.map((row) => row[key]))];
    const chosen = keys.includes(chooser.value) ? chooser.value : keys[0];
    const own = all.filter((row) => row[key] === chosen);
    const x = own.slice(-Math.min(MOST_ROWS, model.limits.max_rows));
    const scores = await call("elbo", { x });
    const alerts = [...x.keys()].filter((row) => scores.p_value[row] <= level);
    const worst = events(alerts, scores.anomaly_score, series.window).slice(0, MOST_EVENTS);
    const blames = await Promise.all(worst.map(({ peak }) => blame(x, peak)));
    return { keys, chosen, x, rows: own.length, scores, alerts, worst, blames };
  }

  async function blame(x, row) {
    const window = x.slice(Math.max(0, row + 1 - series.window), row + 1);
    const { surprise } = await call(`elbo?explain=true&context=${window.length - 1}`, { x: window });
    const judged = surprise[0].map((nats, place) => ([time, key].includes(place) ? -Infinity : nats));
    return model.columns[judged.indexOf(Math.max(...judged))];
  }

  function show({ keys, chosen, x, rows, scores, alerts, worst, blames }) {
    chooser.replaceChildren(...keys.map((name) => new Option(name, name, false, name === chosen)));
    chooser.parentElement.hidden = key < 0;
    const numbers = [...columns.keys()].filter((place) => columns[place].name in series.jitter);
    const traces = numbers.slice(0, MOST_TRACES).map((place) => {
      const values = x.map((row) => parseFloat(row[place]));
      return trace(columns[place].name, values, alerts);
    });
    const ends = [x[0], x.at(-1)].map((row) => element("span", {}, row[time]));
    const part = x.length < rows ? `the last ${fixed(x.length)} of ` : "";
    panel
      .querySelector(".traces")
      .replaceChildren(
        hint(`${counted(alerts.length, "alert")} in ${part}${counted(rows, "row")} of ${file.name}.`),
        trace("Anomaly score", scores.anomaly_score, alerts),
        ...traces,
        element("div.ends.hint", {}, ends),
      );
    const lines = worst.map(({ start, end, peak }, place) =>
      element(
        "li",
        {},
        element("b", {}, blames[place]),
        ` from ${x[start][time]} to ${x[end][time]}, scoring up to ${fixed(scores.anomaly_score[peak], 1)}`,
      ),
    );
    const list = [element("h3", {}, "The worst events, and the column to blame"), element("ol", {}, lines)];
    panel.querySelector(".events").replaceChildren(...(lines.length ? list : []));
  }

  input.onchange = () => {
    [file = file] = input.files;
    input.value = ""; // the same file may be edited and picked again
    run(ask, show);
  };
  chooser.onchange = () => run(ask, show);
  panel.querySelector("button").onclick = () => input.click();
  panel.hidden = false;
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
  const range = [low, high].map((end) => Number(end.toPrecision(4))).join(" to ");
  return element("figure", {}, element("figcaption", {}, `${name} · ${range}`), chart);
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const pair of Object.entries(attributes)) node.setAttribute(...pair);
  return node;
}
