// The panel that draws samples, of which one is selected.

import { inOrder } from "./api.js";
import { element } from "./dom.js";

/** `suggest` is offered the first row of each draw. */
export function samplesPanel(panel, { model, view, call, open, score }, suggest) {
  const run = inOrder(panel);
  const form = panel.querySelector("form");
  const footer = panel.querySelector("footer");
  form.elements.n.value = Math.min(view.sampleCount, model.limits?.max_rows ?? Infinity);
  form.elements.mean.value = view.prefersMean;

  function show({ x, z }, seed) {
    const select = (index) => {
      footer.querySelector("span").textContent = `Sample ${index + 1} of seed ${seed}`;
      footer.querySelector("[name=open]").onclick = () => open(z[index]);
      footer.querySelector("[name=score]").onclick = () => score(x[index]);
    };
    const radio = (index) =>
      element("input", {
        type: "radio",
        name: "sample",
        checked: index === 0,
        ariaLabel: `Sample ${index + 1}`,
        onchange: () => select(index),
      });
    panel.querySelector(".gallery").replaceChildren(...view.gallery(x, radio));
    footer.hidden = false;
    select(0);
    suggest(x[0]);
  }

  function draw() {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
    // A typed seed may have more digits than a JavaScript number keeps.
    run(() => call(`sample?${query}`), (reply) => show(reply, query.get("seed") ?? reply.seed));
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    draw();
  };
  draw();
}
