// The panel of sliders, one for each global latent, and what they decode to.

import { inOrder } from "./api.js";
import { clamp, counted, element, fixed } from "./dom.js";

const MOST_SHOWN = 8;
const PAUSE_MS = 50; // between requests while a slider is dragged

/** Returns a function that moves the sliders to a given z. */
export function latentsPanel(panel, { model, view, call, score }) {
  const run = inOrder(panel);
  const centre = model.latents.map((latent) => latent.mean);
  const global = model.latents.slice(0, model.global_latents ?? undefined); // no grid of details
  const ranked = [...global.entries()].sort(([, a], [, b]) => b.kl - a.kl);
  let z; // exact, where a slider would round
  let pause = null;

  function decode(then) {
    pause = null;
    run(
      () => call("decode", { z: [z] }),
      ({ x: [row] }) => {
        panel.querySelector(".decoded").replaceChildren(view.portrait(row));
        then?.(row);
      },
    );
  }

  function slider([index, { kl, mean, spread }]) {
    const input = element("input", { type: "range", step: 0.05, ariaLabel: `Latent ${index}` });
    const readout = element("span.number");
    const share = Math.max(0, kl / ranked[0][1].kl) || 0;
    const name = element(
      "span.name",
      { title: `It carries ${fixed(kl, 2)} nats`, style: { "--share": share } },
      "z",
      element("sub", {}, index),
    );
    input.oninput = () => {
      z[index] = input.valueAsNumber;
      readout.textContent = fixed(z[index], 2);
      pause ??= setTimeout(decode, PAUSE_MS);
    };
    const update = () => {
      const reach = Math.ceil(Math.max(3, Math.abs(mean) + 2.5 * spread, Math.abs(z[index])));
      Object.assign(input, { min: -reach, max: reach, value: z[index] });
      readout.textContent = fixed(z[index], 2);
    };
    return { node: element("label.slider", {}, name, input, readout), update };
  }

  function moveTo(target, isOpened) {
    panel.querySelector("footer .hint").textContent = isOpened
      ? `This is the average ${view.noun} at these latents, so it differs from the one that you opened.`
      : "";
    z = [...target];
    for (const { update } of sliders) update();
    decode();
  }

  const sliders = ranked.map(slider);
  const nodes = sliders.map(({ node }) => node);
  const active = Math.min(model.held_out?.active_latents ?? Infinity, nodes.length);
  const rest = nodes.splice(clamp(active, 1, MOST_SHOWN));
  if (rest.length) {
    const summary = counted(rest.length, active > MOST_SHOWN ? "weaker latent" : "inactive latent");
    nodes.push(
      element("details", {}, element("summary", {}, summary), element("div.scroll", {}, rest)),
    );
  }
  panel.querySelector(".sliders").append(...nodes);
  panel.querySelector("[name=reset]").onclick = () => moveTo(centre);
  panel.querySelector("[name=score]").onclick = () => decode((row) => score(row, true));
  moveTo(centre);
  return moveTo;
}
