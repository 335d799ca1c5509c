// Searchable, sortable tables. Only one page of rows is in the document, so their number hardly matters.
"use strict";

(() => {
  const LONG_TEXT = 32;
  const LEAST_ON_PAPER = 0.75; // wrapped rows fill pages, so paper shrinks a table this far first
  const SMALL_SCREEN = 900; // where a wide table is scrolled, since it would shrink too far to be read
  const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
  const brief = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
  const alphabet = new Intl.Collator("en", { numeric: true });

  function number(value) {
    const size = Math.abs(value);
    if (size > 0 && size < 1e-4) return value.toExponential(1);
    return (size >= 1000 ? whole : brief).format(value);
  }

  const FORMATS = {
    text: String,
    integer: whole.format,
    number,
    percent: (value) => `${number(100 * value)}%`,
    "p-value": (value) => (value < 1e-16 ? "<1e-16" : number(value)),
  };
  const isMissing = (value) => value === null || value === "" || Number.isNaN(value);

  /** Print a value as a column of that format would. */
  Report.format = (value, format) => (isMissing(value) ? "–" : FORMATS[format](value));

  class Table {
    #element;
    #spec;
    #columns;
    #searchTexts;
    #offered;
    #sort = null;
    #page = 0;
    #isPrinting = false;
    #listeners = [];
    selected = null;
    shown = []; // the numbers of the rows that pass the search, as sorted

    constructor(element, spec) {
      this.#element = element;
      this.#search.addEventListener("input", () => this.#searched());
      Report.onPrint((isPrinting) => {
        this.#isPrinting = isPrinting;
        this.#render();
      });
      // Fitting changes the element's height, which an observer may not do at once.
      new ResizeObserver(() => setTimeout(() => this.#isPrinting || this.#fit())).observe(element);
      Report.keep(`${element.id}-search`, () => this.#search.value, (words) => {
        this.#search.value = words;
        this.#searched();
      });
      Report.keep(`${element.id}-row`, () => String(this.selected ?? ""), (row) => {
        if (row && this.#spec.selectable && this.#offered.includes(Number(row))) this.select(Number(row));
      });
      for (const button of element.querySelectorAll("[data-step]")) {
        button.addEventListener("click", () => {
          this.#page += Number(button.dataset.step);
          this.#render();
        });
      }
      this.replace(spec);
    }

    /** Show other contents: {columns: [{heading, values, format, hint}], selectable, page_size}. */
    replace(spec) {
      this.#spec = { page_size: 10, most_printed: 1000, ...spec };
      this.#columns = spec.columns.filter((column) => column.format !== "hidden");
      this.#search.value = "";
      this.#searchTexts = this.#sort = this.selected = null;
      this.#element.querySelector("thead tr").replaceChildren(...this.#columns.map((column) => this.#heading(column)));
      this.showOnly(null);
    }

    /** Offer only the rows with these numbers, in this order, or all for null. */
    showOnly(rows) {
      this.#offered = rows ?? [...this.#spec.columns[0].values.keys()];
      this.#arrange();
    }

    /** Call the listener with the row's number, as given, whenever a row is selected. */
    onSelect(listener) {
      this.#listeners.push(listener);
    }

    /** Select a row and turn to its page. A search that hides the row is cleared. */
    select(row) {
      if (this.#search.value && !this.shown.includes(row)) {
        this.#search.value = "";
        this.#arrange();
      }
      this.#choose(row);
    }

    /** Select this row or, if the search hides it, the first that the search finds. Call it after `showOnly`. */
    selectShown(row) {
      this.#choose(this.shown.includes(row) ? row : (this.shown[0] ?? row));
    }

    #choose(row) {
      this.selected = row;
      const place = this.shown.indexOf(row);
      if (place >= 0) this.#page = Math.floor(place / this.#spec.page_size);
      this.#render();
      for (const listener of this.#listeners) listener(row);
    }

    #searched() {
      this.#arrange();
      const [first] = this.shown;
      // Even if the row is the same, since a listener may show the part of it that was sought.
      if (this.#spec.selectable && this.#search.value && first !== undefined) this.#choose(first);
    }

    get #search() {
      return this.#element.querySelector("input");
    }

    #heading(column) {
      const cell = Object.assign(document.createElement("th"), { scope: "col", title: column.hint ?? "" });
      cell.classList.toggle("numeric", column.format !== "text");
      cell.append(Object.assign(document.createElement("button"), { type: "button", textContent: column.heading }));
      cell.addEventListener("click", () => {
        const sign = this.#sort?.column === column ? -this.#sort.sign : 1;
        this.#sort = { column, sign };
        for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
        cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
        this.#arrange();
      });
      return cell;
    }

    #matching(rows) {
      const words = this.#search.value.toLowerCase().split(/\s+/).filter(Boolean);
      if (!words.length) return rows;
      const texts = this.#spec.columns.filter((column) => ["text", "hidden"].includes(column.format));
      this.#searchTexts ??= this.#spec.columns[0].values.map((_, row) =>
        `\n${texts.map(({ values }) => (isMissing(values[row]) ? "" : values[row])).join("\n")}\n`.toLowerCase(),
      );
      // A whole cell comes first, then a whole word, such as one ID of several, and last a part of one.
      const phrase = words.join(" ");
      const ranks = [[], [], []];
      for (const row of rows) {
        const text = this.#searchTexts[row];
        if (!words.every((word) => text.includes(word))) continue;
        const isWord = text.replaceAll("\n", " ").includes(` ${phrase} `);
        ranks[text.includes(`\n${phrase}\n`) ? 0 : isWord ? 1 : 2].push(row);
      }
      return ranks.flat();
    }

    #arrange() {
      this.shown = this.#matching([...this.#offered]);
      if (this.#sort) {
        const { column, sign } = this.#sort;
        const compare = column.format === "text" && !column.order ? alphabet.compare : (a, b) => (a > b) - (a < b);
        const values = column.order ?? column.values;
        this.shown.sort((a, b) => isMissing(values[a]) - isMissing(values[b]) || sign * compare(values[a], values[b]));
      }
      this.#page = 0;
      this.#render();
    }

    // A table that is too wide wraps its text, and then shrinks. Paper has nothing to scroll.
    #fit() {
      const table = this.#element.querySelector("table");
      const room = () => table.parentNode.clientWidth / table.offsetWidth;
      table.style.zoom = "";
      table.classList.remove("tight");
      if (!(room() < 1)) return;
      table.classList.toggle("tight", !this.#isPrinting || room() < LEAST_ON_PAPER);
      if (room() < 1 && (this.#isPrinting || innerWidth > SMALL_SCREEN)) table.style.zoom = 0.99 * room();
    }

    #render() {
      const size = this.#isPrinting ? this.#spec.most_printed : this.#spec.page_size;
      const total = this.shown.length;
      const first = this.#isPrinting ? 0 : this.#page * size;
      const rows = this.shown.slice(first, first + size);
      this.#element.querySelector("tbody").replaceChildren(...rows.map((row) => this.#row(row)));
      const range = `Rows ${whole.format(first + 1)}–${whole.format(first + rows.length)} of ${whole.format(total)}`;
      this.#element.querySelector("[role=status]").textContent = total ? range : "No rows to show";
      const [previous, next] = this.#element.querySelectorAll("[data-step]");
      previous.disabled = first === 0;
      next.disabled = first + size >= total;
      this.#element.querySelector(".pager").hidden = total > 0 && total <= size && !this.#search.value;
      this.#fit();
    }

    #row(row) {
      const line = document.createElement("tr");
      for (const { values, format } of this.#columns) {
        const cell = line.insertCell();
        cell.textContent = Report.format(values[row], format);
        cell.classList.toggle("numeric", format !== "text");
        cell.classList.toggle("long", cell.textContent.length > LONG_TEXT);
      }
      if (this.#spec.selectable) {
        line.tabIndex = 0;
        line.setAttribute("aria-selected", row === this.selected);
        line.addEventListener("click", () => this.select(row));
        line.addEventListener("keydown", (event) => {
          if (event.key !== "Enter") return;
          this.select(row);
          this.#element.querySelector("[aria-selected=true]").focus();
        });
      }
      return line;
    }
  }

  const tables = new Map();

  /** Return the table in the place of ui.table(name). */
  Report.table = (name) => tables.get(name);

  for (const element of document.querySelectorAll(".table")) {
    tables.set(element.id, new Table(element, Report.tables[element.id] ?? { columns: [{ values: [] }] }));
  }
})();
