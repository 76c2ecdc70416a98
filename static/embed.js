// A search dialog for any site: <script src="https://search.example.edu/embed.js" defer></script>
"use strict";
(() => {
  const script = document.currentScript;
  if (!script || document.querySelector("microgoogle-search")) return;
  const serverUrl = new URL(".", script.src);
  const credentials = script.crossOrigin === "use-credentials" ? "include" : "same-origin";
  const triggerSelector = script.dataset.trigger
    || "[data-microgoogle], input[type=search], input[name=q], [role=search] input:is([type=text], :not([type]))";
  const MAX_HITS = 8;
  const MAX_SECTIONS_PER_HIT = 2;
  const TOPICS_DEBOUNCE_MS = 250; // topics cost more than hits
  const LOADING_DELAY_MS = 120; // a faster response replaces the previous hits without flicker
  const REQUEST_TIMEOUT_MS = 8000;

  // Sizes are in px, because the host page controls the size of a rem.
  const styles = `
    :host { all: initial !important; }
    * { box-sizing: border-box; }
    [hidden] { display: none !important; }
    dialog {
      --accent: var(--microgoogle-accent, #1d54b0);
      --link: light-dark(var(--accent), color-mix(in srgb, var(--accent) 42%, white));
      --muted: light-dark(#566173, #a3adbd);
      --line: light-dark(#dde2ea, #2c3442);
      color-scheme: light dark;
      width: min(680px, 100vw - 32px); max-width: none; max-height: 80vh; margin: 9vh auto auto; padding: 0;
      border: 1px solid var(--line); border-radius: 14px; box-shadow: 0 16px 48px #0005;
      background: light-dark(#fff, #12161d); color: light-dark(#1c2430, #e4e8ef);
      font: 15px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif;
    }
    dialog[open] { display: flex; flex-direction: column; }
    dialog.light { color-scheme: light; }
    dialog.dark { color-scheme: dark; }
    dialog::backdrop { background: #0b101999; }
    input, button { font: inherit; color: inherit; background: none; }
    button { flex: none; padding: 4px 12px; border: 1px solid var(--line); border-radius: 16px; font-size: 13px; cursor: pointer; }
    button[aria-pressed=true] { border-color: var(--link); background: var(--link); color: light-dark(#fff, #0e1725); }
    :focus-visible { outline: 2px solid var(--link); outline-offset: -2px; }
    .box { display: flex; align-items: center; gap: 8px; padding: 8px 14px 8px 8px; border-bottom: 1px solid var(--line); }
    input { flex: 1; min-width: 0; padding: 8px 10px; border: 0; border-radius: 8px; font-size: 18px; }
    ::placeholder { color: var(--muted); opacity: 1; }
    .topics { flex: none; display: flex; gap: 6px; overflow-x: auto; min-height: 46px; padding: 10px 16px 6px; scrollbar-width: thin; }
    .hits { overflow-y: auto; padding: 4px 8px; overscroll-behavior: contain; }
    .hits[aria-busy=true] { opacity: .5; pointer-events: none; }
    .hits a { display: block; padding: 7px 10px; border-radius: 8px; color: inherit; text-decoration: none; overflow-wrap: anywhere; }
    .hits a:hover, [aria-selected=true] { background: light-dark(#edf1f8, #1f2835); }
    [aria-selected=true] { outline: 2px solid var(--link); outline-offset: -2px; }
    .hits .section { margin-left: 16px; padding-block: 3px; color: var(--link); font-size: 14px; }
    .title { color: var(--link); font-weight: 600; }
    .title span { font-weight: 400; }
    .snippet { display: -webkit-box; overflow: hidden; -webkit-box-orient: vertical; -webkit-line-clamp: 2; color: var(--muted); font-size: 13.5px; }
    mark { background: light-dark(#fdf0bd, #4d431a); color: light-dark(#1c2430, #e4e8ef); border-radius: 2px; }
    .foot { display: flex; justify-content: space-between; gap: 16px; margin-top: auto; padding: 10px 18px; color: var(--muted); font-size: 13px; }
    .foot a { flex: none; color: var(--link); }
    @media (max-width: 600px) {
      dialog { width: 100vw; height: 100dvh; max-height: none; margin: 0; border: 0; border-radius: 0; }
      button { padding-block: 7px; }
      .hits .section { padding-block: 7px; }
    }`;

  class ApiError extends Error {}

  // String children become text nodes, so they are never parsed as HTML.
  function createElement(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  const input = createElement("input", {
    role: "combobox", "aria-label": "Search", "aria-controls": "hits", "aria-autocomplete": "list", "aria-expanded": false,
    placeholder: "Search", autocomplete: "off", autocapitalize: "off", spellcheck: false, enterkeyhint: "go", maxlength: 500,
  });
  const closeButton = createElement("button", { type: "button" }, "Close");
  const topicList = createElement("div", { class: "topics", role: "group", "aria-label": "Topics", hidden: "" });
  const hitList = createElement("div", {
    class: "hits", id: "hits", role: "listbox", "aria-label": "Results", tabindex: -1, hidden: "",
  });
  const statusLine = createElement("span", { role: "status" });
  const allResultsLink = createElement("a", { hidden: "" }, "All results");
  const dialog = createElement(
    "dialog", { "aria-label": "Search", lang: "en", class: script.dataset.theme || "" },
    createElement("div", { class: "box" }, input, closeButton),
    topicList,
    hitList,
    createElement("div", { class: "foot" }, statusLine, allResultsLink),
  );
  const shadowHost = document.createElement("microgoogle-search");
  const shadowRoot = shadowHost.attachShadow({ mode: "open" });
  const styleSheet = new CSSStyleSheet(); // unlike a <style> element, it is exempt from Content-Security-Policy
  styleSheet.replaceSync(styles);
  shadowRoot.adoptedStyleSheets = [styleSheet];
  shadowRoot.append(dialog);

  let abortController = new AbortController(); // for all requests for the current query
  let activeIndex = -1;
  let isLoading = false;
  let shouldOpenFirstHit = false; // Enter was pressed before the response arrived

  function buildUrl(path, params = {}) {
    const siteFilter = script.dataset.site ? { site: script.dataset.site } : {};
    return new URL(`${path}?${new URLSearchParams({ q: input.value, ...siteFilter, ...params })}`, serverUrl);
  }

  async function fetchResults(params, signal) {
    const signalWithTimeout = AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]);
    const url = buildUrl("api/search", { prefix: true, ...params });
    const response = await fetch(url, { signal: signalWithTimeout, credentials });
    const body = await response.json();
    signal.throwIfAborted();
    if (!response.ok) throw new ApiError(body.error);
    return body;
  }

  // Aborts the pending requests, and returns the signal for the next ones.
  function resetRequests() {
    abortController.abort();
    abortController = new AbortController();
    isLoading = false;
    shouldOpenFirstHit = false;
    return abortController.signal;
  }

  function formatResultCount(count) {
    if (!count) return "No results";
    return `${count.toLocaleString("en")} result${count > 1 ? "s" : ""}`;
  }

  // Renders the hits of the query, or of its topic `params.topic`. Returns the results, or undefined on failure.
  async function runSearch(params, signal) {
    isLoading = true;
    selectOption(-1);
    hitList.setAttribute("aria-busy", true);
    const loadingTimer = setTimeout(() => {
      if (!signal.aborted) renderHits([], "Searching…");
    }, LOADING_DELAY_MS);
    try {
      const results = await fetchResults({ per_page: MAX_HITS, ...params }, signal);
      const hitCount = params.topic ? results.hits.length : results.total;
      const subject = params.topic ? `in ${params.label}` : `for “${results.corrected ?? input.value.trim()}”`;
      const hits = results.hits.filter((hit) => hit.snippet !== null).slice(0, MAX_HITS);
      renderHits(hits, `${formatResultCount(hitCount)} ${subject}`, results.corrected);
      allResultsLink.href = buildUrl("search", { prefix: true, ...params, cluster: "" });
      allResultsLink.hidden = !hitCount;
      if (shouldOpenFirstHit) hitList.firstChild?.click();
      return results;
    } catch (error) {
      const message = error instanceof ApiError ? `Search failed: ${error.message}` : "The search server cannot be reached.";
      if (!signal.aborted) renderHits([], message);
    } finally {
      clearTimeout(loadingTimer);
      if (!signal.aborted) isLoading = false;
    }
  }

  async function updateResults() {
    const signal = resetRequests();
    topicList.replaceChildren();
    if (!input.value.trim()) {
      topicList.hidden = true;
      renderHits([], "");
      return;
    }
    const results = await runSearch({ cluster: "none" }, signal);
    if (signal.aborted) return;
    topicList.hidden = !(results?.total > MAX_HITS); // shown while still empty, to avoid a layout shift
    await new Promise((resolve) => setTimeout(resolve, TOPICS_DEBOUNCE_MS));
    if (topicList.hidden || signal.aborted) return;
    const clusteredResults = await fetchResults({ display: 1 }, signal).catch(() => null);
    if (signal.aborted) return;
    const clusters = clusteredResults?.clusters ?? [];
    const buttons = clusters.flatMap((cluster, index) => (cluster.other ? [] : [createTopicButton(cluster, index + 1)]));
    if (buttons.length > 1) topicList.replaceChildren(...buttons);
  }

  function createTopicButton({ label, size }, topicNumber) {
    const button = createElement("button", { type: "button", "aria-pressed": false }, `${label} (${size})`);
    button.addEventListener("click", () => {
      const isPressed = button.getAttribute("aria-pressed") === "false";
      for (const sibling of topicList.children) sibling.setAttribute("aria-pressed", isPressed && sibling === button);
      runSearch(isPressed ? { topic: topicNumber, label } : { cluster: "none" }, resetRequests());
      // On a touch screen, focus would open the virtual keyboard over the hits.
      if (matchMedia("(hover: hover)").matches) input.focus();
    });
    return button;
  }

  function highlightMatches(text, query) {
    const words = query.match(/[\p{L}\p{N}_]{2,}/gu);
    if (!words) return [text];
    const fragments = text.split(new RegExp(`(?<![\\p{L}\\p{N}])((?:${words.join("|")})\\p{L}*)`, "iu"));
    return fragments.map((fragment, index) => (index % 2 ? createElement("mark", {}, fragment) : fragment));
  }

  function createOption(link, className, ...children) {
    const attributes = { role: "option", href: new URL(link, serverUrl), class: className, tabindex: -1 };
    return createElement("a", attributes, ...children);
  }

  function createHitOptions(hit, query) {
    const sectionHeading = createElement("span", {}, hit.section ? ` › ${hit.section}` : "");
    const title = createElement("div", { class: "title" }, hit.short_title || hit.url, sectionHeading);
    const snippet = createElement("div", { class: "snippet" }, ...highlightMatches(hit.snippet, query));
    const sectionOptions = hit.sections
      .slice(0, MAX_SECTIONS_PER_HIT)
      .map((section) => createOption(section.link, "section", `› ${section.heading}`));
    return [createOption(hit.link, "", title, snippet), ...sectionOptions];
  }

  function renderHits(hits, statusMessage, correctedQuery) {
    const options = hits.flatMap((hit) => createHitOptions(hit, correctedQuery ?? input.value));
    options.forEach((option, index) => option.setAttribute("id", `hit-${index}`));
    hitList.replaceChildren(...options);
    hitList.hidden = !options.length;
    allResultsLink.hidden = !options.length;
    hitList.removeAttribute("aria-busy");
    hitList.scrollTop = 0;
    input.setAttribute("aria-expanded", !hitList.hidden);
    statusLine.textContent = statusMessage;
    selectOption(-1);
  }

  // An `index` of -1 clears the selection.
  function selectOption(index) {
    activeIndex = index;
    const options = [...hitList.children];
    options.forEach((option, optionIndex) => option.setAttribute("aria-selected", optionIndex === index));
    input.setAttribute("aria-activedescendant", options[index]?.id ?? "");
    options[index]?.scrollIntoView({ block: "nearest" });
  }

  function openDialog(initialQuery) {
    if (!shadowHost.isConnected) document.body.append(shadowHost);
    if (!dialog.open) dialog.showModal();
    input.focus();
    if (initialQuery) input.value = initialQuery;
    else input.select();
    updateResults();
  }

  input.addEventListener("input", updateResults);
  input.addEventListener("keydown", (event) => {
    if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    const optionCount = hitList.children.length;
    if (isLoading) {
      shouldOpenFirstHit = event.key === "Enter";
    } else if (event.key === "Enter") {
      hitList.children[Math.max(activeIndex, 0)]?.click();
    } else if (optionCount) {
      const nextIndex = event.key === "ArrowDown" ? activeIndex + 1 : Math.max(activeIndex, 0) - 1;
      selectOption((nextIndex + optionCount) % optionCount);
    }
  });
  hitList.addEventListener("click", (event) => {
    if (!event.target.closest("a")) return;
    fetch(buildUrl("api/click"), { method: "POST", keepalive: true, credentials }).catch(() => {});
    if (!(event.ctrlKey || event.metaKey)) dialog.close(); // the link can be to an anchor on the current page
  });
  closeButton.addEventListener("click", () => dialog.close());
  dialog.addEventListener("mousedown", (event) => {
    if (event.target === dialog) dialog.close(); // the backdrop
  });
  dialog.addEventListener("close", () => {
    if (!dialog.open) resetRequests();
  });
  // Typing in the dialog must not trigger the host page's keyboard shortcuts.
  for (const type of ["keydown", "keypress", "keyup"]) dialog.addEventListener(type, (event) => event.stopPropagation());

  addEventListener("keydown", (event) => {
    const [target] = event.composedPath();
    const hasModifier = event.ctrlKey || event.metaKey;
    const isTyping = target.isContentEditable || target.matches?.("input, textarea, select");
    const isShortcut = hasModifier ? event.key === "k" : event.key === "/" && !isTyping;
    if (event.altKey || !isShortcut) return;
    event.preventDefault();
    event.stopPropagation();
    openDialog();
  }, { capture: true });
  // Opening on focus would trap a keyboard user who tabs through the page.
  for (const type of ["click", "input", "compositionend", "submit"]) {
    document.addEventListener(type, (event) => {
      const trigger = type === "submit" ? event.target.querySelector(triggerSelector) : event.target.closest?.(triggerSelector);
      if (!trigger || event.isComposing) return;
      event.preventDefault();
      event.stopPropagation();
      openDialog(trigger.matches("input") ? trigger.value : "");
      if (trigger.matches("input")) trigger.value = "";
    }, { capture: true });
  }
})();
