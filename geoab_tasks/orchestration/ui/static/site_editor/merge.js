// The three-way merge of two layouts that were edited from the same `base`.

import { diffValues, findSlot, isEqual, quoteText } from "./diff.js";

// `resolveCollision(label, mine, theirs)` returns one side of a part that both have changed.
// A side is a text, a slot, or undefined if the part was removed.
export function mergeLayouts(base, mine, theirs, resolveCollision) {
  function mergePart(label, basePart, myPart, theirPart) {
    if (isEqual(myPart, basePart)) return theirPart;
    if (isEqual(theirPart, basePart) || isEqual(theirPart, myPart)) return myPart;
    return resolveCollision(label, myPart, theirPart);
  }

  function mergeValues(name, baseValues, myValues, theirValues) {
    const myDiff = diffValues(baseValues, myValues);
    const theirDiff = diffValues(baseValues, theirValues);
    const values = baseValues.map((value, index) => {
      const sides = [myDiff.replacements[index], theirDiff.replacements[index]];
      return mergePart(`${name}: the value ${quoteText(value)}`, value, ...sides);
    });
    const mergedValues = [...values, ...theirDiff.additions, ...myDiff.additions];
    return [...new Set(mergedValues)].filter((value) => value !== undefined);
  }

  function mergeSlot(name) {
    const sides = [base, mine, theirs].map((layout) => findSlot(layout, name));
    const [baseSlot, mySlot, theirSlot] = sides;
    const kind = mySlot?.kind;
    const isEditedInBoth = !isEqual(mySlot, baseSlot) && !isEqual(theirSlot, baseSlot);
    if (!isEditedInBoth || !mySlot || theirSlot?.kind !== kind) {
      return mergePart(`The slot ${name}`, ...sides);
    }
    const selectors = sides.map((slot) => slot?.selector);
    const baseValues = baseSlot?.kind === kind ? baseSlot.values : [];
    return {
      name,
      kind,
      selector: mergePart(`${name}: the element`, ...selectors),
      values: mergeValues(name, baseValues, mySlot.values, theirSlot.values),
    };
  }

  // An unsaved slot may have a blank or duplicate name, which does not identify it.
  const allSlots = [...theirs.slots, ...mine.slots];
  const isIdentified = (slot) =>
    slot.name && [mine, theirs].some((layout) => findSlot(layout, slot.name) === slot);
  const names = new Set(allSlots.filter(isIdentified).map(({ name }) => name));
  const otherSlots = allSlots.filter((slot) => !isIdentified(slot));
  return {
    url: mergePart("The address of the page", base.url, mine.url, theirs.url),
    slots: [...[...names].map(mergeSlot).filter(Boolean), ...otherSlots],
  };
}
