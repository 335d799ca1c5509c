// Draws charts in the shared style, at the width of their container, with all text shown as it was written.
"use strict";

(() => {
  const CONFIG = { displayModeBar: false };
  const CHARACTER_WIDTH = 7;
  const [LEGEND_KEY, LEGEND_ROW] = [45, 20];
  const NARROW = 480;
  const KEPT = 6; // letters of context around the part in which two names differ
  const PAGE_HEIGHT = 820; // of Letter paper, less its margins and a caption
  const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", $: "&#36;", "%{": "&#37;{", "\n": "<br>" };
  const AXIS = { automargin: true, gridcolor: "#e9edf1", linecolor: "#8a949e", zeroline: false, ticks: "outside" };
  const LAYOUT = {
    height: 380,
    margin: { t: 16, r: 16, b: 48, l: 56 },
    font: { family: "Helvetica, Arial, sans-serif", size: 13, color: "#1c2733" },
    colorway: Report.palette,
    hovermode: "closest",
    hoverlabel: { namelength: -1, align: "left", bgcolor: "white", font: { color: "#1c2733" } },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    // On a touch screen, dragging has to scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  const clickListeners = new Map();

  // Plotly reads markup in every string. Only templates, which hold no user's text, may keep theirs.
  function literal(value, key = "") {
    if (key === "hovertemplate" || key === "texttemplate") return value;
    if (typeof value === "string") return value.replace(/[&<>$\n]|%\{/g, (mark) => ENTITIES[mark]);
    if (Array.isArray(value)) return value.map((item) => literal(item));
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, literal(item, name)]));
  }

  function wrapped(text, pixels) {
    const most = Math.max(12, Math.floor(pixels / CHARACTER_WIDTH));
    const lines = String(text).match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{${most}}`, "gu")) ?? [];
    return lines.join("\n");
  }

  function clipped(text, pixels) {
    const half = Math.max(6, Math.floor(pixels / CHARACTER_WIDTH / 2));
    return text.length <= 2 * half ? text : `${text.slice(0, half - 1)}…${text.slice(-half)}`;
  }

  // Long names on an axis would leave a narrow chart no room: they get two lines at most.
  function tickLabel(name, pixels) {
    const label = wrapped(name, pixels);
    const lines = label.split("\n");
    return lines.length <= 2 ? label : `${lines[0]}\n${clipped(lines.slice(1).join(" "), pixels)}`;
  }

  // Names that a shortening would make alike keep the part in which they differ or, failing that, get a number.
  function distinctLabels(names, shorten) {
    const alike = new Map();
    for (const name of new Set(names)) alike.set(shorten(name), [...(alike.get(shorten(name)) ?? []), name]);
    const labels = new Map();
    for (const [label, group] of alike) {
      const texts = group.length > 1 ? differingParts(group).map(shorten) : [label];
      const areDistinct = new Set(texts).size === texts.length;
      group.forEach((name, place) => labels.set(name, areDistinct ? texts[place] : `${label} (${place + 1})`));
    }
    return names.map((name) => labels.get(name));
  }

  function differingParts(names) {
    let start = 0;
    while (names.every((name) => name[start] === names[0][start])) start++;
    return names.map((name) => `${name.slice(0, KEPT)}…${name.slice(Math.max(KEPT, start - KEPT), start + 2 * KEPT)}…`);
  }

  function axis(chart, letter, titleRoom, labelRoom) {
    const own = chart.layout?.[`${letter}axis`] ?? {};
    const values = chart.traces.flatMap((trace) => trace[letter] ?? []);
    const names = [...new Set(values.filter((value) => typeof value === "string"))];
    const style = { ...AXIS, title: { text: wrapped(chart[letter], titleRoom), standoff: 10, font: { size: 13 } } };
    const labelled = (texts) => distinctLabels(texts, (text) => tickLabel(text, labelRoom));
    if (own.type === "log") Object.assign(style, { exponentformat: "SI", minorloglabels: "complete" });
    if (names.length) {
      style.type = "category"; // or plotly would take names such as 001 for numbers
      style.labelalias = Object.fromEntries(labelled(names).map((label, place) => [literal(names[place]), label]));
    }
    if (own.ticktext) return { ...style, ...own, ticktext: labelled(own.ticktext) };
    return { ...style, ...own };
  }

  // A phone has no room for names beside the rows, so each goes above its own, across the chart.
  function labelledAbove({ yaxis, margin, width, height }, names) {
    const ticktext = distinctLabels(names, (name) => clipped(name, width));
    const inside = { ticktext, ticks: "", ticklabelposition: "inside", ticklabelshift: 13, ticklabeloverflow: "allow" };
    return { yaxis: { ...yaxis, ...inside }, margin: { ...margin, l: 24 }, height: height + 12 * names.length };
  }

  // A legend of several rows would squeeze the plot, and then scroll or cover it. So the chart grows instead.
  function withRoomForLegend({ showlegend, legend, margin, width, height }, traces) {
    const listed = traces.filter((trace) => trace.name && trace.showlegend !== false);
    const names = listed.map(({ name }) => name.split("\n"));
    if (showlegend === false || legend.y < 1 || names.length < 2) return {};
    const widths = names.map((lines) => LEGEND_KEY + CHARACTER_WIDTH * Math.max(...lines.map((line) => line.length)));
    const room = width - 2 * margin.l;
    if (widths.reduce((sum, each) => sum + each) < room) return {};
    const nRows = Math.ceil(names.length / Math.max(1, Math.floor(room / Math.max(...widths))));
    const needed = LEGEND_ROW * nRows * Math.max(...names.map((lines) => lines.length));
    const taller = { margin: { ...margin, t: margin.t + needed }, height: height + needed };
    return { ...taller, legend: { ...legend, maxheight: 1 } };
  }

  function render(element) {
    const chart = Report.charts[element.id];
    const width = element.clientWidth;
    if (!chart || !width) return; // a hidden chart is drawn when it is shown
    const layout = { ...LAYOUT, ...chart.layout, width };
    layout.legend = { ...LAYOUT.legend, ...chart.layout?.legend };
    layout.xaxis = axis(chart, "x", width * 0.6, 140);
    layout.yaxis = axis(chart, "y", layout.height - 100, width * 0.36);
    if (layout.meta?.hasThinRows && width < NARROW) {
      Object.assign(layout, labelledAbove(layout, chart.layout.yaxis.ticktext));
    }
    const traces = chart.traces.map((trace) =>
      trace.name ? { ...trace, name: wrapped(trace.name, width - 140) } : trace,
    );
    if (layout.legend.orientation === "h") Object.assign(layout, withRoomForLegend(layout, traces));
    const isFirst = !element.layout;
    element.style.setProperty("--to-fit-page", Math.min(1, PAGE_HEIGHT / layout.height));
    Plotly.react(element, literal(traces), literal(layout), CONFIG);
    if (isFirst) element.on("plotly_click", (event) => clickListeners.get(element.id)?.(event.points[0]));
  }

  /** Draw {traces, x, y, layout, title} in the place of ui.chart(name), replacing what was there. */
  Report.draw = (name, chart) => {
    Report.charts[name] = chart;
    render(document.getElementById(name));
  };

  /** Call the listener with plotly's point (curveNumber, pointNumber) when the reader clicks one. */
  Report.onPointClick = (name, listener) => clickListeners.set(name, listener);

  const widths = new ResizeObserver((entries) => {
    // Drawing changes the element's height, which an observer may not do at once.
    for (const { target } of entries) setTimeout(() => target.clientWidth !== target.layout?.width && render(target));
  });
  for (const element of document.querySelectorAll(".chart")) widths.observe(element);

  // A printer doesn't wait for the observer.
  Report.onPrint(() => document.querySelectorAll(".chart").forEach(render));

  function saveSvg(element) {
    const heading = element.closest("figure").querySelector("h3") ?? element.closest("section").querySelector("h2");
    const name = Report.charts[element.id].title || `${document.title}: ${heading.textContent}`;
    const { width, height } = element.layout;
    const text = wrapped(name, width - 60);
    const room = 20 * text.split("\n").length + 10;
    const title = { text: literal(text), font: { size: 14 }, automargin: true, yref: "container", pad: { t: 8, b: 8 } };
    const filename = name.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 100);
    const figure = { data: element.data, layout: { ...element.layout, title } };
    Plotly.downloadImage(figure, { format: "svg", filename, width, height: height + room });
  }

  for (const button of document.querySelectorAll("[data-save]")) {
    button.addEventListener("click", () => saveSvg(document.getElementById(button.dataset.save)));
  }
})();
