// The matrix keeps its whole state in the address. Any change is a new address, and fetches only the part it alters.
"use strict";

(() => {
  const CELL_PARAMETERS = ["row", "col"];
  const FOLDING_PARAMETERS = ["open", "unfold"];
  const TIME_PARAMETERS = ["at", "at_exact", "at_zone"];
  const CELL_LINK = ".matrix td a";
  const TAB_STOP = '.matrix td a[tabindex="0"]';
  const TYPING_PAUSE_MILLISECONDS = 180;
  const MOVES = {
    ArrowLeft: { rows: 0, columns: -1 },
    ArrowRight: { rows: 0, columns: 1 },
    ArrowUp: { rows: -1, columns: 0 },
    ArrowDown: { rows: 1, columns: 0 },
  };

  const byId = (id) => document.getElementById(id);
  const query = () => new URLSearchParams(location.search);
  const queryOf = (link) => new URLSearchParams(link.search);
  const cellOf = (params) => CELL_PARAMETERS.map((name) => params.get(name)).join(" ");
  const gridOf = (params) => [...params].filter(([name]) => !CELL_PARAMETERS.includes(name)).join(" ");

  let shownQuery = query();
  let placeToKeep = null;
  let typingTimer;

  function openCell() {
    if (!query().has("row")) return null;
    const address = cellOf(query());
    return [...document.querySelectorAll(CELL_LINK)].find((cell) => cellOf(queryOf(cell)) === address);
  }

  function markOpenCell() {
    document.querySelector(`${CELL_LINK}[aria-current]`)?.removeAttribute("aria-current");
    const cell = openCell();
    cell?.setAttribute("aria-current", "true");
    // One cell is the tab stop, and the arrow keys reach the rest.
    if (!document.querySelector(TAB_STOP)) {
      const tabStop = cell ?? document.querySelector(CELL_LINK);
      tabStop?.setAttribute("tabindex", "0");
    }
  }

  function revealOpenCell() {
    openCell()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  // Each request has its own placeholder as its source, and page.js drops the answer if that has left the page.
  function load(id, params) {
    const placeholder = Object.assign(document.createElement("p"), { className: "loading", textContent: "Loading…" });
    byId(id).querySelector(".loading, .problem")?.remove();
    byId(id).append(placeholder);
    htmx.ajax("GET", `${location.pathname}?${params}`, { source: placeholder, target: byId(id) }).catch(() => {});
  }

  function loadGrid({ keepPlace }) {
    const scroller = document.querySelector(".scroller");
    placeToKeep = keepPlace && scroller ? { left: scroller.scrollLeft, top: scroller.scrollTop } : null;
    load("grid", query());
  }

  // The panel explains the grid on the screen, so it asks for that grid's snapshot.
  function showPanel() {
    const params = query();
    const snapshot = document.querySelector(".matrix")?.dataset.snapshot;
    byId("panel").replaceChildren();
    if (!params.has("row") || !snapshot) return;
    params.set("snapshot", snapshot);
    load("panel", params);
  }

  // "Back to now" and "Another time" were drawn for the address that the page was loaded with.
  function updateTimeStrip() {
    const kept = [...query()].filter(([name]) => !TIME_PARAMETERS.includes(name));
    const backToNow = document.querySelector(".strip.past > p a");
    if (backToNow) backToNow.search = new URLSearchParams(kept);
    const form = document.querySelector(".strip form");
    for (const field of form.querySelectorAll("[type=hidden]")) {
      if (!TIME_PARAMETERS.includes(field.name)) field.remove();
    }
    for (const [name, value] of kept) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
  }

  function show({ keepPlace }) {
    const isNewGrid = gridOf(shownQuery) !== gridOf(query());
    const isNewCell = cellOf(shownQuery) !== cellOf(query());
    shownQuery = query();
    updateTimeStrip();
    markOpenCell();
    if (isNewGrid) loadGrid({ keepPlace });
    if (isNewCell) showPanel();
    // The panel takes room from the matrix, and may have come to cover the very cell that it explains.
    if (!isNewGrid) revealOpenCell();
  }

  function go(params, { keepPlace = true, replace = false } = {}) {
    const address = new URL(location.pathname, location.href);
    address.search = params;
    if (replace) history.replaceState(null, "", address);
    else history.pushState(null, "", address);
    show({ keepPlace });
  }

  function withCell(params, source) {
    for (const name of CELL_PARAMETERS) {
      if (source.has(name)) params.set(name, source.get(name));
      else params.delete(name);
    }
    return params;
  }

  function closePanel() {
    openCell()?.focus();
    go(withCell(query(), new URLSearchParams()));
  }

  function applyFilters({ replace = false } = {}) {
    const filledFields = [...new FormData(byId("filters"))].filter(([, value]) => value);
    const params = new URLSearchParams(filledFields);
    for (const name of FOLDING_PARAMETERS) {
      for (const value of query().getAll(name)) params.append(name, value);
    }
    if (gridOf(params) !== gridOf(query())) go(withCell(params, query()), { keepPlace: false, replace });
  }

  function fillFiltersFromAddress() {
    for (const field of byId("filters").querySelectorAll("[name]:not([type=hidden])")) {
      const value = query().get(field.name) ?? "";
      if (["radio", "checkbox"].includes(field.type)) field.checked = field.value === value;
      else field.value = value;
    }
  }

  function focusNeighbour(cell, move) {
    const rows = [...document.querySelectorAll(".matrix tbody tr:has(td)")];
    const row = rows[rows.indexOf(cell.parentElement) + move.rows];
    const neighbour = row?.cells[cell.cellIndex + move.columns];
    if (neighbour?.matches("td")) neighbour.querySelector("a")?.focus();
  }

  document.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    const cell = event.target.closest(`${CELL_LINK}, a[data-cell]`);
    const gridLink = event.target.closest("a[data-grid]");
    if (cell || gridLink) event.preventDefault();
    if (cell) go(withCell(query(), queryOf(cell)));
    if (gridLink) go(withCell(queryOf(gridLink), query()), { keepPlace: gridLink.matches(".toggle") });
    if (event.target.closest(".side .close")) closePanel();
  });

  document.addEventListener("input", ({ target }) => {
    if (target.form?.id !== "filters") return;
    clearTimeout(typingTimer);
    if (target.type !== "search") return applyFilters();
    // A half-typed selector is not one yet, so that field waits for Enter.
    if (target.name === "label" && target.value) return;
    typingTimer = setTimeout(() => applyFilters({ replace: query().has(target.name) }), TYPING_PAUSE_MILLISECONDS);
  });

  document.addEventListener("change", ({ target }) => {
    if (target.name === "label") applyFilters();
  });

  document.addEventListener("focusin", ({ target }) => {
    if (!target.matches(CELL_LINK)) return;
    document.querySelector(TAB_STOP)?.setAttribute("tabindex", "-1");
    target.tabIndex = 0;
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && query().has("row") && !event.target.matches("input")) return closePanel();
    const move = MOVES[event.key];
    if (!move || event.altKey || event.metaKey || !event.target.matches(`body, ${CELL_LINK}`)) return;
    event.preventDefault();
    const cell = event.target.closest("td");
    if (cell) focusNeighbour(cell, move);
    else document.querySelector(TAB_STOP)?.focus();
  });

  addEventListener("popstate", () => {
    fillFiltersFromAddress();
    show({ keepPlace: true });
  });

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target.id === "content" || target.id === "grid") markOpenCell();
    if (target.id !== "grid") return;
    if (placeToKeep) document.querySelector(".scroller")?.scrollTo(placeToKeep);
    showPanel();
  });

  markOpenCell();
  revealOpenCell();
})();
