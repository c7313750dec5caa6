// The panel that scores one row or picture, and says what the score means.

import { inOrder } from "./api.js";
import { distribution } from "./distribution.js";
import { counted, element, fixed, hint } from "./dom.js";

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
        element("p", {}, meaning),
        hint(`ELBO ${elbo} nats = reconstruction ${fit} −\u00a0KL\u00a0${kl}`),
      );
    result
      .querySelector(".distribution")
      .replaceChildren(
        model.held_out_quantiles.length ? distribution(model, scored.elbo, view.noun) : "",
      );
    result.querySelector(".drivers").replaceChildren(...view.drivers(scored));
    result.querySelector("[name=open]").onclick = () => open(scored.z);
  }

  let used = false; // the opening example never displaces the user's own input
  const score = (subject) => {
    used = true;
    run(() => ask(subject), show);
  };
  const enter = view.entry(panel.querySelector(".entry"), { score, run, call });
  panel.oninput = () => (used = true);
  run(
    () => call("sample?seed=0"),
    ({ x: [example] }) => used || enter(example),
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
  if (p <= 0.01) return ["alarm", "Very unusual", meaning];
  return p <= 0.05 ? ["caution", "Unusual", meaning] : ["calm", "Typical", meaning];
}
