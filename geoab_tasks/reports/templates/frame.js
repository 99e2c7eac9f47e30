// Enhances every report and page. Each is complete without it.
(() => {
  "use strict";

  // Airflow keeps its colour mode under this key, on the same origin. "system" follows the OS.
  function applyColorScheme() {
    const theme = localStorage.getItem("theme");
    document.documentElement.style.colorScheme = ["light", "dark"].includes(theme) ? theme : "";
  }

  function normalizeText(text) {
    return text.normalize("NFD").replace(/\p{Diacritic}/gu, "").toLowerCase();
  }

  function enableSorting(table) {
    const headings = [...table.tHead.rows[0].cells];
    const body = table.tBodies[0];
    const collator = new Intl.Collator(undefined, { numeric: true });
    for (const heading of headings.filter((cell) => cell.textContent.trim())) {
      const button = Object.assign(document.createElement("button"), { type: "button" });
      button.append(...heading.childNodes);
      heading.append(button);
      button.addEventListener("click", () => {
        const sign = heading.ariaSort === "ascending" ? -1 : 1;
        for (const cell of headings) cell.ariaSort = null;
        heading.ariaSort = sign > 0 ? "ascending" : "descending";
        const entries = [...body.rows].map((row) => {
          const cell = row.cells[heading.cellIndex];
          return { row, key: cell.dataset.rank ?? cell.textContent.trim() };
        });
        // A missing value is last in both directions.
        entries.sort((a, b) => !a.key - !b.key || sign * collator.compare(a.key, b.key));
        body.replaceChildren();
        for (const { row } of entries) body.append(row);
      });
    }
  }

  function enableSearch(list) {
    const bar = list.querySelector(".search");
    const input = bar.querySelector("input");
    const texts = new Map(
      [...list.querySelector("tbody").rows].map((row) => {
        const cells = [...row.cells].filter((cell) => !cell.querySelector("input, select"));
        return [row, normalizeText(cells.map((cell) => cell.textContent).join(" "))];
      }),
    );
    bar.hidden = false;
    input.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
    input.addEventListener("input", () => {
      const terms = normalizeText(input.value).split(/\s+/);
      let matchCount = 0;
      for (const [row, text] of texts) {
        const isMatch = terms.every((term) => text.includes(term));
        row.classList.toggle("filtered", !isMatch);
        matchCount += isMatch;
      }
      bar.querySelector("output").value = input.value ? `${matchCount} of ${texts.size}` : "";
    });
  }

  function markSubmittedForms() {
    addEventListener("submit", (event) => (event.target.ariaBusy = "true"));
    addEventListener("pageshow", () => {
      for (const form of document.forms) form.ariaBusy = null;
    });
  }

  // Airflow's iframe can neither open a print dialog nor follow target="_top", so the link is
  // followed from Airflow's own document.
  function openInAirflow(url) {
    Object.assign(parent.document.createElement("a"), { href: url }).click();
  }

  function connectToAirflow() {
    addEventListener("click", (event) => {
      const link = event.target.closest("a[target=_top]");
      if (!link) return;
      event.preventDefault();
      openInAirflow(link.href);
    });
    // Airflow does not reload the iframe when its side bar entry is chosen again.
    const home = document.querySelector("a[rel=home]");
    const returnHome = (event) => {
      if (home && event.target.closest('a[href$="/plugin/geoab"]')) location.assign(home.href);
    };
    parent.document.addEventListener("click", returnHome);
    addEventListener("pagehide", () => parent.document.removeEventListener("click", returnHome));
  }

  function enablePrinting(button) {
    button.hidden = false;
    button.addEventListener("click", () => {
      if (parent === window) print();
      else openInAirflow(new URL("#print", location));
    });
    if (location.hash === "#print" && parent === window) {
      history.replaceState(null, "", location.pathname + location.search);
      addEventListener("load", () => print());
    }
  }

  addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll(".list table").forEach(enableSorting);
    document.querySelectorAll(".list:has(.search)").forEach(enableSearch);
    document.querySelectorAll("[data-print]").forEach(enablePrinting);
    markSubmittedForms();
    if (frameElement) connectToAirflow();
  });
  addEventListener("storage", applyColorScheme);
  applyColorScheme();
})();
