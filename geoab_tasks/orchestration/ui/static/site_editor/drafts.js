// Keeps unsaved edits in localStorage, so that they survive a reload, a login or a closed tab.
// A draft is {base, layout, editedAt}. Each page load writes under a key of its own.

import { initialState } from "./dom.js";

const PREFIX = `geoab:site-draft:${JSON.stringify([initialState.market, initialState.user])}:`;
const ownKey = PREFIX + crypto.getRandomValues(new Uint32Array(2)).join("-");
const previousKey = sessionStorage.getItem(PREFIX); // of this tab's last draft

export function storeDraft(base, layout) {
  try {
    localStorage.setItem(ownKey, JSON.stringify({ base, layout, editedAt: Date.now() }));
    sessionStorage.setItem(PREFIX, ownKey);
  } catch (error) {
    console.warn("The draft was not stored:", error); // A full storage must not prevent a save.
  }
}

export const deleteDraft = (key = ownKey) => localStorage.removeItem(key);

// Returns the drafts of other page loads, each with its `key`, and `isFromThisTab`.
export const listOtherDrafts = () =>
  Object.entries(localStorage)
    .filter(([key]) => key.startsWith(PREFIX) && key !== ownKey)
    .map(([key, json]) => ({ ...JSON.parse(json), key, isFromThisTab: key === previousKey }));
