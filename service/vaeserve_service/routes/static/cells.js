// One cell of a table: how it is written, entered, and expected.

import { element } from "./dom.js";

const DRAWS = 100;
const MOST_LABELS = 3;
const DIGITS = 4; // of a number with no usual decimals, counted from its column's spread
const FLOAT32_DIGITS = 7;
const SHORT = 12; // characters, which any box has room for

/** A cell of a reply as text. What the model made up is rounded, and what `isExact` never is. */
export function written(value, { decimals, levels, spread }, isExact) {
  if (typeof value !== "number") return value ?? "";
  const format = { useGrouping: false, signDisplay: "negative" };
  format.minimumFractionDigits = decimals ?? 0;
  if (isExact || levels.includes(value)) {
    format.maximumFractionDigits = 100;
  } else if (decimals != null) {
    format.maximumFractionDigits = decimals;
  } else {
    // 1e9 ± 10 needs more digits than 0 ± 10.
    const digits = spread ? DIGITS + Math.log10(1 + Math.abs(value) / spread) : FLOAT32_DIGITS;
    format.maximumSignificantDigits = Math.min(Math.floor(digits), 15);
    Object.assign(format, { maximumFractionDigits: 0, roundingPriority: "morePrecision" });
  }
  return value.toLocaleString("en", format);
}

/**
 * A labelled menu for a category, and else a text box. Blank reads as null, and other text as it
 * was typed, for the service to judge: a browser's number box would drop what it does not expect.
 */
export function control(column, blank) {
  const { name, type, labels, levels, notation } = column;
  const choices = labels.length ? labels : levels.map((level) => written(level, column));
  // Only the service can tell which level a cell such as 12.5% is.
  const isMenu = labels.length > 0 || (levels.length > 1 && !notation);
  const { input, read, write } = isMenu ? menu(choices, levels, blank) : box(blank);
  const title = `${name} (${type})`;
  const field = element("label.field", { title }, element("span", {}, name), input);
  const widenFor = (text) => text.length > SHORT && field.classList.add("long");
  field.classList.toggle("long", type === "date");
  choices.forEach(widenFor);
  return {
    field,
    input,
    read,
    write(text) {
      widenFor(text);
      write(text);
    },
  };
}

function box(placeholder) {
  const input = element("input", { placeholder, autocomplete: "off", spellcheck: false });
  return { input, read: () => input.value.trim() || null, write: (text) => (input.value = text) };
}

function menu(choices, levels, blank) {
  const options = choices.map((choice, index) => new Option(choice, index));
  const input = element("select", {}, new Option(`(${blank})`, ""), options);
  // A mean may lie between two levels.
  const nearest = (text) => {
    const distances = levels.map((level) => Math.abs(level - text));
    return distances.indexOf(Math.min(...distances));
  };
  return {
    input,
    read: () => choices[input.value] ?? null,
    write: (text) => (input.value = choices.includes(text) ? choices.indexOf(text) : nearest(text)),
  };
}

/** For each gap of a row, what the model expects there, in words. For other cells, null. */
export async function expectations(columns, row, call) {
  // The same draws twice: as cells to show, and as the numbers that put dates and amounts in order.
  const ask = (options) => call(`impute?draws=${DRAWS}&samples=128`, { x: [row] }, options);
  const [{ x: [draws] }, numbers] = await Promise.all([ask(), ask({ asNumbers: true })]);
  return columns.map((column, place) => {
    const number = (draw) => numbers[draw * columns.length + place];
    const order = [...draws.keys()].sort((a, b) => (number(a) || 0) - (number(b) || 0));
    const sorted = order.map((draw) => written(draws[draw][place], column) || "blank");
    const isGap = row[place] === null || sorted[0] !== sorted.at(-1); // as N/A is to the service
    return isGap ? expected(column, sorted) : null;
  });
}

/** The likeliest labels with their chances, or a range that holds nine draws in ten. */
function expected({ labels, levels }, sorted) {
  if (labels.length || levels.length) {
    return [...Map.groupBy(sorted, (text) => text)]
      .sort(([, a], [, b]) => b.length - a.length)
      .slice(0, MOST_LABELS)
      .filter(([, { length }], place) => !place || length >= DRAWS / 10)
      .map(([text, { length }]) => `${text} (${(100 * length) / DRAWS}%)`)
      .join(" or ");
  }
  const values = sorted.filter((text) => text !== "blank");
  if (values.length < DRAWS / 2) return "blank";
  const tail = Math.floor(values.length / 20);
  return [...new Set([values[tail], values.at(-1 - tail)])].join(" to ");
}
