// Calls to the server. A failure is thrown as an Error whose message can be shown as it is, and
// which has the other fields of the server's reply.

import { save } from "./dom.js";

/** Sent with every call. It names the layer that this page shows, which a later server may not. */
export const always = {};

export function address(path, parameters = {}) {
  const given = Object.entries({ ...always, ...parameters }).filter(([, value]) => (value ?? "") !== "");
  return `${path}?${new URLSearchParams(given)}`;
}

export async function request(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const { detail = `The server failed (${response.status}).`, ...fields } = await response.json().catch(() => ({}));
  const message = Array.isArray(detail) ? detail.map(({ msg }) => msg).join("; ") : detail;
  throw Object.assign(new Error(message), fields, { status: response.status });
}

export const call = async (path, parameters, options) => (await request(address(path, parameters), options)).json();

export const put = (path, body) =>
  call(path, {}, { method: "PUT", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/** Not a link, since a browser keeps to itself why a link's download failed. */
export async function download(path, parameters) {
  const response = await request(address(path, parameters));
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  save(await response.blob(), name);
}

/** `call`, for answers of which only the latest matters. Earlier ones are rejected as aborted. */
export function latestOnly() {
  let pending;
  return (path, parameters) => {
    pending?.abort();
    pending = new AbortController();
    return path && call(path, parameters, { signal: pending.signal });
  };
}
