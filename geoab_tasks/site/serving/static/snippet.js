// Requests and applies a visitor's page. It sends and stores nothing before "start".
//   geoab.push(["start", {features: {segment: "3"}}])   on the adapted page, after consent
//   geoab.push(["convert", {amount: 42.5}])             on any page, or use data-geoab-convert
//   geoab.push(["stop"])                                when consent is withdrawn
(() => {
  const MAX_AMOUNT = 1e12; // also in schemas.py
  const script = document.currentScript;
  const storageKey = `geoab:${new URL(".", script.src).pathname}`;
  const timeoutMs = Number(script.dataset.timeout) || 1000;
  const isPreview = location.hash.startsWith("#geoab-preview=");
  const domReady = new Promise((resolve) =>
    document.readyState === "loading" ? addEventListener("DOMContentLoaded", resolve) : resolve(),
  );
  const undoStack = [];
  let assignController;
  let lastReport = Promise.resolve();

  // On any error, the visitor keeps the original page and the site's own scripts continue.
  const logWarning = (error) => console.warn("geoab:", error.message);

  // The state, which all tabs share:
  //   userId, token   the visitor and their visit
  //   outcomes        [slot name, its furthest outcome in PROGRESS], for that visit
  //   unsent          the token of a pending conversion
  //   amounts         {token: amount} of that conversion
  // Blocked storage reads as empty, and a corrupt field as missing.
  function readState() {
    let stored;
    try {
      stored = JSON.parse(localStorage.getItem(storageKey));
    } catch {}
    const { userId, token, outcomes, unsent, amounts } = stored ?? {};
    const toText = (value) => (typeof value === "string" ? value : undefined);
    return {
      userId: toText(userId)?.match(/^[^\p{Cc}\p{Cs}]{1,128}$/u)?.[0],
      token: toText(token),
      outcomes: Array.isArray(outcomes) && outcomes.every(Array.isArray) ? outcomes : [],
      unsent: toText(unsent),
      amounts: isValidAmount(amounts?.[unsent]) ? amounts : {},
    };
  }

  const isValidAmount = (value) => typeof value === "number" && value >= 0 && value <= MAX_AMOUNT;
  const updateState = (fields) =>
    localStorage.setItem(storageKey, JSON.stringify({ ...readState(), ...fields }));
  const post = (path, body, options) =>
    fetch(new URL(path, script.src), {
      method: "POST",
      body: JSON.stringify(body),
      credentials: "omit",
      referrerPolicy: "strict-origin",
      ...options,
    });

  function setAttribute(element, name, value) {
    const assignValue = (newValue) =>
      newValue === null ? element.removeAttribute(name) : element.setAttribute(name, newValue);
    const previous = element.getAttribute(name);
    undoStack.push(() => assignValue(previous));
    assignValue(value);
  }

  function setStyle(element, name, value) {
    const previous = [
      element.style.getPropertyValue(name),
      element.style.getPropertyPriority(name),
    ];
    undoStack.push(() => element.style.setProperty(name, ...previous));
    element.style.setProperty(name, value, "important");
  }

  // The undo keeps any children that the site has rendered since.
  function changeChildren(element, mutate) {
    const previous = [...element.childNodes];
    mutate();
    const changed = [...element.childNodes];
    undoStack.push(() => {
      const isUnchanged =
        element.childNodes.length === changed.length &&
        changed.every((node) => node.parentNode === element);
      if (isUnchanged) element.replaceChildren(...previous);
    });
  }

  const parseOrder = (value) => value.split(/[, ]+/);
  const isButtonInput = (element) => element.matches("input[type=submit], input[type=button]");
  const ELEMENTS_WITHOUT_TEXT =
    "input, select, img, picture, svg, canvas, video, audio, iframe, object, embed, br, hr, template";

  // Returns why the slot cannot change `element`, or null. The original value (null) is checked
  // like the others: excluding failed visits from only some values would bias the comparison.
  function checkElement(element, { kind, value, orders = [] }) {
    if (kind === "text") {
      // A named input submits its value, and the text of a script or style is code.
      const hasText = isButtonInput(element)
        ? !element.name
        : !element.matches(ELEMENTS_WITHOUT_TEXT) && !element.closest("script, style");
      if (!hasText) return "wrong_element";
    }
    if (kind === "image" && !(element instanceof HTMLImageElement)) return "wrong_element";
    if (kind === "order") {
      const lengths = (value ? [value] : orders).map((order) => parseOrder(order).length);
      // A shorter order rearranges the first children.
      const isTooLong = (length) => length > element.children.length;
      if (lengths.length && lengths.every(isTooLong)) return "wrong_child_count";
    }
    return null;
  }

  // A value is used only as a text node, an image URL or a position, never as markup.
  const changeHandlers = {
    text(element, value) {
      if (isButtonInput(element)) return setAttribute(element, "value", value);
      changeChildren(element, () => element.replaceChildren(value));
    },
    // Returns a promise of the outcome, which is undefined if the change is undone first.
    image(element, value) {
      const undoStart = undoStack.length;
      const sources = element.closest("picture")?.querySelectorAll("source") ?? [];
      for (const target of [element, ...sources]) setAttribute(target, "srcset", null);
      setAttribute(element, "src", value);
      setAttribute(element, "loading", null); // A lazy image would fail only for those who scroll.
      const undoSteps = undoStack.slice(undoStart).reverse();
      return new Promise((resolve) => {
        const controller = new AbortController();
        const settle = (outcome) => {
          controller.abort();
          if (outcome) for (const undo of undoSteps) undo();
          resolve(outcome);
        };
        const options = { signal: controller.signal };
        element.addEventListener("load", () => settle(null), options);
        element.addEventListener("error", () => settle("image_not_loaded"), options);
        undoStack.push(() => settle(undefined));
      });
    },
    order(element, value) {
      const children = parseOrder(value).map((position) => element.children[position - 1]);
      changeChildren(element, () => element.prepend(...children));
    },
    visibility(element, value) {
      if (value === "hidden") return setStyle(element, "display", "none");
      setAttribute(element, "hidden", null);
      if (getComputedStyle(element).display === "none") setStyle(element, "display", "revert");
    },
  };

  // Returns undefined if the selector is invalid.
  function queryElements(selector) {
    try {
      return [...document.body.querySelectorAll(selector)];
    } catch {}
  }

  const matchElements = (change) =>
    queryElements(change.selector)?.map((element) => ({
      element,
      change,
      outcome: checkElement(element, change),
    }));
  const getOutcome = (match) =>
    match ? combineOutcomes(match.map(({ outcome }) => outcome)) : "invalid_selector";

  // Undoes the current changes, then applies `changes`. A change without a value is only checked.
  // Returns the outcome of each: a failure reason, null if it applies to any element, or a promise
  // of either while its image loads.
  function applyChanges(changes) {
    while (undoStack.length) undoStack.pop()();
    // Resolve all selectors first, because a change alters what they match.
    const matches = changes.map(matchElements);
    const targets = matches.flat().filter((target) => target?.outcome === null);
    // Text goes last, because it removes the children that an order refers to.
    targets.sort((a, b) => (a.change.kind === "text") - (b.change.kind === "text"));
    for (const target of targets) {
      const { element, change } = target;
      if (change.value) target.outcome = changeHandlers[change.kind](element, change.value) ?? null;
      target.nodes = [element, ...(change.kind === "visibility" ? [] : element.childNodes)];
    }
    for (const target of targets) {
      if (target.nodes.some((node) => !node.isConnected)) target.outcome = "element_removed";
    }
    return matches.map(getOutcome);
  }

  function combineOutcomes(outcomes) {
    if (!outcomes.length) return "no_element";
    const loading = outcomes.filter((outcome) => outcome instanceof Promise);
    if (loading.length) return Promise.all(loading).then(combineOutcomes);
    return outcomes.includes(null) ? null : outcomes[0];
  }

  // Applies the visit's page. Returns the outcome of each of its slots, changed or not.
  function applyVisit({ changes, slots = [] }) {
    const isSameSlot = (a, b) => a.kind === b.kind && a.selector === b.selector;
    return applyChanges([
      ...slots.map((slot) => ({ ...slot, ...changes.find((change) => isSameSlot(change, slot)) })),
      ...changes.filter((change) => !slots.some((slot) => isSameSlot(change, slot))),
    ]).slice(0, slots.length);
  }

  // Over a visit, a slot keeps its furthest outcome: any other failure, then an image that is
  // loading (false), then these. So a page without the element cannot fail a value already seen.
  const PROGRESS = [false, "image_not_loaded", null];

  // Reports the visit's failed slots whenever they differ from the server's.
  async function reportOutcomes({ token, slots, failed_slots: serverFailures }, outcomes) {
    function mergeOutcomes(entries) {
      const state = readState();
      if (state.token !== token) return;
      const merged = new Map([...Object.entries(serverFailures), ...state.outcomes]);
      const getFailures = () => Object.fromEntries([...merged].filter(([, reason]) => reason));
      const previousFailures = getFailures(); // Their report may still be in flight.
      for (const [name, outcome] of entries) {
        const isFurther = PROGRESS.indexOf(outcome) > PROGRESS.indexOf(merged.get(name));
        if (isFurther || !merged.has(name)) merged.set(name, outcome);
      }
      updateState({ outcomes: [...merged] });
      const failures = getFailures();
      const isUnchanged = (known) => slots.every(({ name }) => known[name] === failures[name]);
      if (isUnchanged(serverFailures) && isUnchanged(previousFailures)) return;
      serverFailures = failures;
      const sendReport = () =>
        readState().token === token &&
        post("failures", { token, failed_slots: failures }, { keepalive: true });
      lastReport = lastReport.then(sendReport).catch(logWarning); // Order matters: the last wins.
    }

    if (!outcomes.length) return;
    const entries = outcomes.map((outcome, index) => [slots[index].name, outcome]);
    const isLoading = ([, outcome]) => outcome instanceof Promise;
    mergeOutcomes(entries.map((entry) => (isLoading(entry) ? [entry[0], false] : entry)));
    await Promise.all(
      entries.filter(isLoading).map(async ([name, image]) => mergeOutcomes([[name, await image]])),
    );
  }

  function getBuiltInFeatures(isReturning) {
    const query = new URLSearchParams(location.search);
    const referrer = document.referrer && new URL(document.referrer).hostname;
    const isTouch = matchMedia("(pointer: coarse)").matches;
    const isSmall = Math.min(screen.width, screen.height) < 600;
    return {
      device: isTouch ? (isSmall ? "mobile" : "tablet") : "desktop",
      language: navigator.language.split("-")[0],
      referrer: referrer === location.hostname ? "internal" : referrer || "direct",
      campaign: query.get("utm_campaign") || "none",
      hour: new Date().getHours(),
      visitor: isReturning ? "returning" : "new",
    };
  }

  const sanitizeValue = (value) =>
    typeof value === "string"
      ? [...value.replace(/[\p{Cc}\p{Cs}]/gu, "")].slice(0, 100).join("")
      : value;
  const generateUserId = () =>
    [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

  async function requestAssignment({ userId, features }, signal) {
    const storedUserId = readState().userId;
    const entries = Object.entries({ ...getBuiltInFeatures(Boolean(storedUserId)), ...features });
    const visitor = {
      user_id: String(userId || storedUserId || generateUserId()),
      features: Object.fromEntries(entries.map(([name, value]) => [name, sanitizeValue(value)])),
    };
    if (visitor.user_id !== storedUserId) updateState({ userId: visitor.user_id, token: null });
    const response = await post("assign", visitor, { signal });
    const visit = await response.json();
    if (!response.ok) throw new Error(visit.detail);
    // Another tab may have called "stop", or changed the user.
    const state = readState();
    if (signal.aborted || state.userId !== visitor.user_id) return null;
    if (state.token !== visit.token) updateState({ token: visit.token, outcomes: [] });
    return visit;
  }

  // Returns undefined for an unusable amount, so that the conversion still counts.
  function parseAmount(value) {
    const isDecimal = typeof value === "string" && /^\s*\d+(\.\d+)?\s*$/.test(value);
    const amount = isDecimal ? Number(value) : value;
    if (isValidAmount(amount)) return amount;
    if (value === undefined || value === null) return;
    const expected = `a number from 0 to ${MAX_AMOUNT}, such as 12.5`;
    logWarning({ message: `amount must be ${expected}, got "${value}". It is ignored.` });
  }

  // A conversion stays in storage, and is retried, until the server gives a final response.
  async function sendConversion({ unsent: token, amounts }) {
    if (!token) return;
    const amount = amounts[token];
    const { status } = await post("convert", { token, amount }, { keepalive: true });
    const state = readState();
    if (status !== 429 && status < 500 && state.unsent === token && state.amounts[token] === amount)
      updateState({ unsent: null, amounts: {} });
  }

  function restoreOriginalPage() {
    assignController?.abort();
    applyChanges([]);
  }

  const commands = {
    async start(options = {}, elapsedMs = 0) {
      if (elapsedMs >= timeoutMs) return;
      assignController?.abort();
      const controller = (assignController = new AbortController());
      const timer = setTimeout(() => controller.abort(), timeoutMs - elapsedMs);
      const visit = await requestAssignment(options, controller.signal).finally(() =>
        clearTimeout(timer),
      );
      await domReady;
      if (!visit || controller.signal.aborted) return;
      const outcomes = applyVisit(visit);
      document.dispatchEvent(new CustomEvent("geoab:page", { detail: visit }));
      await reportOutcomes(visit, outcomes);
    },
    async convert(options) {
      const state = readState();
      const { token } = state;
      if (!token) return sendConversion(state);
      const amount = parseAmount(options?.amount);
      const conversion = { unsent: token, amounts: { [token]: state.amounts[token] ?? amount } };
      try {
        updateState(conversion);
      } catch (error) {
        logWarning(error); // Storage is full, so there can be no retry.
      }
      await sendConversion(conversion);
    },
    async stop() {
      restoreOriginalPage();
      localStorage.removeItem(storageKey);
    },
    async userId(callback) {
      callback(readState().userId);
    },
  };

  const executeCommand = async ([name, argument], elapsedMs) => commands[name](argument, elapsedMs);
  const runCommand = (command, elapsedMs) =>
    void (isPreview || executeCommand(command, elapsedMs).catch(logWarning));

  const queuedCommands = window.geoab ?? [];
  window.geoab = { push: (command) => runCommand(command, 0) };
  if (isPreview) {
    const show = (changes) => Promise.all(applyChanges(changes));
    const find = (selector) => queryElements(selector) ?? [];
    const check = (change) => getOutcome(matchElements(change));
    Promise.all([import(new URL("preview.js", script.src)), domReady])
      .then(([module]) => module.preview({ post, show, find, check }))
      .catch(logWarning);
    return;
  }
  // The time spent loading this script counts towards the timeout.
  const loadTimeMs = performance.getEntriesByName(script.src)[0]?.duration ?? 0;
  queuedCommands.forEach((command) => runCommand(command, loadTimeMs));
  // After the queue, in which "stop" cancels the retry and "convert" replaces it.
  if (!queuedCommands.some(([name]) => name === "convert")) {
    sendConversion(readState()).catch(logWarning);
  }
  for (const [type, selector] of [
    ["click", "[data-geoab-convert]:not(form)"],
    ["submit", "form[data-geoab-convert]"],
  ]) {
    const handleEvent = ({ target }) => {
      const element = target.closest?.(selector);
      if (element) runCommand(["convert", { amount: element.getAttribute("data-geoab-amount") }]);
    };
    addEventListener(type, handleEvent, true);
  }
  // Follows "stop" in another tab. A page in the back/forward cache misses the storage event.
  addEventListener("storage", ({ key, newValue, storageArea }) => {
    const isDeleted = (key === storageKey || key === null) && newValue === null;
    if (isDeleted && storageArea === localStorage) restoreOriginalPage();
  });
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted && !readState().userId) restoreOriginalPage();
  });
})();
