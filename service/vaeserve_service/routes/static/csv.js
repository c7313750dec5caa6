// A CSV file as rows of text. What a cell means is left to the service.

const loose = (name) => name.toLowerCase().replace(/[\s_.-]+/g, "");

/** Each line's cells for the given columns, in their order. */
export function readCsv(text, names) {
  const [first] = text.split("\n", 1);
  const mark = [..."\t;,"].reduce((a, b) => (first.split(b).length > first.split(a).length ? b : a));
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${mark}\\r\\n]*))(${mark}|\\r?\\n|\\r|$)`, "g");
  const lines = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (end !== mark) lines.push([]);
  }
  const [header = [], ...rows] = lines.filter((line) => line.some((value) => value.trim()));
  const places = names.map((name) =>
    header.includes(name) ? header.indexOf(name) : header.map(loose).indexOf(loose(name)),
  );
  if (places.includes(-1)) {
    throw new Error(`The file's first line has no column ${names[places.indexOf(-1)]}.`);
  }
  const ragged = rows.findIndex((row) => row.length !== header.length);
  if (ragged >= 0) throw new Error(`Row ${ragged + 1} has not as many cells as the first line.`);
  if (!rows.length) throw new Error("The file has no rows.");
  return rows.map((row) => places.map((place) => row[place]));
}
