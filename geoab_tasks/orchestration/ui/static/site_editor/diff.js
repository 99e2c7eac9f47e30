// Compares layouts. A slot is identified by its name, and a value by its text.

// Listing the keys fixes their order, which differs between the server's JSON and the form's.
const serializePart = (part) =>
  JSON.stringify(part, ["url", "slots", "name", "kind", "selector", "values"]);

export const isEqual = (first, second) => serializePart(first) === serializePart(second);

export const findSlot = (layout, name) => layout.slots.find((slot) => slot.name === name);

// Returns `replacements`, which has for each of `baseValues` the value that it became, or
// undefined if it was removed, and the other `additions`.
export function diffValues(baseValues, values) {
  const addedIndices = new Set(values.keys());
  const keptIndices = baseValues.map((value) => values.indexOf(value));
  for (const index of keptIndices) addedIndices.delete(index);
  let nextIndex = 0;
  const replacements = keptIndices.map((keptIndex) => {
    // A new value at the position of a missing one is an edit of it.
    if (keptIndex < 0 && !addedIndices.delete(nextIndex)) return undefined;
    const index = keptIndex < 0 ? nextIndex : keptIndex;
    nextIndex = index + 1;
    return values[index];
  });
  return { replacements, additions: [...addedIndices].map((index) => values[index]) };
}

export const quoteText = (text) => `“${text}”`;

export const describeSlot = ({ kind, selector, values }) =>
  `${kind} of ${selector}: ${values.map(quoteText).join(", ")}`;

// Returns one line for each difference between two layouts.
export function describeChanges(base, layout) {
  const lines = base.url === layout.url ? [] : [`Set the address to ${layout.url ?? "none"}`];
  for (const slot of layout.slots) {
    const baseSlot = findSlot(base, slot.name);
    if (!baseSlot) lines.push(`Added ${slot.name}, the ${describeSlot(slot)}`);
    else lines.push(...describeSlotChanges(baseSlot, slot).map((line) => `${slot.name}: ${line}`));
  }
  const removedSlots = base.slots.filter(({ name }) => !findSlot(layout, name));
  return [...lines, ...removedSlots.map(({ name }) => `Removed ${name}`)];
}

function describeSlotChanges(base, slot) {
  if (base.kind !== slot.kind) return [`replaced by the ${describeSlot(slot)}`];
  const lines = [];
  if (base.selector !== slot.selector) {
    lines.push(`changed the element from ${base.selector} to ${slot.selector}`);
  }
  const { replacements, additions } = diffValues(base.values, slot.values);
  base.values.forEach((value, index) => {
    const replacement = replacements[index];
    if (replacement === undefined) lines.push(`removed ${quoteText(value)}`);
    else if (replacement !== value) {
      lines.push(`changed ${quoteText(value)} to ${quoteText(replacement)}`);
    }
  });
  return [...lines, ...additions.map((value) => `added ${quoteText(value)}`)];
}
