// The site editor's entry point: it tracks what is unsaved, and saves, merges and restores.

import { markBlankFields } from "./annotations.js";
import { sendRequest } from "./api.js";
import { checkForm, findBlockingProblem } from "./checks.js";
import { mergeWithDialog } from "./conflict_dialog.js";
import { describeChanges, isEqual } from "./diff.js";
import { findElement, initialState } from "./dom.js";
import { offerDrafts } from "./draft_recovery.js";
import { deleteDraft, storeDraft } from "./drafts.js";
import { formEvents, lockSavedNames, readLayout, writeLayout } from "./form.js";
import { openHistory } from "./history_dialog.js";
import { closePreview, previewEvents } from "./preview_frame.js";

const DEBOUNCE_MS = 300;

let saved = initialState.saved; // {version, layout}: what the fields were edited from
let unconfirmedLayouts = []; // sent without a response, so the server may have stored one
let isSaving = false;
let debounceTimer;

const hasUnsavedEdits = () => !isEqual(readLayout(), saved.layout) || unconfirmedLayouts.length > 0;

// `action` is [label, callback], for a button after the text.
function setStatus(text, { isError = false, action, needsLogin = false } = {}) {
  findElement("#status").textContent = text;
  findElement("#status").classList.toggle("invalid", isError);
  const [textContent, onclick] = action ?? [];
  Object.assign(findElement("#action"), { hidden: !action, textContent, onclick });
  findElement("#login").hidden = !needsLogin;
}

function showError({ message, needsLogin }) {
  const suffix = hasUnsavedEdits() ? " Your edits are kept here, unsaved." : "";
  setStatus(message + suffix, { isError: true, needsLogin });
}

function syncUnsavedState() {
  const isUnsaved = hasUnsavedEdits();
  // Even a save without edits makes the server retry a suspended value.
  const canRetry = saved === initialState.saved && initialState.hasSuspendedValue;
  findElement("#save").disabled = isSaving || !(isUnsaved || canRetry);
  findElement("#discard").disabled = isSaving || !isUnsaved;
  if (isUnsaved) storeDraft(saved.layout, readLayout());
  else deleteDraft();
}

function setSaved(savedVersion) {
  saved = savedVersion;
  unconfirmedLayouts = [];
  lockSavedNames(saved.layout);
}

async function saveForm({ isUncheckedAllowed = false } = {}) {
  if (isSaving) return;
  const layout = readLayout();
  isSaving = true;
  setStatus("Saving…");
  try {
    syncUnsavedState();
    const problem = await findBlockingProblem(saved.layout, isUncheckedAllowed);
    if (!problem) return await submitLayout(layout);
    const action = problem.isUnchecked
      ? ["Save anyway", () => saveForm({ isUncheckedAllowed: true })]
      : undefined;
    setStatus(`Not saved. ${problem.message}`, { isError: true, action });
  } catch (error) {
    showError(error);
  } finally {
    isSaving = false;
    syncUnsavedState();
  }
}

async function submitLayout(layout) {
  try {
    const { version } = await sendRequest("PUT", `layout?replaces=${saved.version}`, layout);
    setSaved({ version, layout });
  } catch (error) {
    if (error.status === 409) return resolveConflict(layout);
    if (!error.status || error.status >= 500) unconfirmedLayouts.push(layout);
    throw error;
  }
  markBlankFields(false);
  const effect = layout.slots.length
    ? "New visitors get it within seconds."
    : "Everyone gets the original page.";
  setStatus(
    hasUnsavedEdits()
      ? `Version ${saved.version} is live. Your later edits are not saved yet.`
      : `Saved as version ${saved.version}. ${effect}`,
  );
}

async function resolveConflict(layout) {
  const { versions } = await sendRequest("GET", "versions");
  const latest = versions[0] ?? { version: 0, layout: { url: null, slots: [] } };
  const successor = versions.find(({ version }) => version === saved.version + 1);
  if (unconfirmedLayouts.some((sent) => isEqual(sent, successor?.layout))) {
    setSaved(successor); // An earlier attempt was stored, although its response was lost.
    if (successor === latest) return submitLayout(layout);
  }

  const label = `Version ${latest.version} by ${latest.saved_by}`;
  const merged = await mergeWithDialog(saved.layout, readLayout(), latest.layout, label);
  if (!merged) {
    return setStatus(`Not saved. ${label} is newer. Save again to merge.`, { isError: true });
  }
  const theirChanges = describeChanges(saved.layout, latest.layout).join("; ") || "no change";
  setSaved(latest);
  writeLayout(merged);
  setStatus(
    hasUnsavedEdits()
      ? `Not saved yet. ${label} is merged with your edits (${theirChanges}). Save to go live.`
      : `${label} is live, and nothing is left to save.`,
  );
}

function discardEdits() {
  const layout = readLayout();
  writeLayout(saved.layout);
  setStatus("Your edits are discarded.", { action: ["Undo", () => writeLayout(layout)] });
}

function restoreVersion({ layout }, latest) {
  setSaved(latest);
  writeLayout(layout);
  if (hasUnsavedEdits()) saveForm();
  else setStatus("That version is identical to the live one.");
}

function scheduleCheck() {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(() => checkForm().catch(showError), DEBOUNCE_MS);
}

formEvents.addEventListener("edit", () => {
  if (!isSaving) setStatus(hasUnsavedEdits() ? "Not saved yet." : "");
  syncUnsavedState();
});
formEvents.addEventListener("preview", scheduleCheck);
previewEvents.addEventListener("connect", scheduleCheck);
findElement("#save").onclick = () => saveForm();
findElement("#discard").onclick = discardEdits;
findElement("#show-history").onclick = () =>
  openHistory(isSaving || hasUnsavedEdits() ? null : restoreVersion).catch(showError);
findElement("#reload").onclick = () => {
  closePreview();
  scheduleCheck();
};
const warnIfUnsaved = (event) => hasUnsavedEdits() && event.preventDefault();
addEventListener("beforeunload", warnIfUnsaved);
// The login returns to this page, which recovers the draft.
findElement("#login").onclick = () => removeEventListener("beforeunload", warnIfUnsaved);
addEventListener("pagehide", syncUnsavedState); // Another tab may have deleted this tab's draft.

setSaved(saved);
writeLayout(saved.layout);
offerDrafts(() => hasUnsavedEdits() && setStatus("Your earlier edits are recovered, unsaved."));
