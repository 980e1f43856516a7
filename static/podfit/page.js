// What every page does: copying, the search box, menus, failed requests, and taking in a newer snapshot.
"use strict";

let toastTimer;
function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 2000 + text.length * 50);
}

async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    toast("Copied");
  } catch {
    // Browsers offer no clipboard to a page that is served over plain HTTP from another machine.
    source.hidden = false;
    if (source.select) source.select();
    else getSelection().selectAllChildren(source);
    toast("Selected: press Ctrl+C or ⌘C to copy");
  }
}

// Swaps the content in place, so that the scroll position and what is unfolded stay as they are.
async function refresh() {
  const content = document.getElementById("content");
  const unfolded = new Set([...content.querySelectorAll("details[open] > summary")].map((each) => each.textContent));
  const scrolled = [...content.querySelectorAll(".scroller")].map((each) => [each.scrollLeft, each.scrollTop]);
  await htmx.ajax("GET", location.href, {
    source: content,
    target: content,
    select: "#content",
    selectOOB: "#status",
    swap: "outerHTML",
    headers: { "X-Whole-Page": "true" },
  });
  document.querySelectorAll("#content details > summary").forEach((each) => {
    if (unfolded.has(each.textContent)) each.parentElement.open = true;
  });
  document.querySelectorAll(".scroller").forEach((each, n) => each.scrollTo(...(scrolled[n] ?? [0, 0])));
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button.parentElement.querySelector(button.dataset.copy));
  if (target.id === "refresh") refresh();
  document.querySelectorAll(".menu[open]").forEach((menu) => (menu.open = menu.contains(target)));
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "Escape") document.querySelectorAll(".menu[open]").forEach((menu) => (menu.open = false));
  if (!search || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !event.target.matches("input:not([type=radio], [type=checkbox]), textarea, select")) {
    event.preventDefault();
    search.focus();
    search.select();
  } else if (search.form.contains(event.target)) {
    const stops = [search, ...document.querySelectorAll("#suggestions a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") event.target.blur();
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    }
  }
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  const link = target.querySelector?.("[data-copy-at-once]");
  if (link && target.id === "link") copy(link);
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if ("quiet" in event.target.dataset && document.hidden) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  // A page can be a "not found" and still be the page: a pod that has gone.
  if (detail.requestConfig.headers["X-Whole-Page"] && detail.xhr.responseText.includes('id="content"')) {
    detail.shouldSwap = true;
    detail.isError = false;
  }
});

document.addEventListener("htmx:responseError", ({ detail }) => {
  const page = new DOMParser().parseFromString(detail.xhr.responseText, "text/html");
  toast(page.querySelector(".problem, .empty")?.textContent.replace(/\s+/g, " ").trim() || "That failed. Try again.");
});

document.addEventListener("htmx:sendError", () => toast("podfit cannot be reached, so this page may be out of date."));
