// A file of one or more series, read and scored whole by the service.

import { BeyondThePage, raggedness, readCsv, withPlainNumbers } from "./csv.js";
import { isPastALimit } from "./refusals.js";

const ROWS_TO_READ = 2000; // in one request
const MOST_CELLS = 5_000_000; // of a file, which a browser holds several times over
const PATIENCE_MS = 300_000;

/**
 * Its `events`, the worst first, and `all` its series, those with the most alerts first. A series
 * has its `rows` in time order, the places among them of its `alerts`, and its own `events`.
 */
export async function scoredFile(file, model, call) {
  const { columns, series } = model.data;
  const { max_rows: mostRows, max_body_bytes: mostBytes } = model.limits;
  const [time, key] = [series.time, series.key].map((name) => model.columns.indexOf(name));
  const tooLarge = new BeyondThePage(`${file.name} is more than this page can score.`);

  async function ask(path, rows, options) {
    const text = JSON.stringify({ x: rows.map(({ cells }) => cells) });
    const body = new Blob([text], { type: "application/json" });
    if (rows.length > mostRows || body.size > mostBytes) throw tooLarge;
    return call(path, body, { ...options, patience: PATIENCE_MS }).catch((error) => {
      if (isPastALimit(error)) throw tooLarge;
      if (error.row === undefined) throw error;
      throw new Error(`Line ${rows[error.row].line} of ${file.name}, ${error.words}.`);
    });
  }

  /** Only the service knows which number a cell is. It fills the gaps too, which are put back. */
  async function read(rows) {
    const numbers = await ask("impute?samples=1", rows, { asNumbers: true });
    rows.forEach((row, at) => {
      const own = numbers.subarray(at * columns.length, (at + 1) * columns.length);
      row.when = own[time];
      row.key = row.cells[key] ? own[key] : null;
      row.numbers = own.map((number, place) => (/\d/.test(row.cells[place]) ? number : NaN));
    });
  }

  /** No series depends on another, so too many for one request go in two halves. */
  async function score(groups) {
    const rows = groups.flat();
    try {
      const { events, level } = await ask("events", rows);
      const { anomaly_score: scores, p_value: pValues } = await ask("elbo", rows);
      rows.forEach((row, at) => Object.assign(row, { score: scores[at], alerts: pValues[at] <= level }));
      const ends = (event) => [rows[event.start_row], rows[event.end_row]];
      return { level, events: events.map((event) => ({ ...event, ends: ends(event) })) };
    } catch (error) {
      if (error !== tooLarge || groups.length < 2) throw error;
      const first = await score(groups.slice(0, groups.length >> 1));
      const second = await score(groups.slice(groups.length >> 1));
      return { ...first, events: first.events.concat(second.events) };
    }
  }

  const rows = rowsOf(await readCsv(file, model.columns), columns);
  if (rows.length * columns.length > MOST_CELLS) throw tooLarge;
  const step = Math.min(ROWS_TO_READ, mostRows);
  for (let at = 0; at < rows.length; at += step) await read(rows.slice(at, at + step));
  const groups = Map.groupBy(rows, (row) => row.key);
  const { events, level } = await score([...groups.values()]);
  events.sort((a, b) => b.anomaly_score - a.anomaly_score);
  const eventsOf = Map.groupBy(events, ({ ends: [first] }) => first.key);
  const all = [...groups].map(([code, own]) => seriesOf(own[0].cells[key], own, eventsOf.get(code)));
  all.sort((a, b) => b.alerts.length - a.alerts.length);
  return { name: file.name, all, events, level };
}

/** Each event gets the series that it is `of`, and the `places` of its first and last rows. */
function seriesOf(name, unsorted, events = []) {
  const rows = unsorted.toSorted((a, b) => a.when - b.when);
  const places = new Map(rows.map((row, place) => [row, place]));
  const series = { name, rows, events, alerts: [...rows.keys()].filter((at) => rows[at].alerts) };
  for (const event of events) {
    Object.assign(event, { of: series, places: event.ends.map((row) => places.get(row)) });
  }
  return series;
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
