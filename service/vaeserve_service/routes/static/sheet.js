// Several pictures that were given at once: a card for each, the most unusual first.

import { counted, element, hint, sentence } from "./dom.js";

export const MOST_PICTURES = 200;
const AT_ONCE = 3; // requests, so that none waits long in the service's queue

/**
 * What `ask` gives for each file, or its `error`. It stops once `isWanted()` is false, or at a
 * failure that is not the file's fault.
 */
export async function askEach(files, ask, isWanted, onProgress) {
  const [waiting, answers] = [[...files], []];
  async function work() {
    while (waiting.length && isWanted()) {
      const file = waiting.shift();
      const answer = await ask(file).catch((error) => {
        if (error.isOfFile || [400, 413, 415, 422].includes(error.status)) return { error };
        waiting.length = 0;
        throw error;
      });
      onProgress(answers.push({ ...answer, name: file.name }));
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return answers;
}

/** The most unusual first, and then those that could not be scored. */
export function worstFirst(answers) {
  const unusualness = (own) => (own.error ? -Infinity : (own.anomaly_score ?? -own.elbo));
  return answers.toSorted((a, b) => unusualness(b) - unusualness(a) || a.name.localeCompare(b.name));
}

/** `judged(answer)` is its tone and headline. Choosing a card calls `select` with its answer. */
export function sheet(answers, { mapOf, judged, select }) {
  function card(answer, place) {
    const name = element("b.name", { title: answer.name }, answer.name);
    if (answer.error) return element("li", {}, name, element("p.problem", {}, answer.error.message));
    const [tone, headline] = judged(answer);
    const radio = element("input", {
      type: "radio",
      name: "picture",
      checked: place === 0,
      ariaLabel: answer.name,
      onchange: () => select(answer),
    });
    const pValue = `p_value\u00a0${Number(answer.p_value.toPrecision(2))}`;
    const label = element(
      "label",
      {},
      radio,
      mapOf(answer, `${answer.name}, with its map`),
      name,
      element("p", {}, element("strong", {}, headline), ` ${pValue}`),
      tone === "calm" ? "" : hint(sentence(answer.reason)),
    );
    label.dataset.tone = tone;
    return element("li", {}, label);
  }

  const scored = answers.filter(({ error }) => !error);
  const unusual = scored.filter((answer) => judged(answer)[0] !== "calm").length;
  const failed = answers.length - scored.length;
  const summary =
    `${unusual} of ${counted(scored.length, "picture")} ${unusual === 1 ? "is" : "are"} unusual` +
    (failed ? `, and ${counted(failed, "file")} could not be scored` : "");
  return [element("h3", {}, summary), element("ol.cards", {}, answers.map(card))];
}
