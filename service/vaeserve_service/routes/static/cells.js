// One cell of a table: how it is written, entered, and expected.

import { element } from "./dom.js";

const DRAWS = 100;
const MOST_LABELS = 3;

export function written(value, { decimals }) {
  if (typeof value !== "number") return value ?? "";
  const digits =
    decimals == null
      ? { maximumSignificantDigits: 4, maximumFractionDigits: 1, roundingPriority: "morePrecision" }
      : { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", { ...digits, useGrouping: false, signDisplay: "negative" });
}

/** A menu for a category, a text box for a date, and else a number box. Blank reads as null. */
export function control(column) {
  if (column.type === "date") {
    const input = element("input", { type: "text", placeholder: "gap, or 2024-12-31" });
    return {
      input,
      read: () => input.value.trim() || null,
      write: (value) => (input.value = value ?? ""),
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

/** For each gap of a row, what the model expects there, in words. */
export async function expectations(columns, row, call) {
  const [draws] = (await call(`impute?draws=${DRAWS}&samples=128`, { x: [row] })).x;
  return columns.map((column, place) => {
    const values = draws.map((drawn) => drawn[place]);
    return row[place] === null ? expected(column, values) : null;
  });
}

/** The likeliest labels with their chances, or a range that holds nine draws in ten. */
function expected(column, values) {
  if (column.labels.length || column.levels.length) {
    return [...Map.groupBy(values, (value) => value)]
      .sort(([, a], [, b]) => b.length - a.length)
      .slice(0, MOST_LABELS)
      .filter(([, { length }], place) => !place || length >= DRAWS / 10)
      .map(([value, { length }]) => `${written(value, column)} (${(100 * length) / DRAWS}%)`)
      .join(" or ");
  }
  const sorted = values.toSorted((a, b) => rank(column, a) - rank(column, b));
  const ends = [sorted[DRAWS / 20], sorted.at(-1 - DRAWS / 20)].map((end) => written(end, column));
  return [...new Set(ends)].join(" to ");
}

/** A number that orders a column's cells. A browser reads 01/02/2024 with its month first. */
function rank({ calendar }, cell) {
  if (!calendar) return cell;
  const text = calendar.day_first ? cell.replace(/^(\d\d)\D(\d\d)\D/, "$2/$1/") : cell;
  return Date.parse(text) || Date.parse(`1970/01/01 ${text}`);
}
