// A CSV file as rows of text. What a cell means is left to the service.

const SEPARATORS = [",", "|", ";", "\t"];
const HEAD_LINES = 100; // in which the header is looked for, past any title
const UTF16 = { "255,254": "utf-16le", "254,255": "utf-16be" }; // by first bytes
// How workbooks, Parquet, gzip, NumPy's files and JSON start.
const OTHER_FORMATS = /^(PK\x03\x04|PAR1|\x1f|.NUMPY|\s*\[?\s*\{\s*")|\0/;
// Numbers with each decimal mark, and those that could have either.
const NUMBERS = {
  ".": /^[-+]?(\d*|\d{1,3}(,\d{3})+)(\.\d+)?(e[-+]?\d+)?$/i,
  ",": /^[-+]?(\d*|\d{1,3}(\.\d{3})+)(,\d+)?(e[-+]?\d+)?$/i,
};
const AMBIGUOUS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

/** A file that this page cannot read, though the command line may. */
export class BeyondThePage extends Error {}

const shellWord = (text) => (/^[\w.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
export const inTerminal = (...words) => ["vaeserve", ...words].map(shellWord).join(" ");

const loose = (name) =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/(?<!\d)[\s_.-]+|[\s_.-]+(?!\d)/g, "");

/**
 * The file's `header`, which stands on line `top`, and its `rows`, each with its `line` and `cells`.
 * The header spells the given `names` as they are given. A row that `isRagged` does not fit it.
 */
export async function readCsv(file, names, mostRows = Infinity) {
  const text = decoded(new Uint8Array(await file.arrayBuffer()));
  if (OTHER_FORMATS.test(text.slice(0, 1000))) {
    throw new BeyondThePage(`${file.name} is not a CSV file, and this page reads no other kind.`);
  }
  const { found, separator, line: top, cells: given, places } = findHeader(text, names);
  if (!found) {
    throw new Error(`Choose a CSV file with a header. ${file.name} names no column ${names[0]}.`);
  }
  const header = given.map((name, place) => names[places.indexOf(place)] ?? name);
  const twice = header.find((name, place) => name && header.indexOf(name) < place);
  if (twice) throw new Error(`Line ${top} of ${file.name} has two columns ${twice}. Rename one.`);

  const width = header.findLastIndex(Boolean) + 1;
  const rows = [];
  for (const { line, cells } of records(text, separator)) {
    const isHeader = given.every((name, place) => name === cells[place]); // as in joined files
    if (line <= top || !cells.some(Boolean) || isHeader) continue;
    const isRagged = cells.length < width || cells.slice(header.length).some(Boolean);
    if (rows.push({ line, cells, isRagged }) > mostRows) {
      const most = mostRows.toLocaleString("en");
      throw new BeyondThePage(`${file.name} has more than this service's limit of ${most} rows.`);
    }
  }
  if (!rows.length) throw new Error(`${file.name} has no rows under its header.`);
  return { name: file.name, separator, top, header, rows };
}

export const raggedness = ({ cells }, header) =>
  `has ${cells.length} cell${cells.length > 1 ? "s" : ""}, and its header ${header.length}`;

/**
 * A function that gives a row's cells with the numbers of the model's `columns` written plainly.
 * The decimal mark is the whole file's, so the service cannot tell it from one cell.
 */
export function withPlainNumbers(table, columns) {
  // Amounts such as 5,25 € have their own mark, which the service knows.
  const places = columns
    .filter(({ labels, notation, type }) => !labels.length && !notation && type !== "date")
    .map(({ name }) => table.header.indexOf(name));
  const mark = decimalMark(table, places);
  const grouping = mark === "," ? "." : ",";
  const plain = (cell) =>
    NUMBERS[mark].test(cell) ? cell.replaceAll(grouping, "").replace(",", ".") : cell;
  const numeric = new Set(places);
  return ({ cells }) => cells.map((cell, place) => (numeric.has(place) ? plain(cell) : cell));
}

/** The mark that most numbers surely have. A stray cell with the other is the service's to judge. */
function decimalMark({ name, separator, rows }, places) {
  let lead = 0; // of commas over points
  let unclear;
  for (const { line, cells } of rows.filter(({ isRagged }) => !isRagged)) {
    for (const cell of places.map((place) => cells[place] ?? "")) {
      if (!AMBIGUOUS.test(cell)) lead += NUMBERS[","].test(cell) - NUMBERS["."].test(cell);
      // With commas between the cells, a point is taken for granted.
      else if (separator !== "," || cell.includes(",")) unclear ??= { line, cell };
    }
  }
  if (!lead && unclear) {
    const { line, cell } = unclear;
    throw new Error(
      `Line ${line} of ${name} has ${cell}, which could mean ${cell.replace(",", ".")} or ` +
        `${cell.replace(/[.,]/, "")}. Save it with commas between the cells, decimal points, ` +
        "and no mark between thousands.",
    );
  }
  return lead > 0 ? "," : ".";
}

function decoded(bytes) {
  try {
    return new TextDecoder(UTF16[bytes.subarray(0, 2).join()], { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes); // as Excel saves it
  }
}

/** Each record's cells, and the line on which it starts. A quoted cell may run over several. */
function* records(text, separator) {
  const ending = `([${separator}]|\\r\\n?|\\n|$)`;
  const cell = new RegExp(` *(?:"([^"]*(?:""[^"]*)*)" *|([^${separator}\\r\\n]*))${ending}`, "g");
  let record = { line: 1, cells: [] };
  let line = 1;
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    record.cells.push((quoted?.replaceAll('""', '"') ?? plain).trim());
    line += quoted?.match(/\r\n?|\n/g)?.length ?? 0;
    if (end === separator) continue;
    yield record;
    record = { line: ++line, cells: [] };
  }
}

/** The separator and the early record that give the most of `names`, and where each name is. */
function findHeader(text, names) {
  let best = { found: 0 };
  const loosened = names.map(loose);
  for (const separator of SEPARATORS) {
    for (const { line, cells } of records(text, separator).take(HEAD_LINES)) {
      // A cell that is exactly one name is not taken for a spelling of another.
      const others = cells.map((cell) => (names.includes(cell) ? null : loose(cell)));
      const places = names.map((name, index) =>
        cells.includes(name) ? cells.indexOf(name) : others.indexOf(loosened[index]),
      );
      const found = places.filter((place) => place >= 0).length;
      if (found > best.found) best = { found, separator, line, cells, places };
    }
  }
  return best;
}
