// Draws the samples by group, and the details of the chosen one.
"use strict";

(() => {
  const { ids, samples, curves, distributions, groupings, pooled, measures, depth, standard, target } = Report.data;
  const MOST_CURVES = 250;
  const MOST_BANDS = 40;
  const MOST_ERROR_BARS = 100;
  const SYMBOLS = ["circle", "diamond", "x", "square"]; // once the colours are used up
  const RULE = { type: "line", line: { color: "#1c2733", width: 1, dash: "dot" } };
  const table = Report.table("samples");
  const element = (name) => document.getElementById(name);

  const grouping = () => groupings[element("grouping").value];
  const colour = (code) => Report.palette[code % Report.palette.length];
  const symbol = (code) => SYMBOLS[Math.floor(code / Report.palette.length)];
  const isLogarithmic = () => chosen("scale") === "logarithmic";
  // Powers of ten would leave a short logarithmic axis without numbers, and Plotly's own ticks would crowd a long one.
  function axis(values) {
    if (!isLogarithmic()) return { type: "linear", rangemode: "tozero" };
    const positive = values.filter((value) => value > 0).sort((a, b) => a - b);
    const span = positive.at(-1) / positive[0];
    return { type: "log", ...(span > 8 && { dtick: span > 100 ? 1 : "D2" }) };
  }
  const depthRules = depth ? [{ ...RULE, x0: depth, x1: depth, yref: "paper", y0: 0, y1: 1 }] : [];
  const chosen = (name) => element(name).selectedOptions[0].text;
  const measure = () => measures[element("measure").value];
  const measureName = () => chosen("measure").replace(/^./, (letter) => letter.toUpperCase());
  const selection = () => (grouping().names.length > 1 ? `${chosen("group")}, by ${grouping().column}` : "all samples");

  function shownRows() {
    const code = element("group").value - 1;
    return [...ids.keys()].filter((row) => code < 0 || grouping().codes[row] === code);
  }

  function shownGroups() {
    const { names, codes } = grouping();
    const groups = names.map((name, code) => ({ name, colour: colour(code), rows: [] }));
    for (const row of shownRows()) if (samples.reads[row]) groups[codes[row]].rows.push(row);
    return groups.filter((group) => group.rows.length);
  }

  // One trace holds many samples' paths, with gaps between them: far quicker than a trace for each.
  function joined(paths) {
    const points = paths.flatMap((path) => [...path, [null, null]]);
    return { mode: "lines", x: points.map(([x]) => x), y: points.map(([, y]) => y), hoverinfo: "skip", showlegend: false };
  }

  function curveTraces(rows, colour, { name = measure(), scaled = (value) => value, hasBand = true, width = 2 }) {
    const path = (row, column = name) =>
      curves[row].depth.map((reads, at) => [reads, scaled(curves[row][column][at])]).filter(([, y]) => Number.isFinite(y));
    const outline = (row) => [...path(row, `${name}-lower`), ...path(row, `${name}-upper`).reverse()];
    const part = (keeps) => joined(rows.map((row) => path(row).filter(([reads]) => keeps(reads, samples.reads[row]))));
    const opacity = rows.length > 1 ? "18" : "33";
    return [
      ...(hasBand ? [{ ...joined(rows.map(outline)), fill: "toself", fillcolor: colour + opacity, line: { width: 0 } }] : []),
      { ...part((reads, own) => reads <= own), line: { color: colour, width } },
      { ...part((reads, own) => reads >= own), line: { color: colour, width, dash: "4px,3px" } },
    ];
  }

  function dots(rows, colour, x, y, hovertemplate) {
    return {
      mode: "markers",
      x: rows.map(x),
      y: rows.map(y),
      text: rows.map((row) => ids[row]),
      customdata: rows,
      marker: {
        color: colour,
        symbol: symbol(grouping().codes[rows[0]]),
        size: rows.length > 1 && ids.length > MOST_CURVES ? 6 : 9,
        line: { color: "white", width: 0.5 },
      },
      hovertemplate: `%{text}<br>${hovertemplate}<extra></extra>`,
      showlegend: false,
    };
  }

  const asSequenced = (row, name) => curves[row]?.[name][curves[row].depth.indexOf(samples.reads[row])];
  const observed = (row) => (measure() === "richness" ? samples.observed[row] : asSequenced(row, measure()));
  const observedDots = (rows, colour) => dots(rows, colour, (row) => samples.reads[row], observed, "%{y:,} in %{x:,} reads");

  function drawCurves() {
    const groups = shownGroups();
    const count = groups.reduce((sum, group) => sum + group.rows.length, 0);
    const withCurves = groups.map(({ rows }) => rows.filter((row) => curves[row]));
    const step = Math.ceil(withCurves.flat().length / MOST_CURVES);
    const drawn = withCurves.map((rows) => rows.filter((_, at) => at % step === 0));
    const style = { hasBand: count <= MOST_BANDS, width: count <= MOST_BANDS ? 1.5 : 0.6 };
    const lines = groups.flatMap(({ name, colour }, place) =>
      curveTraces(drawn[place], colour, style).map((trace) => ({ ...trace, legendgroup: name })),
    );
    const points = groups.map(({ name, colour, rows }) => ({
      ...observedDots(rows, colour),
      name,
      legendgroup: name,
      showlegend: grouping().names.length > 1,
    }));
    const traces = [...lines, ...points];
    const along = (name) => axis(traces.flatMap((trace) => trace[name]));
    const yaxis = { ...along("y"), ...(isLogarithmic() && measure() !== "faith-pd" && { minallowed: -0.1 }) };
    const layout = { height: 460 + 12 * groups.length, xaxis: along("x"), yaxis, shapes: depthRules }; // with room for the legend
    // A tenfold extrapolation would squeeze every observed point into the first tenth of a linear axis.
    const deepest = shownRows().reduce((most, row) => Math.max(most, samples.reads[row]), 0);
    if (!isLogarithmic()) layout.xaxis.range = [0, 1.02 * Math.max(2 * deepest, depth)];
    const title = `${measureName()} against reads: ${selection()}`;
    Report.draw("curves", { traces, x: "Reads", y: measureName(), layout, title });
    const limits = [
      !style.hasBand && "bands are left out",
      drawn.flat().length < count && `${drawn.flat().length} curves are drawn`,
    ].filter(Boolean);
    element("curves-note").textContent = limits.length
      ? `With ${Report.format(count, "integer")} samples, ${limits.join(", and ")}. Show one group, or choose a sample below.`
      : "";
  }

  function drawByGroup(name, column, title, layout) {
    const groups = shownGroups();
    const values = samples[column];
    const hasBars = column !== "reads" && shownRows().length <= MOST_ERROR_BARS;
    const traces = groups.flatMap(({ colour, rows: members }, place) => {
      const rows = members.filter((row) => Number.isFinite(values[row]));
      const scattered = (_, at) => place + (((at * 0.618 + 0.5) % 1) - 0.5) * 0.6;
      const points = dots(rows, colour, (row) => values[row], scattered, "%{x:,}");
      const reach = (end) => rows.map((row) => Math.abs(samples[`${column}-${end}`][row] - values[row]));
      if (hasBars) points.error_x = { array: reach("upper"), arrayminus: reach("lower"), color: colour, thickness: 1, width: 0 };
      const box = { type: "box", orientation: "h", x: points.x, y0: place, width: 0.75, boxpoints: false, whiskerwidth: 0 };
      return [{ ...box, line: { color: Report.grey, width: 1 }, fillcolor: "#f4f6f8", hoverinfo: "skip", showlegend: false }, points];
    });
    const yaxis = {
      tickvals: [...groups.keys()],
      ticktext: groups.map((group) => group.name),
      range: [groups.length - 0.5, -0.5],
      showgrid: false,
    };
    const height = Math.max(300, 90 + 44 * groups.length);
    const y = grouping().names.length > 1 ? grouping().column : "Samples";
    Report.draw(name, { traces, x: title, y, layout: { height, yaxis, ...layout }, title: `${title}: ${selection()}` });
  }

  const ofSample = (what) => `${what}: sample ${ids[table.selected]}`;

  function drawHistogram(name, title, histogram) {
    const { first, width, heights, beyond, infinite } = histogram;
    const remarks = [infinite && `${infinite}% chance of no finite total`, beyond && `${beyond}% lies further right`];
    const bars = {
      type: "bar",
      x: heights.map((_, at) => first + at * width),
      y: heights,
      marker: { color: Report.palette[0] },
      hovertemplate: "%{y}% near %{x:,.4~r}<extra></extra>",
    };
    const text = remarks.filter(Boolean).join("\n");
    const corner = { xref: "paper", yref: "paper", x: 1, y: 1, align: "right", showarrow: false, bgcolor: "white" };
    const layout = { height: 260, bargap: 0.05, yaxis: { rangemode: "nonnegative" }, annotations: text ? [{ ...corner, text }] : [] };
    Report.draw(name, { traces: [bars], x: title, y: "Probability (%)", layout, title: ofSample(title) });
  }

  function drawSample() {
    const row = table.selected;
    element("sample-name").textContent = `Sample ${ids[row]}`;
    element("sample-note").textContent = samples.note[row];
    element("sample-note").hidden = !samples.note[row];
    element("sample-advice").textContent = samples.advice[row];
    element("no-curve").hidden = Boolean(curves[row]);
    element("sample-charts").hidden = !distributions[row];
    element("sample-curve").hidden = !curves[row]?.richness.some(Number.isFinite);
    if (element("sample-curve").hidden) return;

    const own = colour(grouping().codes[row]);
    Report.draw("curve", {
      traces: [...curveTraces([row], own, {}), observedDots([row], own)],
      x: "Reads",
      y: measureName(),
      title: ofSample(`${measureName()} against reads`),
      layout: { xaxis: axis(curves[row].depth), yaxis: { rangemode: "tozero" }, shapes: depthRules },
    });
    if (!distributions[row]) return;

    const covered = (share) => 100 * (1 - share);
    const now = covered(asSequenced(row, "unseen-share"));
    const lowest = Math.max(0, 100 - 5 * (100 - Math.min(now, target)));
    Report.draw("coverage", {
      traces: [
        ...curveTraces([row], own, { name: "unseen-share", scaled: covered }),
        dots([row], own, () => samples.reads[row], () => now, "%{y:.2f}% in %{x:,} reads"),
      ],
      x: "Reads",
      y: "Coverage (%)",
      title: ofSample("Coverage against reads"),
      layout: {
        xaxis: axis(curves[row].depth),
        yaxis: { range: [lowest, 100 + (100 - lowest) / 50] },
        shapes: [{ ...RULE, y0: target, y1: target, xref: "paper", x0: 0, x1: 1 }],
      },
    });
    drawHistogram("new", "New features", distributions[row].new);
    drawHistogram("share", "Unseen share (%)", distributions[row].share);
    element("sample-total").hidden = !distributions[row].total;
    if (distributions[row].total) drawHistogram("total", "Total features", distributions[row].total);
  }

  function drawAll() {
    drawCurves();
    drawByGroup("richness", measure(), `${measureName()} at ${standard}`, {});
    const rows = shownRows();
    drawByGroup("depths", "reads", "Reads", { xaxis: axis([depth, ...rows.map((row) => samples.reads[row])]), shapes: depthRules });
    table.showOnly(rows);
    const first = rows.find((row) => curves[row] && Number.isFinite(samples.richness[row])) ?? rows[0];
    table.selectShown(rows.includes(table.selected) ? table.selected : first);
  }

  function regroup() {
    const names = grouping().names.length > 1 ? grouping().names : [];
    element("group").replaceChildren(...["all samples", ...names].map((name, at) => new Option(name, at)));
    const [first, ...others] = Report.tables.samples.columns;
    const groups = { heading: grouping().column, values: grouping().codes.map((code) => names[code]), format: "text" };
    table.replace({ ...Report.tables.samples, columns: [first, ...(names.length ? [groups] : []), ...others] });
    for (const name of ["medians", "pools"]) {
      const columns = Report.tables[name].columns[0].values;
      Report.table(name).showOnly([...columns.keys()].filter((row) => columns[row] === grouping().column));
    }
    const chart = pooled[element("grouping").value];
    element("pooled-note").hidden = Boolean(chart);
    element("pooled-charts").hidden = !chart;
    if (chart) Report.draw("pooled", chart);
    drawAll();
  }

  table.onSelect(drawSample);
  for (const name of ["curves", "richness", "depths"]) {
    Report.onPointClick(name, (point) => {
      table.select(point.customdata);
      element("sample-name").scrollIntoView({ behavior: "smooth" });
    });
  }
  element("grouping").addEventListener("change", regroup);
  for (const name of ["group", "measure", "scale"]) element(name).addEventListener("change", drawAll);
  regroup();
})();
