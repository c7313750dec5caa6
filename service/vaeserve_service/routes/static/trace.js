// One line chart of a series.

import { written } from "./cells.js";
import { element } from "./dom.js";

/** Each of `marked` is the first and last place of a stretch to shade. One may be `chosen`. */
export function trace(name, values, marked, chosen = -1) {
  const known = values.filter(Number.isFinite).sort((a, b) => a - b);
  const [low, high] = [known[0] ?? 0, known.at(-1) ?? 0];
  const height = (value) => (100 * (high - value)) / (high - low || 1);
  const line = values.map((value, row) => {
    const joined = Number.isFinite(values[row - 1]);
    return Number.isFinite(value) ? `${joined ? "L" : "M"}${row} ${height(value).toFixed(1)}` : "";
  });
  const shade = ([first, last]) => `M${first - 0.5} -3H${last + 0.5}v106H${first - 0.5}z`;
  const viewBox = `0 -3 ${Math.max(1, values.length - 1)} 106`;
  const chart = shape("svg", { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": name });
  chart.append(
    shape("path", { class: "alerts", d: marked.map(shade).join("") }),
    shape("path", { class: "chosen", d: chosen < 0 ? "" : shade(marked[chosen]) }),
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
