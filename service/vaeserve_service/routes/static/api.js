// Calls to the service: the key, its errors, and the order of replies.

const dialog = document.querySelector("dialog");
let key = null;
let asking = null;

export class ModelChanged extends Error {}

/** The JSON reply of `path`. A Blob is posted as it is, and any other body as JSON. */
export async function request(path, body, modelId) {
  let reply;
  for (;;) {
    const tried = key;
    reply = await send(path, body);
    if (reply.status !== 401 || (key === tried && !(await askForKey()))) break;
  }
  const served = reply.headers.get("X-Model-Id");
  if (modelId && served && served !== modelId) {
    throw new ModelChanged(`The service now serves another model, ${served}.`);
  }
  if (reply.ok) return reply.json();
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
  return fetch(path, { method: body ? "POST" : "GET", headers, body, cache: "no-store" }).catch(
    () => {
      throw new Error("The service cannot be reached.");
    },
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

/** `run(ask, show)` shows an answer or its error in `panel`, unless a later one got there first. */
export function inOrder(panel) {
  const problem = panel.querySelector(".problem");
  let asked = 0;
  let shown = 0;
  return async (ask, show) => {
    const turn = ++asked;
    panel.ariaBusy = true;
    const [{ value, reason }] = await Promise.allSettled([ask()]);
    if (turn < shown || !panel.isConnected) return;
    shown = turn;
    panel.ariaBusy = turn < asked;
    panel.classList.toggle("failed", Boolean(reason));
    problem.textContent = reason?.message ?? "";
    if (!reason) show(value);
  };
}
