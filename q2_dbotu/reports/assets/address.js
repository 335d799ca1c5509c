// Keeps the reader's menus, searches and chosen rows in the page's address, so that Back and a reload restore them.
"use strict";

(() => {
  const parts = new Map();
  let atFirst;

  /** Keep something more in the address: `read` returns it as text, and `restore` is given that text. */
  Report.keep = (name, read, restore) => parts.set(name, { read, restore });

  for (const menu of document.querySelectorAll("select[id]")) {
    menu.autocomplete = "off"; // or Back would restore the menu, and not the charts that it chose
    Report.keep(menu.id, () => menu.value, (value) => {
      if (![...menu.options].some((option) => option.value === value)) return;
      menu.value = value;
      menu.dispatchEvent(new Event("change"));
    });
  }

  const current = () => String(new URLSearchParams([...parts].map(([name, { read }]) => [name, read()])));

  function restore() {
    const wanted = new URLSearchParams(location.hash.slice(1) || atFirst);
    // Twice, since a menu can change a table, and a chosen row a menu.
    for (const [name, part] of [...parts, ...parts]) {
      if (wanted.has(name) && wanted.get(name) !== part.read()) part.restore(wanted.get(name));
    }
  }

  function record() {
    const state = current();
    if (state !== (location.hash.slice(1) || atFirst)) history.replaceState(null, "", `#${state}`);
  }

  // By then the report's own script has drawn its first choice.
  addEventListener("DOMContentLoaded", () => {
    atFirst = current();
    restore();
    addEventListener("hashchange", restore);
    for (const kind of ["change", "input", "click", "keyup", "mouseup"]) addEventListener(kind, record);
  });
})();
