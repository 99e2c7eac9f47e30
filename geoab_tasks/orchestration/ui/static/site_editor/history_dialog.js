// The version history: who saved each version, when, and what it changed.

import { sendRequest } from "./api.js";
import { describeChanges } from "./diff.js";
import { cloneTemplate, createElement, findElement } from "./dom.js";

const dialog = findElement("#history");
const list = findElement("ol", dialog);
const olderButton = findElement(".older", dialog);

// `restoreVersion` receives a version and the latest one. It is null while edits are unsaved.
export async function openHistory(restoreVersion) {
  let latest;

  async function appendPage(query) {
    olderButton.hidden = true;
    const { versions } = await sendRequest("GET", `versions${query}`);
    latest ??= versions[0];
    if (!query) list.replaceChildren();
    list.append(...versions.map(renderVersion));
    const oldestVersion = versions.at(-1)?.version;
    olderButton.hidden = !(oldestVersion > 1);
    olderButton.onclick = () =>
      appendPage(`?before=${oldestVersion}`).catch(() => (olderButton.hidden = false));
  }

  function renderVersion(saved) {
    const item = cloneTemplate("version");
    findElement("b", item).textContent = `Version ${saved.version}`;
    findElement(".note", item).textContent = `${saved.saved_by}, ${saved.saved_at}`;
    const changes = describeChanges(saved.previous_layout, saved.layout);
    const lines = changes.length ? changes : ["No change"];
    findElement("ul", item).append(...lines.map((line) => createElement("li", line)));
    const button = findElement("button", item);
    button.disabled = !restoreVersion;
    button.onclick = () => {
      dialog.close();
      restoreVersion(saved, latest);
    };
    (saved === latest ? button : findElement(".badge", item)).remove();
    return item;
  }

  await appendPage("");
  findElement(".empty", dialog).hidden = Boolean(latest);
  findElement(".unsaved", dialog).hidden = Boolean(restoreVersion);
  dialog.showModal();
}

findElement(".close", dialog).onclick = () => dialog.close();
