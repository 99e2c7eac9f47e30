// The fields of the layout: the page's address, and a card for each slot.

import { cloneTemplate, findElement } from "./dom.js";
import { cancelPick, pickElement } from "./preview_frame.js";

const PLACEHOLDERS = { text: "The new text", image: "https://… or /path.jpg", order: "3, 1, 2" };
const urlField = findElement("#url");

// Each has a slot's fields, its `card`, and `previewIndex`: the previewed value, or null.
let slots = [];
let savedNames = new Set();

// Dispatches "edit" when the layout changes, and "preview" when the preview should change.
export const formEvents = new EventTarget();
const dispatchEvents = (...types) =>
  types.forEach((type) => formEvents.dispatchEvent(new Event(type)));

// Returns the layout as the server would store it. Blank values are kept, for it to refuse.
export const readLayout = () => ({
  url: urlField.value.trim() || null,
  slots: slots.map(({ name, kind, selector, values }) => ({
    name: name.trim(),
    kind,
    selector: selector.trim(),
    values: values.map((value) => value.trim()),
  })),
});

export const readPreviewIndices = () => slots.map((slot) => slot.previewIndex);

export function writeLayout(layout) {
  urlField.value = layout.url ?? "";
  slots = structuredClone(layout.slots).map((slot) => ({ ...slot, previewIndex: null }));
  renderSlots();
  dispatchEvents("edit", "preview");
}

// Makes the names of `savedLayout` read-only, because counts are stored by slot name.
export function lockSavedNames(savedLayout) {
  savedNames = new Set(savedLayout.slots.map(({ name }) => name));
  updateNameLocks();
}

function updateNameLocks() {
  const remainingNames = new Set(savedNames);
  for (const { name, card } of slots) {
    findElement(".name", card).readOnly = remainingNames.delete(name.trim());
  }
}

function renderSlots() {
  cancelPick();
  findElement("#slots").replaceChildren(...slots.map(renderSlot));
  updateNameLocks();
}

// Applies `mutate`, which adds or removes fields, and renders the result.
function changeFields(mutate) {
  mutate();
  renderSlots();
  dispatchEvents("edit", "preview");
}

function renderSlot(slot, slotIndex) {
  const card = (slot.card = cloneTemplate("slot"));
  for (const name of ["name", "selector"]) {
    const field = findElement(`.${name}`, card);
    field.value = slot[name];
    field.dataset.path = `slots.${slotIndex}.${name}`;
    field.oninput = () => {
      slot[name] = field.value;
      dispatchEvents("edit", "preview");
    };
  }
  findElement(".kind", card).textContent = slot.kind;
  findElement(".pick", card).onclick = ({ target }) => togglePick(slot, target);
  findElement(".remove", card).onclick = () => changeFields(() => slots.splice(slotIndex, 1));
  bindRadio(findElement(".original", card), slotIndex, null);
  const rows = slot.values.map((_, index) => renderValue(slotIndex, index));
  findElement(".values", card).append(...rows);

  const addButton = findElement(".add-value", card);
  addButton.dataset.path = `slots.${slotIndex}.values`;
  addButton.hidden = slot.kind === "visibility" && slot.values.length > 0;
  addButton.onclick = () => {
    changeFields(() => slot.values.push(getInitialValue(slot.kind)));
    findElement(".values > :last-child .value", slot.card).focus();
  };
  return card;
}

function renderValue(slotIndex, index) {
  const slot = slots[slotIndex];
  const row = cloneTemplate("value");
  findElement(slot.kind === "visibility" ? "input.value" : "select", row).remove();
  const [radio, field] = [findElement("[type=radio]", row), findElement(".value", row)];
  bindRadio(radio, slotIndex, index);
  field.value = slot.values[index];
  field.placeholder = PLACEHOLDERS[slot.kind];
  field.dataset.path = `slots.${slotIndex}.values.${index}`;
  field.oninput = () => {
    slot.values[index] = field.value;
    slot.previewIndex = index;
    radio.checked = true;
    dispatchEvents("edit", "preview");
  };
  findElement(".remove", row).onclick = () =>
    changeFields(() => {
      slot.values.splice(index, 1);
      slot.previewIndex = null;
    });
  return row;
}

function bindRadio(radio, slotIndex, index) {
  radio.name = `slot-${slotIndex}`;
  radio.checked = slots[slotIndex].previewIndex === index;
  radio.onchange = () => {
    slots[slotIndex].previewIndex = index;
    dispatchEvents("preview");
  };
}

async function togglePick(slot, button) {
  if (button.ariaPressed === "true") return cancelPick();
  button.ariaPressed = true;
  const selector = await pickElement(slot.kind);
  button.ariaPressed = false;
  if (!selector) return;
  slot.selector = findElement(".selector", slot.card).value = selector;
  dispatchEvents("edit", "preview");
}

const getInitialValue = (kind) => (kind === "visibility" ? "hidden" : "");

for (const button of document.querySelectorAll("#add button")) {
  button.onclick = () => {
    const { kind } = button.dataset;
    const slot = { name: "", kind, selector: "", values: [getInitialValue(kind)], previewIndex: 0 };
    changeFields(() => slots.push(slot));
    findElement(".name", slot.card).focus();
  };
}
urlField.oninput = () => dispatchEvents("edit");
urlField.onchange = () => dispatchEvents("preview");
