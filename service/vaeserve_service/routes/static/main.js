// Loads the model's description and joins the panels.

import { ModelChanged, request } from "./api.js";
import { counted, fixed, terms } from "./dom.js";
import { imageView } from "./image.js";
import { latentsPanel } from "./latents.js";
import { samplesPanel } from "./samples.js";
import { scorePanel } from "./score.js";
import { seriesPanel } from "./series.js";
import { tableView } from "./table.js";

const main = document.querySelector("main");
const notice = document.querySelector("#notice");
const chooser = document.querySelector("#chooser select");

function announce(error) {
  notice.hidden = false;
  notice.querySelector("p").textContent = error.message;
}

function introduce(model, view) {
  const { held_out: heldOut } = model;
  main.querySelector("h1").textContent = view.title;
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
}

function explore(model, base) {
  const view = model.kind === "image" ? imageView(model) : tableView(model);
  const call = (path, body) =>
    request(base + path, body, model.id).catch((error) => {
      if (error instanceof ModelChanged && main.dataset.model === model.id) announce(error);
      throw error;
    });

  notice.hidden = true;
  main.className = `of-${model.kind}`;
  main.dataset.model = model.id;
  main.replaceChildren(document.querySelector("#explorer").content.cloneNode(true));
  introduce(model, view);

  const reveal = (id, control) => {
    main.querySelector(`${id} ${control}`).focus({ preventScroll: true });
    main.querySelector(id).scrollIntoView({ block: "nearest" });
  };
  const open = (z) => {
    moveTo(z, true);
    reveal("#latents", "input");
  };
  const score = (row, isMean) => {
    enter(row, isMean);
    reveal("#score", ".primary");
  };
  const page = { model, view, call, open, score };
  const moveTo = latentsPanel(main.querySelector("#latents"), page);
  const enter = scorePanel(main.querySelector("#score"), page);
  samplesPanel(main.querySelector("#samples"), page);
  if (model.data.series) seriesPanel(main.querySelector("#series"), page);
}

/** The model that the address names after its #, or else the first that is served. */
async function load() {
  const { models } = await request("models");
  const wanted = decodeURIComponent(location.hash.slice(1));
  const ready = models.filter((model) => model.ready);
  const { name } = ready.find((model) => model.name === wanted) ?? ready[0];
  const options = models.map(({ name, ready }) =>
    Object.assign(new Option(ready ? name : `${name} (not served)`, name), { disabled: !ready }),
  );
  chooser.replaceChildren(...options);
  chooser.value = name;
  chooser.parentElement.hidden = models.length === 1;
  const base = models.length === 1 ? "" : `models/${encodeURIComponent(name)}/`;
  const model = await request(`${base}model`);
  if (chooser.value === name) explore(model, base);
}

const tryToLoad = () => load().catch(announce);
chooser.onchange = () => (location.hash = encodeURIComponent(chooser.value));
window.onhashchange = notice.querySelector("button").onclick = tryToLoad;
tryToLoad();
