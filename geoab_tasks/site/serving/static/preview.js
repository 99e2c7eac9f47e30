// Applies the editor's unsaved changes to the real page, checks its slots, and lets the user pick
// an element. The snippet loads this module only for a preview link, and then records no events.
//
// Messages, each under the key `geoab`:
//   from the editor  {token}, {picking: slot kind or null}, {inspect: {id, slots}}
//   to the editor    {ready: true}, {picked: selector or null}, {inspected: {id, reports}}
// Browsers cache this file and the snippet separately, so keep the export's signature stable.

import { inspectSlots } from "./preview_inspection.js";

export async function preview({ post, show: applyChanges, find: findElements, check }) {
  let payload; // the verified content of the preview token
  let latestToken;
  let pickingKind = null; // the kind of slot for which an element is being picked

  const postToEditor = (message) => parent.postMessage({ geoab: message }, payload.editor);
  const showPayload = () => applyChanges(pickingKind ? [] : payload.changes);

  async function loadPreview(token) {
    latestToken = token;
    const response = await post("preview", { token });
    const body = await response.json();
    if (!response.ok) throw new Error(body.detail);
    if (token !== latestToken) return;
    const isFirstLoad = !payload;
    payload = body;
    showPayload();
    if (isFirstLoad) postToEditor({ ready: true });
  }

  const loadLink = () => loadPreview(location.hash.replace("#geoab-preview=", ""));

  const outline = document.createElement("div");
  outline.style.cssText =
    "position:fixed;z-index:2147483647;pointer-events:none;outline:2px solid #2563b0;background:#2563b022";

  function setPickingKind(kind) {
    pickingKind = kind;
    showPayload();
    outline.remove();
    document.documentElement.style.cursor = kind ? "crosshair" : "";
  }

  async function handleMessage({ origin, source, data }) {
    if (source !== parent || origin !== payload?.editor || !data?.geoab) return;
    const { token, picking: kind, inspect } = data.geoab;
    if (kind !== undefined) setPickingKind(kind);
    if (token) await loadPreview(token);
    if (inspect) {
      applyChanges([]);
      // A cached snippet of an earlier release has no `check`.
      const reports = check ? inspectSlots(inspect.slots, findElements, check) : null;
      showPayload(); // in the same task, so that the original page is not painted
      postToEditor({ inspected: { id: inspect.id, reports: await reports } });
    }
  }

  function endPick(selector) {
    postToEditor({ picked: selector });
    setPickingKind(null);
  }

  function handlePointerMove({ target }) {
    if (!pickingKind) return;
    const { top, left, width, height } = resolveTarget(target, pickingKind).getBoundingClientRect();
    const box = { top: `${top}px`, left: `${left}px`, width: `${width}px`, height: `${height}px` };
    Object.assign(outline.style, box);
    document.documentElement.append(outline);
  }

  function handleClick(event) {
    // Navigation would end the preview and start a real visit.
    if (event.target.closest("a, [type=submit], form button")) event.preventDefault();
    if (!pickingKind) return;
    event.stopPropagation();
    endPick(buildSelector(resolveTarget(event.target, pickingKind), findElements));
  }

  addEventListener("hashchange", loadLink);
  addEventListener("message", handleMessage);
  addEventListener("pointermove", handlePointerMove, true);
  addEventListener("click", handleClick, true);
  addEventListener("keydown", ({ key }) => key === "Escape" && pickingKind && endPick(null), true);
  await loadLink();
}

// For an order slot, a click on a list item selects the list.
function resolveTarget(element, kind) {
  if (kind !== "order") return element;
  const isList = ({ children: [first, second] }) =>
    second && first.tagName === second.tagName && first.classList[0] === second.classList[0];
  for (let node = element; node; node = node.parentElement) if (isList(node)) return node;
  return element;
}

// Returns the shortest selector that matches only `element`. It is anchored at an id or class, so
// that it is unlikely to match another element after the page changes.
function buildSelector(element, findElements) {
  const steps = [];
  for (let node = element; node?.parentElement; node = node.parentElement) {
    const siblings = [...node.parentElement.children];
    let step = node.localName + (node.classList[0] ? `.${CSS.escape(node.classList[0])}` : "");
    if (node.id) step = `#${CSS.escape(node.id)}`;
    else if (siblings.filter((sibling) => sibling.matches(step)).length > 1) {
      step += `:nth-child(${siblings.indexOf(node) + 1})`;
    }
    steps.unshift(step);
    if ((node.id || node.classList[0]) && findElements(steps.join(" > ")).length === 1) break;
  }
  return steps.join(" > ");
}
