// Requests to the console, and the secret that changes need. It is kept for this tab only.

import { dialog, form, make, write } from "./dom.js";

const KEY = "sortline secret";
const CLEAR_TEXT =
  "Changes need an encrypted connection, or the secret could be overheard. " +
  "Open the page on the console's own computer, through an SSH tunnel, or through a TLS proxy.";

async function request(path, options, unanswered) {
  const response = await fetch(path, options).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (response?.ok && reply) return reply;
  throw Object.assign(new Error(reply?.error ?? unanswered), { status: response?.status });
}

export function get(path, query = {}, timeoutMs = 60_000) {
  const options = { signal: AbortSignal.timeout(timeoutMs) };
  return request(`api/${path}?${new URLSearchParams(query)}`, options, "The console does not answer.");
}

async function post(path, secret, body) {
  if (!window.isSecureContext) throw new Error(CLEAR_TEXT);
  const headers = { Authorization: `Bearer ${secret.replace(/[^ -~]/g, "?")}`, "Content-Type": "application/json" };
  const unanswered = "The console did not answer, so the change may or may not have been made. Look before you try again.";
  return request(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body) }, unanswered);
}

function keep(secret) {
  if (secret) sessionStorage.setItem(KEY, secret);
  else sessionStorage.removeItem(KEY);
  write("lock", secret ? "Lock" : "Unlock");
}

export function takeSecretFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("secret");
  if (given) history.replaceState(null, "", location.pathname);
  keep(given ?? sessionStorage.getItem(KEY));
}

function unlock() {
  const input = make("input.grow", { type: "password", autocomplete: "off", required: true, ariaLabel: "Secret" });
  const submit = () =>
    box.attempt(async () => {
      await post("unlock", input.value.trim(), {});
      keep(input.value.trim());
      box.close();
    });
  const note = make("p.note", {}, "Changes need the line's secret. It is in the file page.secret, in the line's state folder.");
  const entry = form(submit, note, make("div.row", {}, input, make("button.primary", {}, "Unlock")));
  const box = dialog("Enter the secret", window.isSecureContext ? entry : make("p", {}, CLEAR_TEXT));
  input.focus();
  return new Promise((resolve) => box.element.addEventListener("close", resolve));
}

export const toggleLock = () => (sessionStorage.getItem(KEY) ? keep(null) : unlock());

export async function change(body) {
  if (!sessionStorage.getItem(KEY)) await unlock();
  const secret = sessionStorage.getItem(KEY);
  if (!secret) throw new Error("Nothing was changed: the page is locked.");
  try {
    return await post("change", secret, body);
  } catch (error) {
    if (error.status === 401) keep(null);
    throw error;
  }
}
