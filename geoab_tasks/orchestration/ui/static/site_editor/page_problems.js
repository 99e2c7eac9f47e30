// Turns the previewed page's report on each slot into problems for the form's fields.

import { initialState } from "./dom.js";

const describeReason = (reason) =>
  `This cannot be applied: ${initialState.failureDescriptions[reason] ?? reason}.`;

export const listPageProblems = (slots, reports) =>
  reports.flatMap((report, slotIndex) => {
    const elementProblem = findElementProblem(slots, slotIndex, report);
    if (elementProblem) return [{ path: ["slots", slotIndex, "selector"], ...elementProblem }];
    return report.valueReasons.flatMap((reason, index) => {
      const path = ["slots", slotIndex, "values", index];
      return reason ? [{ path, ...describeValueProblem(reason, report) }] : [];
    });
  });

function findElementProblem(slots, slotIndex, { reason, erasedIndex, erasesGoal, duplicateIndex }) {
  const getName = (index) => `“${slots[index].name || `Slot ${index + 1}`}”`;
  const name = getName(slotIndex);
  if (reason === "no_element") {
    const message =
      "Nothing on the previewed page matches this. If the element appears only for some " +
      "visitors, enter an address that shows it, or save anyway.";
    return { message, isUnchecked: true };
  }
  if (reason) return { message: describeReason(reason) };
  if (erasedIndex >= 0 || erasesGoal) {
    const erased =
      erasedIndex >= 0 ? `the element of ${getName(erasedIndex)}` : "the conversion goal";
    return { message: `The text of ${name} would erase ${erased}. Pick an inner element.` };
  }
  if (duplicateIndex >= 0) {
    const names = `${getName(duplicateIndex)} and ${name}`;
    return { message: `The slots ${names} change the same element. Put their values in one slot.` };
  }
  return null;
}

function describeValueProblem(reason, { childCounts }) {
  if (reason === "timeout") return { message: "The image is still loading.", isUnchecked: true };
  const detail =
    reason === "wrong_child_count" ? ` Items on the page: ${childCounts.join(", ")}.` : "";
  return { message: describeReason(reason) + detail };
}
