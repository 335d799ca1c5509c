// The links to the page's sections, its downloads, and the button that copies the methods.
"use strict";

(() => {
  for (const heading of document.querySelectorAll("section:not(.paper-only) > h2")) {
    const link = Object.assign(document.createElement("a"), { href: "#", textContent: heading.textContent });
    link.addEventListener("click", (event) => {
      event.preventDefault();
      heading.parentNode.scrollIntoView();
    });
    document.querySelector("nav").append(link);
  }

  async function save(link) {
    const response = await fetch(link.href);
    const file = await response.blob();
    // A viewer that has lost the report answers with a page of its own, and calls that success.
    if (!response.ok || file.size !== Number(link.dataset.size)) throw new Error("not the file");
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: link.textContent }).click();
  }

  // q2view serves files from a service worker, which Chromium bypasses for a link with `download`. A page opened from
  // a file can't fetch, and its plain links save the files.
  for (const link of location.protocol === "file:" ? [] : document.querySelectorAll(".downloads a")) {
    const failure = link.parentNode.querySelector("[role=alert]");
    link.addEventListener("click", (event) => {
      event.preventDefault();
      failure.hidden = true;
      save(link).catch(() => (failure.hidden = false));
    });
  }

  const copy = document.getElementById("copy-methods");
  copy.addEventListener("click", () => {
    getSelection().selectAllChildren(document.getElementById("methods-text"));
    // Viewers show reports in an iframe, where navigator.clipboard is not allowed.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
})();
