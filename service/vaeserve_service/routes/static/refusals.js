// The service's errors are written for programs and the command line. Here they are put in words
// for someone who has only this page.

import { sentence } from "./dom.js";

// A user's own text, as the service quotes it: whole, or else cut short.
const QUOTED = /(?<!\w)(?:'(?:\\.|[^'\\]){0,40}'|"(?:\\.|[^"\\]){0,40}"|['"].{39}\.{3})/g;
const CLAUSE = new RegExp(`(?:${QUOTED.source}|[^;])+`, "g");
const FOR_PROGRAMS = /--[a-z]|\bnull\b|GET \/|\/docs/;
const PLACE = /^(?:row (\d+)|`given`)(?:, |: )(?=(column )?)/;

/** An error reply. `row` is the place in the request of the row at fault, if one is. */
export class Refusal extends Error {
  constructor(status, detail = `the request failed with status ${status}`) {
    const [place = "", row, isOfCell] = detail.match(PLACE) ?? [];
    const clauses = clausesOf(detail.slice(place.length));
    const words = isOfCell ? ofCell(clauses) : clauses.filter(suitsPage).join("; ");
    super(sentence(words.replace("`given`", "fixed cells") || "the service refused this"));
    Object.assign(this, { status, words, row: row && Number(row) });
  }
}

export const isPastALimit = ({ words }) => /past the work limit|more than the limit/.test(words);

/** Why a cell cannot be read, without a remedy that only a program could follow. */
export const forPage = (reason) =>
  clausesOf(reason).filter(suitsPage).join("; ") || reason.split(": ")[0];

const clausesOf = (text) => (text.match(CLAUSE) ?? [""]).map((own) => own.trim());
const unquoted = (clause) => clause.replace(QUOTED, "");
const suitsPage = (clause) => !FOR_PROGRAMS.test(unquoted(clause));

/** The service's cause and, if it can be followed here, its first remedy. */
function ofCell([cause, ...remedies]) {
  let [remedy] = remedies.join("; ").split(", or ");
  if (!remedy || !suitsPage(remedy)) remedy = "mend it";
  if ([cause, ...remedies].some((clause) => unquoted(clause).includes("--decimal"))) {
    remedy = "write it with a decimal point and no other mark";
  }
  if (!suitsPage(cause)) {
    const [column, cell = "the cell"] = cause.match(QUOTED);
    cause = `column ${column}: ${cell} cannot be read`;
  }
  return `${cause}; ${remedy}, or leave it blank`;
}
