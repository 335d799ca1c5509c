// The links to the page's sections, its downloads, and the button that copies the methods.
"use strict";

(() => {
  for (const heading of document.querySelectorAll("section > h2")) {
    const link = Object.assign(document.createElement("a"), { href: "#", textContent: heading.textContent });
    link.addEventListener("click", (event) => {
      event.preventDefault();
      heading.parentNode.scrollIntoView();
    });
    document.querySelector("nav").append(link);
  }

  // Or Back would restore the menus, and not the charts that they chose.
  for (const control of document.querySelectorAll("select, input")) control.autocomplete = "off";

  // q2view serves files from a service worker, which Chromium bypasses for a link with `download`. A page opened from
  // a file can't fetch, and its plain links save the files.
  for (const link of location.protocol === "file:" ? [] : document.querySelectorAll(".downloads a")) {
    link.addEventListener("click", async (event) => {
      event.preventDefault();
      const href = URL.createObjectURL(await (await fetch(link.href)).blob());
      Object.assign(document.createElement("a"), { href, download: link.textContent }).click();
    });
  }

  const copy = document.getElementById("copy-methods");
  copy.addEventListener("click", () => {
    getSelection().selectAllChildren(document.getElementById("methods-text"));
    // Viewers show reports in an iframe, where navigator.clipboard is not allowed.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
})();
