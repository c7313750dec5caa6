// Calls to the service: the key, its errors, and the order of replies.

const dialog = document.querySelector("dialog");
let key = null;
let asking = null;

const PATIENCE_MS = 10_000;
const connection = new EventTarget(); // it says "reached" after every reply

export class ModelChanged extends Error {}
class Unreachable extends Error {}

/** The JSON reply of `path`. A Blob is posted as it is, and any other body as JSON. */
export async function request(path, body, modelId) {
  let reply;
  for (;;) {
    const tried = key;
    reply = await send(path, body);
    if (reply.status !== 401 || (key === tried && !(await askForKey()))) break;
  }
  connection.dispatchEvent(new Event("reached"));
  if (reply.status === 401) throw new Error("This service needs its API key. Try again to enter it.");
  const served = reply.headers.get("X-Model-Id");
  if (modelId && served && served !== modelId) {
    throw new ModelChanged(`The service now serves another model, ${served}.`);
  }
  if (reply.ok) return reply.json().catch(unreachable);
  const problem = await reply.json().catch(() => ({})); // a proxy's errors are not JSON
  throw new Error(`${problem.detail ?? "The request failed"} (${reply.status})`);
}

function send(path, body) {
  const headers = { Accept: "application/json" };
  // A header is a string of bytes, and the service compares them with the key's UTF-8.
  if (key)
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const [method, signal] = [body ? "POST" : "GET", AbortSignal.timeout(PATIENCE_MS)];
  return fetch(path, { method, headers, body, signal, cache: "no-store" }).catch(unreachable);
}

function unreachable({ name }) {
  throw new Unreachable(
    name === "TypeError"
      ? "The service cannot be reached."
      : `The service did not answer within ${PATIENCE_MS / 1000} seconds.`,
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

/**
 * `run(ask, show)` shows an answer or its error in `panel`, unless a later one got there first.
 * What could not reach the service is asked again as soon as anything else does.
 */
export function inOrder(panel) {
  const problem = panel.querySelector(".problem");
  let asked = 0;
  let shown = 0;
  return async function run(ask, show) {
    const turn = ++asked;
    panel.ariaBusy = true;
    const [{ value, reason }] = await Promise.allSettled([ask()]);
    if (turn < shown || !panel.isConnected) return;
    shown = turn;
    panel.ariaBusy = turn < asked;
    panel.classList.toggle("failed", Boolean(reason));
    problem.textContent = reason?.message ?? "";
    if (!reason) show(value);
    if (reason instanceof Unreachable) {
      const again = () => turn === asked && panel.isConnected && run(ask, show);
      connection.addEventListener("reached", again, { once: true });
    }
  };
}
