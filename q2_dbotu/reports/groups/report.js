// Draws the effects of the comparison that the reader chooses, and has samples.js draw the samples behind them.
"use strict";

(() => {
  const { comparisons, pName, effectNames, tests, ordination } = Report.data;
  const [FEWEST_ROWS, MOST_ROWS, ROW_HEIGHT] = [15, 40, 32];
  const SMALLEST_P = 1e-16;
  const NARROW = 700;
  const SYMBOLS = ["circle", "circle", "diamond", "square"]; // for each of the effects
  const NO_CHANGE = { type: "line", x0: 1, x1: 1, yref: "paper", y0: 0, y1: 1, line: { width: 1, dash: "dot" } };
  const element = (id) => document.getElementById(id);
  const [comparisonMenu, shownMenu] = ["comparison", "shown"].map(element);
  const table = Report.table("tests");
  const number = (value) => Report.format(value, "number");
  const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
  const isOneSided = (row) => Number.isNaN(tests.ratios[row][0]);

  // The estimate or, without one, the only limit.
  function place(row) {
    const [estimate, lower, upper] = tests.ratios[row];
    return isOneSided(row) ? lower || upper : estimate;
  }

  function description(row) {
    const [estimate, lower, upper] = tests.ratios[row];
    const limit = lower ? `at least ${number(lower)}` : `at most ${number(upper)}`;
    const size = isOneSided(row) ? limit : `${number(estimate)} (${number(lower)} to ${number(upper)})`;
    const p = comparisons[tests.comparison[row]].isTested ? `\n${pName} = ${number(tests.adjusted[row])}` : "";
    return `${tests.label[row]}\n${capitalised(effectNames[tests.effect[row]])}: ${size}${p}`;
  }

  // An axis around no change, which reaches a little past these tests.
  function ratioAxis(rows, room) {
    const sizes = rows.map((row) => Math.abs(Math.log10(place(row)))).filter(Number.isFinite);
    const reach = room * sizes.reduce((most, size) => Math.max(most, size), 0) || 1;
    const powers = innerWidth < NARROW ? [-1, 0, 1] : [-2, -1, 0, 1, 2];
    const step = Math.ceil(reach / Math.log10(2) / (powers.at(-1) + 0.6));
    const tickvals = powers.map((power) => 2 ** (power * step));
    const ticktext = tickvals.map((fold) => (fold < 1 ? `1/${number(1 / fold)}` : number(fold)));
    return { type: "log", range: [-reach, reach], tickvals, ticktext, tickangle: 0 };
  }

  function ratioTitle(rows, { unit }) {
    const kinds = new Set(rows.map((row) => effectNames[tests.effect[row]].split(" ", 2).join(" ")));
    return `${capitalised([...kinds].sort().join(" or "))}, ${unit}`;
  }

  // A trace each for the findings of either direction, and for the rest.
  function traces(rows, { directions, isTested }, axis, more) {
    const [least, most] = axis.range.map((end) => 10 ** (0.98 * end));
    const within = (ratio) => Math.min(Math.max(ratio, least), most);
    const symbol = (row) => {
      if (isOneSided(row)) return tests.ratios[row][1] ? "triangle-right-open" : "triangle-left-open";
      if (within(place(row)) !== place(row)) return place(row) > 1 ? "triangle-right" : "triangle-left";
      return SYMBOLS[tests.effect[row]];
    };
    const found = (isUp) => rows.filter((row) => tests.isFound[row] && tests.isUp[row] === isUp);
    const kinds = [
      [rows.filter((row) => !tests.isFound[row]), isTested ? "could be chance" : "not tested", Report.grey],
      [found(true), directions[0], Report.palette[1]],
      [found(false), directions[1], Report.palette[0]],
    ];
    return kinds
      .filter(([own]) => own.length)
      .map(([own, name, color]) => ({
        name: capitalised(name),
        mode: "markers",
        customdata: own,
        x: own.map((row) => within(place(row))),
        text: own.map(description),
        hovertemplate: "%{text}<extra></extra>",
        marker: { color, size: 8, opacity: 0.8, symbol: own.map(symbol) },
        ...more(own, color, within),
      }));
  }

  function forest(all, comparison) {
    const nFound = all.filter((row) => tests.isFound[row]).length;
    const rows = all.slice(0, Math.min(Math.max(nFound + 5, FEWEST_ROWS), MOST_ROWS));
    const which = comparison.isTested ? `${rows.length} strongest` : `first ${rows.length}`;
    element("forest-rows").textContent =
      rows.length < all.length ? `The ${which} of ${all.length.toLocaleString("en-US")}.` : "";
    const xaxis = ratioAxis(rows, 1.5);
    const ticktext = rows.map((row) => tests.label[row]);
    const layout = {
      height: 150 + ROW_HEIGHT * rows.length,
      xaxis,
      yaxis: { tickvals: [...rows.keys()], ticktext, tickfont: { size: 11 }, range: [rows.length - 0.5, -0.7] },
      meta: { hasThinRows: true },
      shapes: [NO_CHANGE],
      showlegend: true,
    };
    const intervals = (own, color, within) => {
      const reach = (side) => own.map((row) => Math.abs(within(tests.ratios[row][side]) - within(place(row))));
      const bars = { arrayminus: reach(1), array: reach(2), width: 0, color };
      return { y: own.map((row) => rows.indexOf(row)), error_x: bars };
    };
    const [x, title] = [ratioTitle(rows, comparison), `Effects of ${comparison.name}`];
    return { traces: traces(rows, comparison, xaxis, intervals), x, y: "Feature", layout, title };
  }

  function volcano(rows, comparison) {
    // The wild estimates of features that few samples show would squeeze the rest.
    const xaxis = ratioAxis(rows.filter((row, rank) => rank < MOST_ROWS || tests.isFound[row]), 1.3);
    const heights = (own) => ({ y: own.map((row) => -Math.log10(Math.max(tests.p[row], SMALLEST_P))) });
    return {
      traces: traces(rows, comparison, xaxis, heights),
      x: ratioTitle(rows, comparison),
      y: "−log10 of the unadjusted p-value",
      layout: { xaxis, yaxis: { rangemode: "tozero" }, shapes: [NO_CHANGE], showlegend: true, height: 440 },
      title: `Volcano plot of ${comparison.name}`,
    };
  }

  function show() {
    const chosen = Number(comparisonMenu.value);
    const all = [...tests.comparison.keys()].filter((row) => tests.comparison[row] === chosen);
    const rows = shownMenu.selectedIndex ? all.filter((row) => tests.isFound[row]) : all;
    const drawn = rows.filter((row) => tests.effect[row] >= 0);
    element("unit").textContent = comparisons[chosen].unit;
    table.showOnly(rows);
    element("nothing-drawn").hidden = drawn.length > 0;
    element("effect-figures").hidden = !drawn.length;
    element("samples-figure").hidden = !rows.length;
    if (rows.length) table.selectShown(rows[0]);
    if (!drawn.length) return;
    Report.draw("forest", forest(drawn, comparisons[chosen]));
    element("volcano-figure").hidden = !comparisons[chosen].isTested;
    Report.draw("volcano", volcano(drawn, comparisons[chosen]));
  }

  function reveal(row) {
    if (tests.comparison[row] !== Number(comparisonMenu.value)) {
      comparisonMenu.value = tests.comparison[row];
      show();
    }
    table.select(row);
    element("samples-figure").scrollIntoView({ block: "center" });
  }

  table.onSelect((row) => {
    const isHeld = tests.feature[row] >= 0;
    element("not-plotted").hidden = isHeld;
    element("samples-figure").hidden = !isHeld;
    if (isHeld) Report.draw("by-group", Report.samples.feature(row));
  });
  for (const name of ["forest", "volcano"]) Report.onPointClick(name, (point) => reveal(point.customdata));
  for (const menu of [comparisonMenu, shownMenu]) menu.addEventListener("change", show);
  comparisonMenu.value = tests.comparison[0];
  show();

  if (ordination.length) Report.draw("ordination", Report.samples.ordinated());
  if (element("pattern")) {
    const isFirstOfFeature = (row) => tests.feature[row] >= 0 && tests.feature.indexOf(tests.feature[row]) === row;
    const found = [...tests.feature.keys()].filter((row) => tests.isFound[row]);
    const rows = found.filter(isFirstOfFeature).slice(0, MOST_ROWS);
    Report.draw("pattern", Report.samples.pattern(rows));
    Report.onPointClick("pattern", (point) => reveal(rows[point.y]));
  }
})();
