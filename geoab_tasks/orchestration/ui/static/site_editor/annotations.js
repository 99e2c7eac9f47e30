// What is shown beside the fields: problems, the previewed elements, and failures for visitors.

import { findSlot } from "./diff.js";
import { findElement, initialState } from "./dom.js";

let shouldMarkBlankFields = false; // A new field is blank, which is no error before a save.

export const markBlankFields = (shouldMark) => (shouldMarkBlankFields = shouldMark);

const findField = (path) => findElement(`[data-path="${path.join(".")}"]`);
const findNote = (field, className) => findElement(`.${className}`, field.closest(".entry"));

export const focusField = (path) => findField(path)?.focus();

// `reports` describes each slot's elements in the preview. It is null without a preview.
export function annotateForm(layout, problems, reports) {
  for (const field of document.querySelectorAll("[data-path]")) {
    const isExempt = field.matches("input") && !field.value.trim() && !shouldMarkBlankFields;
    const problem = problems.find(({ path }) => path.join(".") === field.dataset.path);
    renderProblem(field, isExempt ? undefined : problem);
  }
  layout.slots.forEach((slot, slotIndex) => {
    const card = findElement("#slots").children[slotIndex];
    renderMatches(card, slot.kind, reports?.[slotIndex]);
    slot.values.forEach((value, index) => {
      const field = findField(["slots", slotIndex, "values", index]);
      findNote(field, "failure").textContent = describeFailure(slot, value);
    });
  });
}

function renderProblem(field, problem) {
  const note = findNote(field, "problem");
  note.textContent = problem?.message ?? "";
  note.classList.toggle("warn", Boolean(problem?.isUnchecked));
  note.id = `problem-${field.dataset.path}`;
  field.setAttribute("aria-describedby", note.id);
  field.ariaInvalid = Boolean(problem && !problem.isUnchecked);
}

function renderMatches(card, kind, report) {
  const lines = [];
  if (report?.count > 1) lines.push(`This matches ${report.count} elements. All will change.`);
  if (report && kind === "order") {
    lines.push(...report.children.map((text, index) => `${index + 1}. ${text}`));
  }
  findElement(".matches", card).textContent = lines.join("\n");
  const original = { text: report?.text, image: report?.image }[kind];
  findElement(".original + span", card).textContent = original
    ? `The original: ${original}`
    : "The original";
}

// The failures were counted under the layout that was live when the page loaded.
function describeFailure({ name, kind, selector }, value) {
  const liveSlot = findSlot(initialState.saved.layout, name);
  if (liveSlot?.kind !== kind || liveSlot.selector !== selector) return "";
  const isMatch = (failure) => failure.slot === name && failure.value === value;
  return initialState.failures.find(isMatch)?.message ?? "";
}
