// The panel that scores a row or some pictures, and says what the score means.

import { inOrder } from "./api.js";
import { distribution } from "./distribution.js";
import { counted, element, fixed, hint, sentence } from "./dom.js";
import { modelledRows } from "./samples.js";
import { askEach, MOST_PICTURES, sheet, worstFirst } from "./sheet.js";

const UNUSUAL = 0.05; // p_values
const VERY_UNUSUAL = 0.01;

/** Returns a function that enters a row and scores it. */
export function scorePanel(panel, { model, view, call, open, canDraw }) {
  const run = inOrder(panel);
  const [result, cards] = [".result", ".sheet"].map((part) => panel.querySelector(part));

  /** The view hands in a subject, or its promise: the `body` to post, and the `row` to show. */
  async function ask(promised) {
    const subject = await promised;
    const [scores, drawn] = await Promise.all([
      call("elbo?explain=true", subject.body),
      canDraw && rebuild(subject.body),
    ]);
    const fields = Object.entries(scores).map(([name, values]) => [name, values[0]]);
    return { ...Object.fromEntries(fields), ...subject, ...drawn };
  }

  async function rebuild(body) {
    const { mean } = await call("encode", body);
    return { z: mean[0], rebuilt: (await call("decode", { z: mean })).x[0] };
  }

  function show(scored) {
    const [tone, headline, meaning] = judge(scored, model, view.noun);
    const [elbo, fit, kl] = [scored.elbo, scored.reconstruction, scored.kl].map((v) => fixed(v, 1));
    // A table's reason starts with a column's name, which keeps its case.
    const reason = model.data.shape ? sentence(scored.reason) : `${scored.reason}.`;
    result.hidden = false;
    result.dataset.tone = tone;
    result
      .querySelector(".verdict")
      .replaceChildren(
        element("strong", {}, headline),
        tone === "calm" ? "" : element("p.reason", {}, reason),
        element("p", {}, meaning),
        hint(`ELBO ${elbo} nats = reconstruction ${fit} −\u00a0KL\u00a0${kl}`),
      );
    result.querySelector(".distribution").replaceChildren(distribution(model, scored, view.noun));
    result.querySelector(".drivers").replaceChildren(...view.drivers(scored));
    if (canDraw) result.querySelector("[name=open]").onclick = () => open(scored.z, scored.row);
  }

  function showEach(answers) {
    const judged = (scored) => judge(scored, model, view.noun);
    const select = (scored) => {
      show(scored);
      result.scrollIntoView({ block: "nearest" });
    };
    cards.replaceChildren(...sheet(answers, { mapOf: view.mapOf, judged, select }));
    if (answers[0].error) result.hidden = true;
    else show(answers[0]);
  }

  let given = 0; // counts the user's inputs, which the opening example never displaces
  let edits = 0;
  const score = (subject) => {
    given++;
    const entered = edits;
    run(
      () => ask(subject),
      (scored) => {
        show(scored);
        cards.hidden = true;
        panel.classList.toggle("stale", entered !== edits);
      },
    );
  };
  const scoreEach = (files, subjectOf) => {
    const turn = ++given;
    const isWanted = () => turn === given && panel.isConnected;
    const count = (done) => {
      if (!isWanted()) return;
      cards.hidden = false;
      cards.replaceChildren(hint(`Scored ${done} of ${counted(files.length, "file")}…`));
    };
    run(
      async () => {
        if (files.length > MOST_PICTURES) {
          const command = "vaeserve score --maps takes a folder of any size";
          throw new Error(`The page takes up to ${MOST_PICTURES} pictures at once; ${command}.`);
        }
        return askEach(files, (file) => ask(subjectOf(file)), isWanted, count);
      },
      (answers) => isWanted() && showEach(worstFirst(answers)),
    );
  };
  const enter = view.entry(panel.querySelector(".entry"), { score, scoreEach, run, call });
  panel.oninput = panel.onreset = ({ target }) => {
    if (["file", "radio"].includes(target.type)) return;
    given++;
    if (target.type === "search") return;
    edits++;
    panel.classList.add("stale");
  };
  const example = view.example
    ? () => view.example(call, (pValue) => pValue > UNUSUAL)
    : async () => [view.shown(modelledRows(await call("sample?seed=0"), model)[0])];
  if (canDraw) run(example, (found) => found && !given && enter(...found));
  return enter;
}

function judge({ p_value: p }, { held_out: heldOut }, noun) {
  if (p === undefined)
    return ["calm", "Scored", `This model has no held-out ${noun}s to compare with.`];
  const pValue = `(p_value\u00a0${Number(p.toPrecision(2))})`;
  if (p * (heldOut.rows + 1) < 1.5) {
    const all = counted(heldOut.rows, `held-out ${noun}`);
    return ["alarm", "Very unusual", `It is more unusual than all ${all} ${pValue}.`];
  }
  const percent = Number((100 * p).toPrecision(2));
  const meaning = `About ${percent}% of held-out ${noun}s are at least as unusual ${pValue}.`;
  if (p <= VERY_UNUSUAL) return ["alarm", "Very unusual", meaning];
  return p <= UNUSUAL ? ["caution", "Unusual", meaning] : ["calm", "Typical", meaning];
}
