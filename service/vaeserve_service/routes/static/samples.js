// The panel that draws samples, of which one is selected.

import { inOrder } from "./api.js";
import { element } from "./dom.js";

/** The rows of a reply without their stand-ins, which the model neither draws nor scores. */
export function modelledRows({ x, columns }, model) {
  if (columns?.length === model.columns?.length) return x;
  const places = model.columns.map((name) => columns.indexOf(name));
  return x.map((row) => places.map((place) => row[place]));
}

export function samplesPanel(panel, { model, view, call, open, score }) {
  const run = inOrder(panel);
  const form = panel.querySelector("form");
  const footer = panel.querySelector("footer");
  form.elements.n.value = Math.min(view.sampleCount, model.limits?.max_rows ?? Infinity);
  form.elements.mean.value = view.prefersMean;

  const given = model.baseline && view.conditions?.(panel.querySelector(".conditions"));

  function show({ z, seed, cells, ...reply }, query) {
    const rows = modelledRows(reply, model).map((row) => view.shown(row, cells));
    seed = query.get("seed") ?? seed; // a typed one may have more digits than a number keeps
    const select = (index) => {
      footer.querySelector("span").textContent = `Sample ${index + 1} of seed ${seed}`;
      footer.querySelector("[name=open]").onclick = () => open(z[index], rows[index]);
      footer.querySelector("[name=score]").onclick = () =>
        score(rows[index], query.get("mean") === "true");
    };
    const radio = (index) =>
      element("input", {
        type: "radio",
        name: "sample",
        checked: index === 0,
        ariaLabel: `Sample ${index + 1}`,
        onchange: () => select(index),
      });
    panel.querySelector(".gallery").replaceChildren(...view.gallery(rows, radio));
    footer.hidden = false;
    select(0);
  }

  function draw() {
    const typed = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
    const query = new URLSearchParams(typed.filter(([, value]) => value));
    run(
      async () => {
        const seed = query.get("seed") ?? "0";
        if (!/^\d+$/.test(seed) || BigInt(seed) >= 2n ** 63n) {
          throw new Error("A seed is a whole number, such as 7. Leave it blank for a fresh one.");
        }
        if (!(Number(query.get("temperature") ?? NaN) >= 0)) {
          throw new Error("A temperature is a number from 0 up, such as 0.7.");
        }
        const cells = given?.();
        return { ...(await call(`sample?${query}`, cells && { given: cells })), cells };
      },
      (reply) => show(reply, query),
    );
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    draw();
  };
  draw();
}
