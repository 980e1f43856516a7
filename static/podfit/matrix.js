// The matrix keeps its whole state in the address. Any change is a new address, and fetches only the part it alters.
"use strict";

(() => {
  const CELL = ["row", "col"];
  const byId = (id) => document.getElementById(id);
  const query = () => new URLSearchParams(location.search);
  const cellOf = (params) => CELL.map((name) => params.get(name)).join(" ");
  const gridOf = (params) => [...params].filter(([name]) => !CELL.includes(name)).join(" ");
  let shown = query();

  function markCell() {
    const cells = [...document.querySelectorAll(".matrix td a")];
    cells.forEach((cell) => cell.removeAttribute("aria-current"));
    const wanted = cellOf(query());
    const open = query().has("row") ? cells.find((cell) => cellOf(new URLSearchParams(cell.search)) === wanted) : null;
    open?.setAttribute("aria-current", "true");
    // One cell is the tab stop, and the arrow keys reach the rest.
    if (!document.querySelector('.matrix td a[tabindex="0"]') && cells.length) (open ?? cells[0]).tabIndex = 0;
    return open;
  }

  async function load(id) {
    await htmx.ajax("GET", location.href, { source: byId(id), target: byId(id) });
  }

  async function show(keepPlace) {
    const [was, now] = [shown, query()];
    const isNewGrid = gridOf(was) !== gridOf(now);
    shown = now;
    if (isNewGrid) {
      const { scrollLeft = 0, scrollTop = 0 } = document.querySelector(".scroller") ?? {};
      await load("grid");
      if (keepPlace) document.querySelector(".scroller")?.scrollTo(scrollLeft, scrollTop);
    }
    markCell();
    if (!now.has("row")) byId("panel").replaceChildren();
    else if (isNewGrid || cellOf(was) !== cellOf(now)) await load("panel");
    // The panel takes room from the matrix, and may have come to cover the very cell that it explains.
    if (!isNewGrid) markCell()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function go(params, { keepPlace = true, replace = false } = {}) {
    history[replace ? "replaceState" : "pushState"](null, "", `${location.pathname}?${params}`.replace(/\?$/, ""));
    return show(keepPlace);
  }

  function withCell(params, source) {
    CELL.forEach((name) => (source.has(name) ? params.set(name, source.get(name)) : params.delete(name)));
    return params;
  }

  function closePanel() {
    markCell()?.focus();
    go(withCell(query(), new URLSearchParams()));
  }

  function filter(replace) {
    const params = new URLSearchParams([...new FormData(byId("filters"))].filter(([, value]) => value));
    ["open", "unfold"].forEach((name) => query().getAll(name).forEach((value) => params.append(name, value)));
    if (gridOf(params) !== gridOf(query())) go(withCell(params, query()), { keepPlace: false, replace });
  }

  document.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    const cell = event.target.closest(".matrix td a");
    const fold = event.target.closest("a[data-grid]");
    if (cell || fold) event.preventDefault();
    if (cell) go(withCell(query(), new URLSearchParams(cell.search)));
    if (fold) go(withCell(new URLSearchParams(fold.search), query()), { keepPlace: fold.matches(".toggle") });
    if (event.target.closest(".panel .close")) closePanel();
  });

  let typing;
  document.addEventListener("input", ({ target }) => {
    if (target.form?.id !== "filters") return;
    clearTimeout(typing);
    if (target.type !== "search") filter(false);
    // A half-typed selector is not one yet, so that field waits for Enter.
    else if (target.name !== "label" || !target.value) typing = setTimeout(() => filter(query().has(target.name)), 180);
  });
  document.addEventListener("change", ({ target }) => target.name === "label" && filter(false));

  document.addEventListener("focusin", ({ target }) => {
    if (!target.matches(".matrix td a")) return;
    document.querySelector('.matrix td a[tabindex="0"]')?.setAttribute("tabindex", "-1");
    target.tabIndex = 0;
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && query().has("row") && !event.target.matches("input")) return closePanel();
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!move || event.altKey || event.metaKey || !event.target.matches("body, .matrix td a")) return;
    event.preventDefault();
    const here = event.target.closest("td");
    if (!here) return document.querySelector('.matrix td a[tabindex="0"]')?.focus();
    const rows = [...document.querySelectorAll(".matrix tbody tr:has(td)")];
    rows[rows.indexOf(here.parentElement) + move[0]]?.cells[here.cellIndex + move[1]]?.querySelector(":scope:is(td) a")?.focus();
  });

  addEventListener("popstate", () => {
    for (const field of byId("filters").elements) {
      const value = query().get(field.name) ?? "";
      if (["radio", "checkbox"].includes(field.type)) field.checked = field.value === value;
      else field.value = value;
    }
    show(true);
  });

  document.addEventListener("htmx:afterSettle", ({ target }) => target.id === "content" && markCell());
  markCell()?.scrollIntoView({ block: "nearest", inline: "nearest" });
})();
