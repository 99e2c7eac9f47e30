// Requests to the routes in site_editor.py.

const TIMEOUT_MS = 60_000;
const MESSAGE_BY_STATUS = {
  401: "Your login has expired.",
  403: "Your login is no longer valid, or you may not edit this site.",
};

// `status` is undefined if no response arrived.
export class RequestError extends Error {
  constructor(status, detail) {
    const fallback = status ? `Airflow responded with ${status}.` : "Airflow did not respond.";
    super(MESSAGE_BY_STATUS[status] ?? detail ?? fallback);
    this.status = status;
    this.needsLogin = status in MESSAGE_BY_STATUS;
  }
}

// Returns the response's JSON, or throws a RequestError.
export async function sendRequest(method, path, body) {
  const response = await fetch(new URL(`../${path}`, import.meta.url), {
    method,
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => null);
  const result = await response?.json().catch(() => null);
  if (response?.ok && result) return result;
  throw new RequestError(response?.ok ? undefined : response?.status, result?.detail);
}
