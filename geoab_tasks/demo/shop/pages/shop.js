// The shop's consent banner. Like the snippet's state, consent is shared by all tabs and persists.
window.geoab ??= [];
const consentKey = `consent:${new URL(".", location).pathname}`;
const getElement = (id) => document.getElementById(id);
const showStatus = (text) => (getElement("status").textContent = text);
const consentPrompt = getElement("status").textContent;

function readConsent() {
  try {
    return localStorage.getItem(consentKey) === "yes";
  } catch {
    return false;
  }
}

// Without consent it calls "stop", so that nothing is recorded while the banner asks.
function applyConsent(hasConsent) {
  getElement("allow").hidden = hasConsent;
  getElement("forget").hidden = !hasConsent;
  showStatus(hasConsent ? "You see the original page." : consentPrompt);
  geoab.push([hasConsent ? "start" : "stop"]);
}

function setConsent(hasConsent) {
  applyConsent(hasConsent); // First, so that the other tabs find this visitor's id.
  try {
    if (hasConsent) localStorage.setItem(consentKey, "yes");
    else localStorage.removeItem(consentKey);
  } catch {
    applyConsent(false);
    showStatus("Your browser blocks storage, so you see the original page.");
  }
}

getElement("allow").onclick = () => setConsent(true);
getElement("forget").onclick = () => setConsent(false);
getElement("buy").onclick = () => (getElement("thanks").hidden = false);
document.addEventListener("geoab:page", ({ detail: visit }) => {
  if (visit.is_holdout) showStatus("You are in the holdout: this is the original page.");
  else if (visit.token) showStatus(`You see the variant ${visit.variant_id}.`);
});
addEventListener("storage", ({ key }) => {
  if (key === consentKey || key === null) applyConsent(readConsent());
});
addEventListener("pageshow", ({ persisted }) => persisted && applyConsent(readConsent()));
applyConsent(readConsent());
