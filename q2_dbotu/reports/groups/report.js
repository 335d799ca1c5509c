// Draws the comparison that the reader chooses, and the samples behind one of its tests.
"use strict";

(() => {
  const { comparisons, showsRatios, pName, effects, tests, ids, totals, values, across, colour } = Report.data;
  const [FEWEST_ROWS, MOST_ROWS, ROW_HEIGHT] = [15, 40, 32];
  const SMALLEST_P = 1e-16;
  const NARROW = 700;
  const hovertemplate = "%{text}<extra></extra>";
  const comparisonMenu = document.getElementById("comparison");
  const shownMenu = document.getElementById("shown");
  const table = Report.table("tests");
  const number = (value) => Report.format(value, "number");
  const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
  const [toAxis, fromAxis] = showsRatios ? [Math.log10, (place) => 10 ** place] : [Number, Number];

  // The findings of each direction, and the rest, as the starts of traces.
  function kinds(rows) {
    const otherwise = comparisons[comparisonMenu.value].isTested ? "Could be chance" : "Not tested";
    const found = (isUp) => rows.filter((row) => tests.isFound[row] && tests.isUp[row] === isUp);
    const all = [
      [rows.filter((row) => !tests.isFound[row]), Report.grey],
      [found(true), Report.palette[1]],
      [found(false), Report.palette[0]],
    ];
    return all
      .filter(([own]) => own.length)
      .map(([own, color]) => {
        const name = tests.isFound[own[0]] ? capitalised(tests.direction[own[0]]) : otherwise;
        return { own, color, trace: { name, mode: "markers", customdata: own, hovertemplate } };
      });
  }

  function description(row, { name, values: [estimates, lower, upper] }) {
    const size = `${number(estimates[row])} (${number(lower[row])} to ${number(upper[row])})`;
    const effect = Number.isNaN(estimates[row]) ? `No ${name}` : `${capitalised(name)}: ${size}`;
    const p = comparisons[tests.comparison[row]].isTested ? `\n${pName} = ${number(tests.adjusted[row])}` : "";
    return `${tests.label[row]}\n${effect}${p}`;
  }

  // An axis around no change, which reaches a little past the estimates.
  function effectAxis(estimates, room) {
    const sizes = estimates.map((value) => Math.abs(toAxis(value))).filter(Number.isFinite);
    const reach = room * sizes.reduce((most, size) => Math.max(most, size), 0) || 1;
    const axis = { range: [-reach, reach], zeroline: false, gridcolor: "#e9edf1", ticks: "outside" };
    if (!showsRatios) return { ...axis, nticks: 5 };
    const powers = innerWidth < NARROW ? [-1, 0, 1] : [-2, -1, 0, 1, 2];
    const step = Math.ceil(reach / Math.log10(2) / (powers.at(-1) + 0.6));
    const tickvals = powers.map((power) => 2 ** (power * step));
    const ticktext = tickvals.map((fold) => (fold < 1 ? `1/${1 / fold}` : `${fold}`));
    return { ...axis, type: "log", tickvals, ticktext, tickangle: 0 };
  }

  function noChange(xref) {
    const at = fromAxis(0);
    return { type: "line", xref, x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { width: 1, dash: "dot" } };
  }

  function forest(all, { name, unit, isTested }) {
    const nFound = all.filter((row) => tests.isFound[row]).length;
    const rows = all.slice(0, Math.min(Math.max(nFound + 5, FEWEST_ROWS), MOST_ROWS));
    const which = isTested ? `${rows.length} strongest` : `first ${rows.length}`;
    document.getElementById("forest-rows").textContent =
      rows.length < all.length ? `The ${which} of ${all.length.toLocaleString("en-US")}.` : "";
    const layout = {
      height: 170 + ROW_HEIGHT * rows.length,
      margin: { t: 16, r: 16, b: 80, l: 56 },
      yaxis: {
        tickvals: [...rows.keys()],
        ticktext: rows.map((row) => tests.label[row]),
        tickfont: { size: 11 },
        range: [rows.length - 0.5, -0.7],
      },
      meta: { hasThinRows: true },
      shapes: [],
      showlegend: true,
    };
    const titles = effects.map((effect) => capitalised(effect.name).replace(/ (where|of) /, "\n$1 "));
    const traces = effects.flatMap((effect, panel) => {
      const [estimates, lower, upper] = effect.values;
      const axis = effectAxis(rows.map((row) => estimates[row]), 1.5);
      const [least, most] = axis.range.map(fromAxis);
      const xaxis = panel ? "x2" : "x";
      const domain = effects.length === 1 ? [0, 1] : [0.53 * panel, 0.47 + 0.53 * panel];
      const title = { text: titles[panel], font: { size: 13 }, standoff: 10 };
      layout[panel ? "xaxis2" : "xaxis"] = { ...axis, domain, title };
      layout.shapes.push(noChange(xaxis));
      return kinds(rows).map(({ own, color, trace }) => ({
        ...trace,
        xaxis,
        legendgroup: trace.name,
        showlegend: !panel,
        x: own.map((row) => estimates[row]),
        y: own.map((row) => rows.indexOf(row)),
        text: own.map((row) => description(row, effect)),
        marker: { color, size: 9 },
        error_x: {
          array: own.map((row) => Math.min(upper[row], most) - estimates[row]),
          arrayminus: own.map((row) => estimates[row] - Math.max(lower[row], least)),
          width: 0,
          color,
        },
      }));
    });
    const title = `Effects of ${name}${showsRatios ? "" : `: ${unit}`}`;
    return { traces, x: titles[0], y: "Feature", layout, title };
  }

  function volcano(rows, { name, unit }) {
    const [estimates] = effects[0].values;
    // The wild estimates of features that few samples show would squeeze the rest.
    const strongest = rows.filter((row, place) => place < MOST_ROWS || tests.isFound[row]);
    const xaxis = effectAxis(strongest.map((row) => estimates[row]), 1.3);
    const isOffScale = (row) => !(Math.abs(toAxis(estimates[row])) < xaxis.range[1]);
    const isUp = (row) => (Number.isNaN(estimates[row]) ? tests.isUp[row] : toAxis(estimates[row]) > 0);
    const edge = (row) => fromAxis(0.98 * xaxis.range[Number(isUp(row))]);
    const symbol = (row) => (isOffScale(row) ? "diamond-open" : "circle");
    const traces = kinds(rows).map(({ own, color, trace }) => ({
      ...trace,
      x: own.map((row) => (isOffScale(row) ? edge(row) : estimates[row])),
      y: own.map((row) => -Math.log10(Math.max(tests.p[row], SMALLEST_P))),
      text: own.map((row) => description(row, effects[0])),
      marker: { color, size: 7, opacity: 0.75, symbol: own.map(symbol) },
    }));
    const layout = { xaxis, yaxis: { rangemode: "tozero" }, shapes: [noChange("x")], showlegend: true, height: 440 };
    const x = `${capitalised(effects[0].name)}, ${unit}`;
    return { traces, x, y: "−log10 of the unadjusted p-value", layout, title: `Volcano plot of ${name}` };
  }

  // Shares on a log scale, with a row of their own for the samples that lack the feature.
  function shares(reads) {
    const percents = reads.map((count, sample) => (100 * count) / totals[sample]);
    const logs = percents.filter(Boolean).map(Math.log10);
    const [low, high] = [Math.floor(Math.min(...logs, 1)), Math.ceil(Math.max(...logs, -9))];
    const powers = Array.from({ length: Math.max(high - low, 0) + 1 }, (_, step) => 10 ** (low + step));
    const floor = logs.length < reads.length ? [10 ** (low - 0.4)] : [];
    const ticktext = [...floor.map(() => "not found"), ...powers.map((power) => `${number(power)}%`)];
    const range = [low - 0.15 - 0.4 * floor.length, high + 0.1];
    const whole = (count) => Report.format(count, "integer");
    return {
      heights: percents.map((percent) => percent || floor[0]),
      texts: reads.map((count, at) => `${whole(count)} of ${whole(totals[at])} reads (${number(percents[at])}%)`),
      yaxis: { type: "log", tickvals: [...floor, ...powers], ticktext, range },
      unit: "Relative abundance",
    };
  }

  function samples(row) {
    const own = values[tests.feature[row]];
    const { heights, texts, yaxis, unit } = totals
      ? shares(own)
      : { heights: own, texts: own.map(number), yaxis: {}, unit: Report.data.dataUnit };
    const box = { type: "box", boxpoints: "all", pointpos: 0, jitter: 0.6, hoveron: "points", fillcolor: "#0000" };
    const traces = (colour?.levels ?? [""]).map((name, place) => {
      const members = [...ids.keys()].filter((sample) => !colour || colour.values[sample] === name);
      return {
        ...(across.levels ? { ...box, line: { width: 1.5 } } : { mode: "markers" }),
        name,
        x: members.map((sample) => across.values[sample]),
        y: members.map((sample) => heights[sample]),
        text: members.map((sample) => `${ids[sample]}\n${texts[sample]}`),
        hovertemplate,
        marker: { color: Report.palette[place % 7], opacity: 0.7 }, // the eighth is too pale for points
      };
    });
    const showlegend = Boolean(colour) && colour.name !== across.name;
    const layout = { yaxis, showlegend, boxmode: showlegend ? "group" : "overlay", height: 420 };
    if (showlegend && colour.name) layout.legend = { title: { text: colour.name } };
    if (across.levels) layout.xaxis = { categoryorder: "array", categoryarray: across.levels };
    const title = `${tests.label[row]}, by ${across.name}`;
    return { traces, x: across.name, y: `${unit} of ${tests.label[row]}`, layout, title };
  }

  function show() {
    const chosen = Number(comparisonMenu.value);
    const all = [...tests.comparison.keys()].filter((row) => tests.comparison[row] === chosen);
    const rows = shownMenu.selectedIndex ? all.filter((row) => tests.isFound[row]) : all;
    table.showOnly(rows);
    document.getElementById("nothing-drawn").hidden = rows.length > 0;
    for (const id of ["effect-figures", "samples-figure"]) document.getElementById(id).hidden = !rows.length;
    if (!rows.length) return;
    Report.draw("forest", forest(rows, comparisons[chosen]));
    document.getElementById("volcano-figure").hidden = !comparisons[chosen].isTested;
    Report.draw("volcano", volcano(rows, comparisons[chosen]));
    table.selectShown(rows[0]);
  }

  table.onSelect((row) => {
    const isHeld = tests.feature[row] >= 0;
    document.getElementById("not-plotted").hidden = isHeld;
    document.getElementById("samples-figure").hidden = !isHeld;
    if (isHeld) Report.draw("by-group", samples(row));
  });
  for (const name of ["forest", "volcano"]) {
    Report.onPointClick(name, (point) => {
      table.select(point.customdata);
      document.getElementById("samples-figure").scrollIntoView({ block: "center" });
    });
  }
  for (const menu of [comparisonMenu, shownMenu]) menu.addEventListener("change", show);
  comparisonMenu.value = tests.comparison[0];
  show();
})();
