// Checks the editor's slots against the previewed page, without changing it.

const IMAGE_TIMEOUT_MS = 10_000;

// Returns a report for each slot. A selector or value that is null is not checked.
// `checkChange` is the snippet's: it returns why a change cannot be applied, or null.
// The DOM is read only before the first await.
export function inspectSlots(slots, findElements, checkChange) {
  const targets = slots.map(({ selector }) => (selector ? findElements(selector) : []));
  const reports = slots.map(async ({ kind, selector, values }, index) => {
    const getReason = (value) => selector && checkChange({ kind, selector, value });
    const checkValue = (value) => (kind === "image" ? tryLoadImage(value) : getReason(value));
    return {
      ...describeMatches(targets[index]),
      ...findOverlaps(slots, targets, index),
      reason: getReason(null),
      valueReasons: await Promise.all(values.map((value) => value && checkValue(value))),
    };
  });
  return Promise.all(reports);
}

const tryLoadImage = (src) =>
  new Promise((resolve) => {
    const handlers = { onload: () => resolve(null), onerror: () => resolve("image_not_loaded") };
    Object.assign(new Image(), handlers, { src });
    setTimeout(resolve, IMAGE_TIMEOUT_MS, "timeout");
  });

// Finds what the slot at `index` would erase, and an earlier slot that makes the same change.
function findOverlaps(slots, targets, index) {
  const { kind } = slots[index];
  const replacedElements = kind === "text" ? targets[index] : [];
  const isErased = (element) => replacedElements.some((outer) => outer.contains(element));
  return {
    erasedIndex: slots.findIndex(
      (other, otherIndex) =>
        otherIndex !== index &&
        // An order slot needs its element's children. Any other needs only the element.
        targets[otherIndex].some((element) =>
          isErased(other.kind === "order" ? element : element.parentElement),
        ),
    ),
    erasesGoal: replacedElements.some((element) => element.querySelector("[data-geoab-convert]")),
    duplicateIndex: slots
      .slice(0, index)
      .findIndex(
        (other, otherIndex) =>
          other.kind === kind &&
          targets[otherIndex].some((element) => targets[index].includes(element)),
      ),
  };
}

function describeMatches(elements) {
  const [first] = elements;
  const getText = (element) => element.textContent.trim().replace(/\s+/g, " ").slice(0, 120);
  return {
    count: elements.length,
    text: first && getText(first),
    image: first?.getAttribute("src"),
    children: [...(first?.children ?? [])].slice(0, 30).map(getText),
    childCounts: [...new Set(elements.map((element) => element.childElementCount))],
  };
}
