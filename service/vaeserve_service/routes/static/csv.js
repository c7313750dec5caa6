// A CSV file as rows of text. What a cell means is left to the service.

const SEPARATORS = [",", "|", ";", "\t"];
const HEAD_LINES = 100; // in which the header is looked for, past any title
const UTF16 = { "255,254": "utf-16le", "254,255": "utf-16be" }; // by first bytes
// Numbers that can only have the one decimal mark, and any that may have a comma for it.
const SURE_COMMA = /^(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?[\d.]*,\d+(e[-+]?\d+)?$/i;
const SURE_POINT = /^(?![-+]?[1-9]\d{0,2}\.\d{3}$)[-+]?[\d,]*\.\d+(e[-+]?\d+)?$/i;
const WITH_COMMA = /^[-+]?(\d*|\d{1,3}(\.\d{3})+)(,\d+)?(e[-+]?\d+)?$/i;

const loose = (name) => name.toLowerCase().replace(/[\s_.-]+/g, "");

/** The file's rows, each with its `line` and its `cells` for the given columns, in their order. */
export async function readCsv(file, columns) {
  const text = decoded(new Uint8Array(await file.arrayBuffer()));
  const names = columns.map(({ name }) => name);
  const { mark, line: top, cells: header, places } = findHeader(text, names);
  const absent = names.filter((_, column) => places[column] < 0);
  if (absent.length === names.length) {
    throw new Error(`Choose a CSV file with a header. ${file.name} names no column ${absent[0]}.`);
  }
  if (absent.length) {
    throw new Error(`Line ${top} of ${file.name} lacks the column ${absent[0]}. Add it.`);
  }
  const rows = [];
  for (const { line, cells } of records(text, mark)) {
    if (line <= top || !cells.some(Boolean) || `${cells}` === `${header}`) continue;
    if (cells.length < header.length || cells.slice(header.length).some(Boolean)) {
      const widths = `${cells.length} cells, and its header ${header.length}`;
      throw new Error(`Line ${line} of ${file.name} has ${widths}. Mend or remove that line.`);
    }
    rows.push({ line, cells: places.map((place) => cells[place]) });
  }
  if (!rows.length) throw new Error(`${file.name} has no rows under its header.`);
  // Amounts such as 5,25 € have their own mark, which the service knows.
  const isPlain = (place) => !columns[place].labels.length && !columns[place].notation;
  usePoints(rows, [...columns.keys()].filter(isPlain));
  return rows;
}

function decoded(bytes) {
  try {
    return new TextDecoder(UTF16[bytes.subarray(0, 2).join()], { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes); // as Excel saves it
  }
}

/** Each record's cells, and the line on which it starts. A quoted cell may run over several. */
function* records(text, mark) {
  const ending = `([${mark}]|\\r\\n?|\\n|$)`;
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)" *|([^${mark}\\r\\n]*))${ending}`, "g");
  let record = { line: 1, cells: [] };
  let line = 1;
  for (const [whole, quoted, plain, end] of text.matchAll(cell)) {
    record.cells.push((quoted?.replaceAll('""', '"') ?? plain).trim());
    line += whole.match(/\r\n?|\n/g)?.length ?? 0;
    if (end === mark) continue;
    yield record;
    record = { line, cells: [] };
  }
}

/** The separator and the early record that give the most of `names`, and where each name is. */
function findHeader(text, names) {
  let best = { found: -1 };
  for (const mark of SEPARATORS) {
    for (const { line, cells } of records(text, mark).take(HEAD_LINES)) {
      const loosened = cells.map(loose);
      const places = names.map((name) =>
        cells.includes(name) ? cells.indexOf(name) : loosened.indexOf(loose(name)),
      );
      const found = places.filter((place) => place >= 0).length;
      if (found > best.found) best = { found, mark, line, cells, places };
    }
  }
  return best;
}

/** The decimal mark is the whole file's, so the service cannot tell it from one cell. */
function usePoints(rows, places) {
  const has = (mark) => rows.some(({ cells }) => places.some((place) => mark.test(cells[place])));
  if (!has(SURE_COMMA) || has(SURE_POINT)) return;
  for (const { cells } of rows) {
    for (const place of places.filter((place) => WITH_COMMA.test(cells[place]))) {
      cells[place] = cells[place].replaceAll(".", "").replace(",", ".");
    }
  }
}
