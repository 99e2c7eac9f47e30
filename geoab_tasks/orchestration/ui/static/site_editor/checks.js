// Checks the form against the server's rules and the previewed page, and updates the preview.

import { annotateForm, focusField, markBlankFields } from "./annotations.js";
import { sendRequest } from "./api.js";
import { findSlot, isEqual } from "./diff.js";
import { readLayout, readPreviewIndices } from "./form.js";
import { listPageProblems } from "./page_problems.js";
import { inspectSlots, showPreview, waitForPage } from "./preview_frame.js";

const NO_PREVIEW_MESSAGE =
  "The slots cannot be checked without a preview. Make the page load, or check each value with " +
  "“Open in a new tab” and save anyway. A value that fails for visitors is then marked here.";

let latestCheckId = 0;
let shownPreviewId = 0;

// Returns the form's `problems`, each {path, message, isUnchecked}, and whether the page
// `wasInspected`. An unchecked slot may work for other visitors, so it can be saved anyway.
export async function checkForm({ shouldWaitForPage = false } = {}) {
  const checkId = ++latestCheckId;
  const [layout, previewIndices] = [readLayout(), readPreviewIndices()];
  const { problems } = await sendRequest("PUT", "check", layout);
  const hasProblem = (...path) => problems.some((problem) => isEqual(problem.path, path));

  const slots = layout.slots.map((slot, slotIndex) => ({
    ...slot,
    selector: hasProblem("slots", slotIndex, "selector") ? null : slot.selector,
    values: slot.values.map((value, index) =>
      hasProblem("slots", slotIndex, "values", index) ? null : value,
    ),
  }));
  await updatePreview(checkId, hasProblem("url") ? null : layout.url, slots, previewIndices);
  if (shouldWaitForPage && !problems.length) await waitForPage();
  const reports = await inspectSlots({ url: layout.url, slots });
  if (reports) problems.push(...listPageProblems(slots, reports));
  if (isEqual(layout, readLayout())) annotateForm(layout, problems, reports);
  return { problems, wasInspected: Boolean(reports) };
}

// An invalid selector or value is null in `slots`.
async function updatePreview(checkId, url, slots, previewIndices) {
  const slotByTarget = new Map(); // The server refuses two slots with one kind and selector.
  slots.forEach(({ kind, selector, values }, index) => {
    const value = values[previewIndices[index]];
    const slot = { name: String(index), kind, selector, values: [value] };
    if (selector && value) slotByTarget.set(`${kind} ${selector}`, slot);
  });
  const result = await sendRequest("PUT", "preview", { url, slots: [...slotByTarget.values()] });
  if (checkId < shownPreviewId) return;
  shownPreviewId = checkId;
  showPreview(result.url);
}

// Returns the first reason not to save the form, if any, and focuses its field.
export async function findBlockingProblem(savedLayout, isUncheckedAllowed) {
  const { slots } = readLayout();
  // A slot that is already live needs no second confirmation, so a removal never waits.
  const isChanged = slots.map((slot) => !isEqual(slot, findSlot(savedLayout, slot.name)));
  const needsInspection = isChanged.includes(true) && !isUncheckedAllowed;
  markBlankFields(true);
  const { problems, wasInspected } = await checkForm({ shouldWaitForPage: needsInspection });

  const problem =
    problems.find(({ isUnchecked }) => !isUnchecked) ??
    problems.find(({ path }) => needsInspection && isChanged[path[1]]);
  if (problem) {
    const name = slots[problem.path[1]]?.name;
    focusField(problem.path);
    return { ...problem, message: name ? `${name}: ${problem.message}` : problem.message };
  }
  return needsInspection && !wasInspected && { message: NO_PREVIEW_MESSAGE, isUnchecked: true };
}
