// Which model the page shows: the menu, the address, and what to do when the service changes.

import { mayRetry, ModelChanged, request, serviceIsBack } from "./api.js";

const main = document.querySelector("main");
const notice = document.querySelector("#notice");
const chooser = document.querySelector("#chooser select");

let models = []; // as the service last listed them
let shown = null; // the name and id of the model that the panels show
let loads = 0;

const served = (name) => models.find((model) => model.ready && model.name === name);
const servedOrFirst = (name) => served(name) ?? models.find((model) => model.ready);
const baseOf = (name) => (models.length === 1 ? "" : `models/${encodeURIComponent(name)}/`);
const nameInAddress = () => new URLSearchParams(`name=${location.hash.slice(1)}`).get("name");

/** The menu always has the model that the panels show selected, even when it has gone. */
function drawMenu() {
  const names = new Set([...models, shown].filter(Boolean).map(({ name }) => name));
  const options = [...names].map((name) =>
    Object.assign(new Option(served(name) ? name : `${name} (not served)`, name), {
      disabled: !served(name),
    }),
  );
  chooser.replaceChildren(...options);
  chooser.value = shown?.name;
  chooser.parentElement.hidden = names.size < 2;
}

async function list() {
  const [before, listed] = [JSON.stringify(models), await request("models")];
  models = listed.models;
  if (JSON.stringify(models) !== before) drawMenu();
}

function announce(message, label, onclick) {
  notice.hidden = false;
  notice.querySelector("p").textContent = message;
  Object.assign(notice.querySelector("button"), { textContent: label, onclick });
}

/** Calls `explore(name, model, call)` with each model that is to be shown. */
export function followModels(explore) {
  /** Shows the wanted model, or else the one in the address, or else the first that is served. */
  async function load(wanted, retries = 0) {
    const turn = ++loads;
    main.ariaBusy = true;
    try {
      await list();
      wanted ??= nameInAddress();
      const { name } = servedOrFirst(wanted);
      const model = await request(`${baseOf(name)}model`);
      if (turn !== loads) return;
      shown = { name, id: model.id };
      main.ariaBusy = false;
      notice.hidden = true;
      if (wanted) history.replaceState(null, "", `#${encodeURIComponent(name)}`);
      if (wanted && wanted !== name) {
        announce(`${wanted} is not served, so this is ${name}.`, "Try again", () => load(wanted));
      }
      drawMenu();
      explore(name, model, callerOf(shown));
    } catch (error) {
      if (turn !== loads) return;
      main.ariaBusy = false;
      drawMenu();
      const still = shown ? ` The page still shows ${shown.name}.` : "";
      announce(error.message + still, "Try again", () => load(wanted));
      if (mayRetry(error, retries)) {
        await serviceIsBack();
        if (turn === loads) load(wanted, retries + 1);
      }
    }
  }

  /** Lists the models again. If `own` has been replaced or removed, it offers another, and throws. */
  async function check(own) {
    await list();
    if (served(own.name)?.id === own.id) return;
    const { name } = servedOrFirst(own.name);
    const message =
      name === own.name
        ? `The service now serves another ${name}, model ${served(name).id}.`
        : `The service no longer serves ${own.name}.`;
    if (own === shown) announce(message, `Load ${name}`, () => load(name));
    throw new ModelChanged(message);
  }

  /** A restart may have moved the model to another path, where the request is then sent. */
  function callerOf(own) {
    return async (path, body, options) => {
      const base = baseOf(own.name);
      const ask = () => request(baseOf(own.name) + path, body, { ...options, modelId: own.id });
      try {
        return await ask();
      } catch (error) {
        if (error instanceof ModelChanged || [404, 503].includes(error.status)) await check(own);
        if (base === baseOf(own.name)) throw error;
        return ask();
      }
    };
  }

  chooser.onchange = () => load(chooser.value);
  window.onhashchange = () => load();
  // Whoever comes back from a terminal may have restarted the service there.
  window.onfocus = () => shown && check(shown).catch(() => {});
  load();
}
