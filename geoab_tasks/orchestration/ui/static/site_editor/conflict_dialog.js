// Merges two layouts, and lets the user choose a side wherever they collide.

import { describeSlot } from "./diff.js";
import { cloneTemplate, findElement } from "./dom.js";
import { mergeLayouts } from "./merge.js";

const dialog = findElement("#conflict");
const form = findElement("form", dialog);

// Returns the merged layout, or null if the user cancels. `theirLabel` names the other side.
export async function mergeWithDialog(base, mine, theirs, theirLabel) {
  const fieldsets = [];
  const merged = mergeLayouts(base, mine, theirs, (label, ...sides) => {
    fieldsets.push(renderCollision(fieldsets.length, label, sides, theirLabel));
  });
  if (!fieldsets.length) return merged;

  findElement(".collisions", dialog).replaceChildren(...fieldsets);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  if (dialog.returnValue !== "merge") return null;
  const choices = [...new FormData(form).values()];
  return mergeLayouts(base, mine, theirs, (_, ...sides) => sides[choices.shift()]);
}

function renderCollision(collisionIndex, label, sides, theirLabel) {
  const fieldset = cloneTemplate("collision");
  findElement("legend", fieldset).textContent = label;
  findElement(".their-label", fieldset).textContent = `${theirLabel}:`;
  fieldset.querySelectorAll("label").forEach((option, index) => {
    findElement("input", option).name = `collision-${collisionIndex}`;
    findElement(".side", option).textContent = describeSide(sides[index]);
  });
  return fieldset;
}

const describeSide = (side) =>
  side?.kind ? describeSlot(side) : (side ?? "(removed)") || "(blank)";

findElement(".merge", dialog).onclick = () => form.reportValidity() && dialog.close("merge");
findElement(".cancel", dialog).onclick = () => dialog.close();
