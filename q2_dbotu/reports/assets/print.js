// Lays the page out for paper before it is printed, since charts and tables must be measured and drawn again for it.
"use strict";

(() => {
  const listeners = [];
  let opened = [];

  /** Call the listener with true before printing, and with false afterwards. */
  Report.onPrint = (listener) => listeners.push(listener);

  function layOut(isPrinting) {
    if (isPrinting === document.body.classList.contains("paper")) return;
    document.body.classList.toggle("paper", isPrinting);
    if (isPrinting) opened = [...document.querySelectorAll("details:not([open])")];
    for (const folded of opened) folded.open = isPrinting;
    for (const listener of listeners) listener(isPrinting);
  }

  // Not the print medium: Chromium leaves it to count the pages, and would cut the report at the screen's length.
  addEventListener("beforeprint", () => layOut(true));
  addEventListener("afterprint", () => layOut(false));
})();
