// Autocompletes the last word of the query, as an ARIA combobox. The form also works without JavaScript.
"use strict";
(() => {
  const input = document.querySelector("input[data-suggest]");
  if (!input) return;
  const listbox = Object.assign(document.createElement("ul"), { id: "mg-completions", hidden: true });
  listbox.setAttribute("role", "listbox");
  listbox.setAttribute("aria-label", "Completions");
  input.after(listbox);
  input.setAttribute("role", "combobox");
  input.setAttribute("aria-autocomplete", "list");
  input.setAttribute("aria-controls", listbox.id);
  let typedText = "";
  let activeIndex = -1;
  let abortController;

  function renderCompletions(completions) {
    listbox.replaceChildren(...completions.map((text, index) => {
      const option = Object.assign(document.createElement("li"), { id: `mg-completion-${index}`, textContent: text });
      option.setAttribute("role", "option");
      return option;
    }));
    listbox.hidden = !completions.length;
    input.setAttribute("aria-expanded", String(!listbox.hidden));
    input.removeAttribute("aria-activedescendant");
    activeIndex = -1;
  }

  function closeCompletions() {
    abortController?.abort();
    renderCompletions([]);
  }

  function moveSelection(step) {
    const options = [...listbox.children];
    // The selection cycles through -1, which restores the typed text, and each option.
    const stateCount = options.length + 1;
    activeIndex = (activeIndex + 1 + step + stateCount) % stateCount - 1;
    options.forEach((option, index) => option.setAttribute("aria-selected", String(index === activeIndex)));
    input.setAttribute("aria-activedescendant", options[activeIndex]?.id ?? "");
    input.value = options[activeIndex]?.textContent ?? typedText;
  }

  input.addEventListener("input", async () => {
    typedText = input.value;
    // The previous completions are stale: selecting one would overwrite the new input.
    closeCompletions();
    abortController = new AbortController();
    try {
      const response = await fetch(`${input.dataset.suggest}?q=${encodeURIComponent(typedText)}`, { signal: abortController.signal });
      renderCompletions(response.ok ? (await response.json())[1] : []);
    } catch {
      // The request was aborted by the next keystroke, or the network failed. Neither should interrupt typing.
    }
  });
  input.addEventListener("keydown", (event) => {
    if (listbox.hidden || event.isComposing || !["ArrowDown", "ArrowUp", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") closeCompletions();
    else moveSelection(event.key === "ArrowDown" ? 1 : -1);
  });
  input.addEventListener("blur", closeCompletions);
  listbox.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (event.target === listbox) return;
    input.value = event.target.textContent;
    input.form.requestSubmit();
  });
  // A page restored from the back/forward cache would show the edited settings with the original results.
  addEventListener("pageshow", (event) => {
    if (event.persisted) input.form.reset();
  });
  renderCompletions([]);
})();

// If the search log is enabled, report that a hit was opened. The report identifies neither the hit nor the visitor.
for (const type of ["click", "auxclick"]) {
  document.querySelector("[data-click]")?.addEventListener(type, (event) => {
    if (event.target.closest(".hit :is(h2, h3, .sections) a")) navigator.sendBeacon(event.currentTarget.dataset.click);
  });
}
