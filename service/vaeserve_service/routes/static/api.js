// Calls to the service: the key, its errors, and the order of replies.

import { Refusal } from "./refusals.js";

const dialog = document.querySelector("dialog");
let key = null;
let asking = null;
let outage = null;

const PATIENCE_MS = 10_000;
const PROBE_MS = 1000; // between looks at a service that is away
const MOST_RETRIES = 3; // so that a request which always fails is not sent for ever
const AWAY = [502, 503, 504]; // the statuses of a service that is restarting or overloaded
const NPZ = "application/x-npz";

export class ModelChanged extends Error {}
class Unreachable extends Error {}

/**
 * The JSON reply of `path`. A Blob is posted as it is, and any other body as JSON.
 * With `asNumbers` it is the cells of the reply's `x`, end to end, as the service has read them.
 */
export async function request(path, body, { modelId, asNumbers, patience } = {}) {
  let reply;
  for (;;) {
    const tried = key;
    reply = await send(path, body, asNumbers ? NPZ : "application/json", patience);
    if (reply.status !== 401 || (key === tried && !(await askForKey()))) break;
  }
  if (reply.status === 401) throw new Error("This service needs its API key. Try again to enter it.");
  const served = reply.headers.get("X-Model-Id");
  if (modelId && served && served !== modelId) {
    throw new ModelChanged(`The service now serves another model, ${served}.`);
  }
  if (!reply.ok) {
    const problem = await reply.json().catch(() => ({})); // a proxy's errors are not JSON
    throw new Refusal(reply.status, problem.detail);
  }
  if (asNumbers) return reply.arrayBuffer().then(firstArray, unreachable);
  return reply.json().catch(unreachable);
}

/** The first member of an uncompressed .npz archive, which holds float64. */
function firstArray(archive) {
  const bytes = new DataView(archive);
  const start = 30 + bytes.getUint16(26, true) + bytes.getUint16(28, true); // past the zip's header
  const end = start + bytes.getUint32(22, true);
  return new Float64Array(archive.slice(start + 10 + bytes.getUint16(start + 8, true), end));
}

function send(path, body, accept = "*/*", patience = PATIENCE_MS) {
  const headers = { Accept: accept };
  // A header is a string of bytes, and the service compares them with the key's UTF-8.
  if (key)
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const [method, signal] = [body ? "POST" : "GET", AbortSignal.timeout(patience)];
  return fetch(path, { method, headers, body, signal, cache: "no-store" }).catch(unreachable);
}

function unreachable({ name }) {
  throw new Unreachable(
    name === "TypeError"
      ? "The service cannot be reached."
      : "The service did not answer in time.",
  );
}

/** Whether a key was given. Requests that are refused together share one question. */
function askForKey() {
  return (asking ??= new Promise((resolve) => {
    const input = dialog.querySelector("input");
    dialog.querySelector(".problem").textContent = key ? "That key was refused." : "";
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) key = input.value.trim();
      input.value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  }));
}

/** Whether the same request is worth sending again once the service is back. */
export const mayRetry = (error, retries) =>
  retries < MOST_RETRIES && (error instanceof Unreachable || AWAY.includes(error?.status));

/** Resolves when the service is ready again. All who wait share one probe. */
export function serviceIsBack() {
  const probe = async () => {
    do await new Promise((resolve) => setTimeout(resolve, PROBE_MS));
    while (!(await send("readyz").catch(() => null))?.ok);
    outage = null;
  };
  return (outage ??= probe());
}

/**
 * `run(ask, show)` shows an answer or its error in `panel`, unless a later one got there first.
 * What could not reach the service is asked again when the service is back.
 */
export function inOrder(panel) {
  const problem = panel.querySelector(".problem");
  let asked = 0;
  let shown = 0;
  return async function run(ask, show, retries = 0) {
    const turn = ++asked;
    panel.ariaBusy = true;
    const [{ value, reason }] = await Promise.allSettled([ask()]);
    if (turn < shown || !panel.isConnected) return;
    shown = turn;
    panel.ariaBusy = turn < asked;
    panel.classList.toggle("failed", Boolean(reason));
    problem.textContent = reason?.message ?? "";
    if (!reason) show(value);
    if (mayRetry(reason, retries)) {
      await serviceIsBack();
      if (turn === asked && panel.isConnected) run(ask, show, retries + 1);
    }
  };
}
