// Introduces a model and joins its panels.

import { counted, element, fixed, terms } from "./dom.js";
import { imageView } from "./image.js";
import { latentsPanel } from "./latents.js";
import { followModels } from "./models.js";
import { samplesPanel } from "./samples.js";
import { scorePanel } from "./score.js";
import { seriesPanel } from "./series.js";
import { tableView } from "./table.js";
import { validationPanel } from "./validation.js";

const main = document.querySelector("main");

function introduce(name, model, view) {
  const { held_out: heldOut } = model;
  document.title = `${name} · vaeserve explorer`;
  main.querySelector("h1").replaceChildren(name, " ", element("span", {}, view.title));
  main.querySelector("#identity").textContent =
    `Model ${model.id} on ${model.device.toUpperCase()} · ${model.likelihood} likelihood · ` +
    `${model.prior} prior · ${model.posterior} posterior`;
  const facts = [
    [
      "Latents",
      heldOut ? `${heldOut.active_latents} of ${model.latent_dim} active` : model.latent_dim,
    ],
    ["Held-out ELBO", heldOut && `${fixed(heldOut.elbo, 1)} ± ${fixed(heldOut.elbo_std_error, 1)}`],
    ["Bits per dim", heldOut?.bits_per_dim && fixed(heldOut.bits_per_dim, 2)],
    ["Calibrated on", heldOut && counted(heldOut.rows, view.noun)],
  ];
  main.querySelector("#facts").append(...terms(facts.filter(([, value]) => value)));
  const rules = model.rules.map((rule) => element("li", {}, element("code", {}, rule)));
  main.querySelector("#rules ul").append(...rules);
  main.querySelector("#rules").hidden = !rules.length;
}

function explore(name, model, call) {
  const view = model.kind === "image" ? imageView(model) : tableView(model);
  const canDraw = ["sample", "decode"].every((own) => model.operations.includes(own));
  main.className = `of-${model.kind}`;
  main.replaceChildren(document.querySelector("#explorer").content.cloneNode(true));
  introduce(name, model, view);

  const reveal = (id, control) => {
    main.querySelector(`${id} ${control}`).focus({ preventScroll: true });
    main.querySelector(id).scrollIntoView({ block: "nearest" });
  };
  const open = (z, row) => {
    moveTo(z, row);
    reveal("#latents", "input");
  };
  const score = (row, isMean) => {
    enter(row, isMean);
    reveal("#score", ".primary");
  };
  const page = { name, model, view, call, open, score, canDraw };
  const moveTo = canDraw && latentsPanel(main.querySelector("#latents"), page);
  const enter = scorePanel(main.querySelector("#score"), page);
  if (canDraw) samplesPanel(main.querySelector("#samples"), page);
  else for (const part of main.querySelectorAll("#samples, #latents, #score footer")) part.remove();
  if (model.data.series) seriesPanel(main.querySelector("#series"), page);
  else if (model.columns && model.operations.includes("validate")) {
    validationPanel(main.querySelector("#validation"), page);
  }
}

followModels(explore);
