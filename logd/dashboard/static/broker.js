// Requests to the broker.

const PATIENCE_MS = 30_000;

export const token = {
  get: () => sessionStorage.getItem("logd.token"),
  set: (secret) => sessionStorage.setItem("logd.token", secret),
  forget: () => sessionStorage.removeItem("logd.token"),
};

/** `status` is that of the reply, or 0 if none came. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status === 429 || status >= 500;
  }
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return send(given.length ? `${path}?${new URLSearchParams(given)}` : path, {});
}

export function post(path, body) {
  return send(path, { "Content-Type": "application/json" }, { method: "POST", body: JSON.stringify(body) });
}

async function send(path, headers, options) {
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  let response, reply;
  try {
    response = await fetch(path, { ...options, headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
    reply = await response.json();
  } catch {
    throw new Failure(0, "The broker is not answering.");
  }
  if (!response.ok) throw new Failure(response.status, reply.message);
  return reply;
}
