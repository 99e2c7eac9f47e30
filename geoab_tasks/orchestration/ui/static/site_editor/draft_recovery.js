// Recovers this tab's draft, and offers the drafts of other tabs, which may be closed.

import { mergeWithDialog } from "./conflict_dialog.js";
import { describeChanges } from "./diff.js";
import { cloneTemplate, findElement } from "./dom.js";
import { deleteDraft, listOtherDrafts } from "./drafts.js";
import { readLayout, writeLayout } from "./form.js";

// `onRecovered` is called after a draft is merged into the form.
export function offerDrafts(onRecovered) {
  async function recoverDraft({ key, base, layout }) {
    const merged = await mergeWithDialog(base, layout, readLayout(), "Now in the editor");
    if (merged) {
      writeLayout(merged);
      deleteDraft(key);
      onRecovered();
    }
    renderNotices();
  }

  function renderNotice(draft) {
    const notice = cloneTemplate("draft");
    findElement("time", notice).textContent = new Date(draft.editedAt).toLocaleString();
    const changes = describeChanges(draft.base, draft.layout);
    findElement(".changes", notice).textContent = changes.join("\n");
    findElement(".recover", notice).onclick = () => recoverDraft(draft);
    findElement(".delete", notice).onclick = () => {
      deleteDraft(draft.key);
      renderNotices();
    };
    return notice;
  }

  const renderNotices = () =>
    findElement("#drafts").replaceChildren(...listOtherDrafts().map(renderNotice));

  addEventListener("storage", renderNotices);
  const ownDraft = listOtherDrafts().find((draft) => draft.isFromThisTab);
  if (ownDraft) recoverDraft(ownDraft);
  else renderNotices();
}
