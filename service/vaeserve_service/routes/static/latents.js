// The panel of sliders, one for each global latent, and what they decode to.

import { inOrder } from "./api.js";
import { clamp, counted, element, fixed } from "./dom.js";

const MOST_SHOWN = 8;
const PAUSE_MS = 50; // between requests while a slider is dragged

/** Whether a reader could tell two rows apart. A table's cells are text, and pixels are numbers. */
const differ = (row, other) =>
  row.some((value, place) =>
    typeof value === "number" ? Math.abs(value - other[place]) > 1 / 255 : value !== other[place],
  );

/** Returns a function that moves the sliders to a z, given the row that it came from. */
export function latentsPanel(panel, { model, view, call, score }) {
  const run = inOrder(panel);
  const centre = model.latents.map((latent) => latent.mean);
  const global = model.latents.slice(0, model.global_latents ?? undefined); // no grid of details
  const ranked = [...global.entries()].sort(([, a], [, b]) => b.kl - a.kl);
  let z; // exact, where a slider would round
  let opened = null; // the row that z came from, until a slider moves
  let pause = null;

  function decode(then) {
    const source = opened;
    pause = null;
    run(
      () => call("decode", { z: [z] }),
      ({ x }) => {
        const row = view.shown(x[0]);
        panel.querySelector("footer .hint").textContent =
          source && differ(row, source)
            ? `This is the average ${view.noun} at these latents, so it differs from the one that you opened.`
            : "";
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
      opened = null;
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

  function moveTo(target, row) {
    opened = row;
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
