// The iframe with the previewed page. site/serving/static/preview.js lists the messages.
// Navigating an iframe adds an entry to the browser's history, so a new page gets a new iframe,
// and new changes are sent as a message.

import { findElement } from "./dom.js";

const LOAD_TIMEOUT_MS = 10_000;
const INSPECTION_TIMEOUT_MS = 20_000;
const WAITING_HINT =
  "Waiting for the page. It needs the snippet, a running `geoab serve`, and its origin in " +
  "site.origins. If it forbids frames, use “Open in a new tab” and type the selectors.";

let frame = findElement("iframe");
let page = null; // {url, origin, loading}; `origin` is set once the page's snippet has responded
let resolvePick = null;
let latestInspectionId = 0;
const inspectionResolvers = new Map();

// Dispatches "connect" when a page's snippet has responded.
export const previewEvents = new EventTarget();

export const setHint = (text) => (findElement("#hint").textContent = text);
const postToPage = (message) =>
  page?.origin && frame.contentWindow.postMessage({ geoab: message }, page.origin);

// Shows a signed preview `link`, or no page if it is null.
export function showPreview(link) {
  const [url, token] = link?.split("#geoab-preview=") ?? [];
  if (!link) closePreview();
  else if (url === page?.url) postToPage({ token });
  else loadPage(url, link);
  if (link) findElement("#open").href = link;
}

function loadPage(url, link) {
  cancelPick();
  setHint(WAITING_HINT);
  replaceFrame(link);
  const loading = new Promise((resolve) => {
    previewEvents.addEventListener("connect", resolve, { once: true });
    setTimeout(resolve, LOAD_TIMEOUT_MS);
  });
  page = { url, origin: null, loading };
}

export function closePreview() {
  cancelPick();
  page = null;
  setHint("Enter the page's address to see it here.");
  replaceFrame("about:blank");
  findElement("#open").removeAttribute("href");
}

function replaceFrame(src) {
  const newFrame = Object.assign(frame.cloneNode(), { src });
  frame.replaceWith(newFrame);
  frame = newFrame;
}

export const waitForPage = () => page?.loading;

// Returns the page's report on each slot of `layout`, or null if no preview is available.
export async function inspectSlots({ url, slots }) {
  if (!page?.origin || page.url !== url) return null;
  const id = ++latestInspectionId;
  postToPage({ inspect: { id, slots } });
  return new Promise((resolve) => {
    inspectionResolvers.set(id, resolve);
    setTimeout(resolve, INSPECTION_TIMEOUT_MS, null);
  }).finally(() => inspectionResolvers.delete(id));
}

// Returns the selector of the element that the user clicks, or null if the pick is cancelled.
export async function pickElement(kind) {
  cancelPick();
  if (!page) return null;
  const sendPick = () => {
    postToPage({ picking: kind });
    if (page?.origin) setHint("Click the element on the page, or press Escape to cancel.");
  };
  previewEvents.addEventListener("connect", sendPick);
  sendPick();
  return new Promise((resolve) => {
    resolvePick = (selector) => {
      resolvePick = null;
      previewEvents.removeEventListener("connect", sendPick);
      postToPage({ picking: null });
      if (page.origin) setHint("");
      resolve(selector);
    };
  });
}

export const cancelPick = () => resolvePick?.(null);

addEventListener("keydown", ({ key }) => key === "Escape" && cancelPick());
addEventListener("message", ({ source, origin, data }) => {
  if (!page || source !== frame.contentWindow || !data?.geoab) return;
  const { ready, picked, inspected } = data.geoab;
  if (ready) {
    page.origin = origin;
    setHint("");
    previewEvents.dispatchEvent(new Event("connect"));
  }
  if (picked !== undefined) resolvePick?.(picked && String(picked));
  if (inspected) inspectionResolvers.get(inspected.id)?.(inspected.reports);
});
