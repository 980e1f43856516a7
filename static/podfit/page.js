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

const FIELDS = "#content :is(input:not([type=hidden], [type=file]), textarea, select)";

function isTick(field) {
  return field.type === "checkbox" || field.type === "radio";
}

function isEdited(field) {
  if (isTick(field)) return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  const usual = [...field.options].find((option) => option.defaultSelected) ?? field.options[0];
  return field.value !== usual?.value;
}

// What finds a field again in a newer page, where rows with like forms may have come and gone.
function identity(field) {
  const hidden = field.form?.querySelectorAll("[type=hidden]:not([name=csrfmiddlewaretoken])") ?? [];
  const form = [field.form?.getAttribute("action"), ...[...hidden].map((input) => input.value)];
  return JSON.stringify([...form, field.name, isTick(field) && field.value]);
}

function restoreEdits(oldFields) {
  const edited = new Map(oldFields.filter(isEdited).map((field) => [identity(field), field]));
  for (const field of document.querySelectorAll(FIELDS)) {
    const old = edited.get(identity(field));
    if (old && isTick(field)) field.checked = old.checked;
    else if (old) field.value = old.value;
  }
}

// Swaps the content in place, so that the scroll position, what is unfolded and what is typed stay as they are.
async function refresh() {
  const content = document.getElementById("content");
  const summaries = content.querySelectorAll("details[open]:not(.menu) > summary");
  const unfolded = new Set([...summaries].map((summary) => summary.textContent));
  const scrollers = [...content.querySelectorAll(".scroller")];
  const positions = scrollers.map((scroller) => ({ left: scroller.scrollLeft, top: scroller.scrollTop }));
  const fields = [...document.querySelectorAll(FIELDS)];
  // A page that answers a POST, as a pasted manifest's does, is made again only by that POST.
  const question = content.querySelector("form[data-send-on-refresh]");
  await htmx.ajax(question ? "POST" : "GET", location.href, {
    values: question ? Object.fromEntries(new FormData(question)) : {},
    source: content,
    target: content,
    select: "#content",
    selectOOB: "#status",
    swap: "outerHTML",
    headers: { "X-Whole-Page": "true" },
  });
  restoreEdits(fields);
  for (const summary of document.querySelectorAll("#content details > summary")) {
    if (unfolded.has(summary.textContent)) summary.parentElement.open = true;
  }
  document.querySelectorAll(".scroller").forEach((scroller, index) => {
    scroller.scrollTo(positions[index] ?? { left: 0, top: 0 });
  });
}

function closeMenus({ except = null } = {}) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}

function chooseZone(choice) {
  const zone = choice === "local" ? Intl.DateTimeFormat().resolvedOptions().timeZone : "UTC";
  document.cookie = `podfit_zone=${zone}; path=/; max-age=${400 * 86400}; samesite=lax`;
  location.reload();
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.zone) chooseZone(target.dataset.zone);
  const button = target.closest("[data-copy]");
  if (button) copy(button.parentElement.querySelector(button.dataset.copy));
  if (target.id === "refresh") refresh();
  closeMenus({ except: target });
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "Escape") closeMenus();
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

document.addEventListener("htmx:beforeSwap", (event) => {
  const { detail } = event;
  // What asked has been closed or replaced meanwhile, so nobody waits for this answer.
  if (!detail.requestConfig.elt.isConnected) return event.preventDefault();
  // A page can be a "not found" and still be the page: a pod that has gone.
  if (detail.requestConfig.headers["X-Whole-Page"] && detail.xhr.responseText.includes('id="content"')) {
    detail.shouldSwap = true;
    detail.isError = false;
  }
});

// A part of the page that could not be fetched says so in its own place, where what it held would mislead.
function tellOfFailure({ elt: source, target, requestConfig, pathInfo }, text) {
  const isPart = requestConfig.verb === "get" && !("quiet" in source.dataset || target.id === "content");
  if (!isPart) return toast(text);
  const retry = Object.assign(document.createElement("button"), { type: "button", textContent: "Try again" });
  retry.addEventListener("click", () => {
    htmx.ajax("GET", pathInfo.finalRequestPath, { source: retry, target }).catch(() => {});
  });
  const failure = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  failure.append(text, " ", retry);
  target.replaceChildren(failure);
}

document.addEventListener("htmx:responseError", ({ detail }) => {
  const page = new DOMParser().parseFromString(detail.xhr.responseText, "text/html");
  const explanation = page.querySelector(".problem, .empty")?.textContent.replace(/\s+/g, " ").trim();
  tellOfFailure(detail, explanation || "That failed.");
});

document.addEventListener("htmx:sendError", ({ detail }) => {
  tellOfFailure(detail, "podfit cannot be reached, so this page may be out of date.");
});
