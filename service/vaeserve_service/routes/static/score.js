// The panel that scores one row or picture, and says what the score means.

import { inOrder } from "./api.js";
import { distribution } from "./distribution.js";
import { counted, element, fixed, hint } from "./dom.js";
import { modelledRows } from "./samples.js";

const UNUSUAL = 0.05; // p_values
const VERY_UNUSUAL = 0.01;

/** Returns a function that enters a row and scores it. */
export function scorePanel(panel, { model, view, call, open }) {
  const run = inOrder(panel);
  const result = panel.querySelector(".result");

  /** The view hands in a subject, or its promise: the `body` to post, and the `row` to show. */
  async function ask(promised) {
    const subject = await promised;
    const [scores, { mean }] = await Promise.all([
      call("elbo?explain=true", subject.body),
      call("encode", subject.body),
    ]);
    const rebuilt = (await call("decode", { z: mean })).x[0];
    const fields = Object.entries(scores).map(([name, values]) => [name, values[0]]);
    return { ...Object.fromEntries(fields), ...subject, z: mean[0], rebuilt };
  }

  function show(scored) {
    const [tone, headline, meaning] = judge(scored, model, view.noun);
    const [elbo, fit, kl] = [scored.elbo, scored.reconstruction, scored.kl].map((v) => fixed(v, 1));
    result.hidden = false;
    result.dataset.tone = tone;
    result
      .querySelector(".verdict")
      .replaceChildren(
        element("strong", {}, headline),
        tone === "calm" ? "" : element("p.reason", {}, `${scored.reason}.`),
        element("p", {}, meaning),
        hint(`ELBO ${elbo} nats = reconstruction ${fit} −\u00a0KL\u00a0${kl}`),
      );
    result.querySelector(".distribution").replaceChildren(distribution(model, scored, view.noun));
    result.querySelector(".drivers").replaceChildren(...view.drivers(scored));
    result.querySelector("[name=open]").onclick = () => open(scored.z, scored.row);
  }

  let used = false; // the opening example never displaces the user's own input
  let edits = 0;
  const score = (subject) => {
    used = true;
    const entered = edits;
    run(
      () => ask(subject),
      (scored) => {
        show(scored);
        panel.classList.toggle("stale", entered !== edits);
      },
    );
  };
  const enter = view.entry(panel.querySelector(".entry"), { score, run, call });
  panel.oninput = panel.onreset = ({ target }) => {
    used = true;
    if (["search", "file"].includes(target.type)) return;
    edits++;
    panel.classList.add("stale");
  };
  run(
    () => call("sample?seed=0"),
    (reply) => used || enter(view.shown(modelledRows(reply, model)[0])),
  );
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
