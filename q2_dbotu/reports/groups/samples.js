// The charts of samples: one feature's abundances, the groups' pattern over several features, and the ordination.
"use strict";

Report.samples = (() => {
  const { tests, effectNames, ids, totals, loads, hasReads, dataUnit, values } = Report.data;
  const { group, across, colour, line, subjects, ordination } = Report.data;
  const COLOURS = Report.palette.slice(0, 7); // the eighth is too pale for points
  const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x"];
  const hovertemplate = "%{text}<extra></extra>";
  const everyone = [...ids.keys()];
  const number = (value) => Report.format(value, "number");
  const whole = (count) => Report.format(count, "integer");
  const mean = (numbers) => numbers.reduce((sum, value) => sum + value, 0) / numbers.length;
  const pick = (samples, from) => samples.map((sample) => from[sample]);
  const named = (sample) => (subjects ? `${ids[sample]} of ${subjects[sample]}` : ids[sample]);
  const having = (variable, level) => everyone.filter((sample) => variable.values[sample] === level);
  const marker = (place) => ({
    color: COLOURS[place % COLOURS.length],
    symbol: SYMBOLS[Math.floor(place / COLOURS.length)],
    opacity: 0.7,
  });

  function gathered(items, key) {
    const lists = new Map();
    for (const item of items) (lists.get(key(item)) ?? lists.set(key(item), []).get(key(item))).push(item);
    return [...lists.values()];
  }

  // A feature's amounts on a log scale, with a row of their own for the samples that lack it.
  function scaled(feature) {
    const reads = values[feature];
    if (!totals) return { reads, logs: reads, heights: reads, texts: reads.map(number), yaxis: {}, unit: dataUnit };
    const amounts = reads.map((count, sample) => ((loads?.[sample] ?? 100) * count) / totals[sample]);
    const inFull = (amount) => (amount < 1e5 ? number(amount) : amount.toExponential(1).replace(/\.0|\+/g, ""));
    const label = (amount) => (loads ? inFull(amount) : `${number(amount)}%`);
    const ofTotal = (at) => (hasReads ? `: ${whole(reads[at])} of ${whole(totals[at])} reads` : "");
    const seen = amounts.filter(Boolean).map(Math.log10);
    const [low, high] = seen.length ? [Math.floor(Math.min(...seen)), Math.ceil(Math.max(...seen))] : [0, 0];
    const powers = Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step));
    const floor = seen.length < reads.length ? [10 ** (low - 0.4)] : [];
    const ticktext = [...floor.map(() => "not found"), ...powers.map(label)];
    const range = [low - 0.15 - 0.4 * floor.length, high + 0.1];
    const heights = amounts.map((amount) => amount || floor[0]);
    return {
      reads,
      heights,
      logs: heights.map(Math.log2),
      texts: amounts.map((amount, at) => label(amount) + ofTotal(at)),
      yaxis: { type: "log", tickvals: [...floor, ...powers], ticktext, range },
      unit: loads ? "Absolute abundance" : "Relative abundance",
    };
  }

  const place = (sample) => across.levels?.indexOf(across.values[sample]) ?? across.values[sample];

  // The geometric mean at each value of the horizontal axis, in order.
  function course(samples, { logs }) {
    const visits = gathered(samples, place).sort(([first], [second]) => place(first) - place(second));
    return visits.map((visit) => [across.values[visit[0]], 2 ** mean(pick(visit, logs))]);
  }

  function path(points, style) {
    const [x, y] = [0, 1].map((axis) => points.map((point) => point[axis]));
    return { x, y, mode: "lines", hoverinfo: "skip", showlegend: false, ...style };
  }

  function joined(samples, scale, color) {
    const courses = gathered(samples, (sample) => subjects[sample]).map((own) => course(own, scale));
    const points = courses.flatMap((own) => [...own, [null, null]]);
    const opacity = Math.min(0.5, 3 / Math.sqrt(courses.length));
    return path(points, { line: { color, width: 1 }, opacity, meta: "subjects" });
  }

  // Through the centre of the samples, with this slope or else that of least squares.
  function straight(samples, { logs }, color, slope) {
    const [xs, ys] = [pick(samples, across.values), pick(samples, logs)];
    const [x, y] = [mean(xs), mean(ys)];
    slope ??= mean(xs.map((each, at) => (each - x) * (ys[at] - y))) / mean(xs.map((each) => (each - x) ** 2));
    const ends = [Math.min(...xs), Math.max(...xs)].map((end) => [end, 2 ** (y + slope * (end - x))]);
    return path(ends, { line: { color, width: 3 }, meta: "fitted" });
  }

  // The logistic curve with this slope, on which as many samples have the feature as do.
  function chances({ reads }, slope) {
    const [first, last] = [Math.min(...across.values), Math.max(...across.values)];
    const chance = (x, offset) => 1 / (1 + 2 ** -(offset + slope * (x - first)));
    let [low, high] = [-200, 200];
    while (high - low > 0.001) {
      const middle = (low + high) / 2;
      const isHigh = mean(across.values.map((x) => chance(x, middle))) > mean(reads.map(Math.sign));
      [low, high] = isHigh ? [low, middle] : [middle, high];
    }
    const xs = Array.from({ length: 41 }, (_, step) => first + ((last - first) * step) / 40);
    const style = { line: { color: COLOURS[1], width: 3, dash: "dash" }, yaxis: "y2", meta: "fitted" };
    return path(xs.map((x) => [x, 100 * chance(x, low)]), style);
  }

  function fitted(row, scale, layout) {
    const name = effectNames[tests.effect[row]];
    const slope = Math.log2(tests.ratios[row][0]) / (Math.max(...across.values) - Math.min(...across.values));
    if (!Number.isFinite(slope)) return [];
    if (!name.startsWith("odds")) {
      const counted = name.endsWith("present") ? everyone.filter((sample) => scale.reads[sample]) : everyone;
      return [straight(counted, scale, COLOURS[1], slope)];
    }
    const title = { text: "Chance of being found (dashed), %", font: { size: 13 } };
    const atRight = { overlaying: "y", side: "right", tickmode: "auto", showgrid: false, automargin: true };
    layout.yaxis2 = { ...atRight, range: [0, 100], title };
    return [chances(scale, slope)];
  }

  function feature(row) {
    const scale = scaled(tests.feature[row]);
    const showlegend = Boolean(colour) && colour.name !== across.name;
    const layout = { yaxis: scale.yaxis, showlegend, boxmode: showlegend ? "group" : "overlay", height: 420 };
    if (showlegend && colour.name) layout.legend = { title: { text: colour.name } };
    if (across.levels) layout.xaxis = { categoryorder: "array", categoryarray: across.levels };
    // Points that lines join can't be moved aside.
    const hasBoxes = across.levels && !(subjects && showlegend);
    const box = { type: "box", boxpoints: "all", pointpos: 0, jitter: subjects ? 0 : 0.6, hoveron: "points" };
    const sets = colour?.levels.map((level) => having(colour, level)) ?? [everyone];
    const traces = sets.map((samples, at) => ({
      ...(hasBoxes ? { ...box, fillcolor: "#0000", line: { width: 1.5 } } : { mode: "markers" }),
      name: colour?.levels[at] ?? "",
      x: pick(samples, across.values),
      y: pick(samples, scale.heights),
      text: samples.map((sample) => `${named(sample)}\n${scale.texts[sample]}`),
      hovertemplate,
      marker: marker(at),
    }));
    if (subjects && !showlegend) traces.push(joined(everyone, scale, Report.grey));
    for (const [at, samples] of showlegend ? sets.entries() : []) {
      const { color } = marker(at);
      if (subjects) traces.push(joined(samples, scale, color));
      if (line) traces.push(straight(samples, scale, color));
      else if (subjects) traces.push(path(course(samples, scale), { line: { color, width: 3 } }));
    }
    if (line === "effect") traces.push(...fitted(row, scale, layout));
    const title = `${tests.label[row]}, by ${across.name}`;
    return { traces, x: across.name, y: `${scale.unit} of ${tests.label[row]}`, layout, title };
  }

  function pattern(rows) {
    const members = group.levels.map((level) => having(group, level));
    const z = rows.map((row) => {
      const { logs } = scaled(tests.feature[row]);
      const means = members.map((samples) => mean(pick(samples, logs)));
      return means.map((value) => value - mean(means));
    });
    const text = z.map((logs, at) =>
      logs.map((log, level) => `${tests.label[rows[at]]}\n${group.levels[level]}: ${number(2 ** log)} times its mean`),
    );
    const colorscale = [[0, COLOURS[0]], [0.5, "#ffffff"], [1, COLOURS[1]]];
    const colorbar = { tickvals: [-4, -2, 0, 2, 4], ticktext: ["≤ 1/16", "1/4", "1", "4", "≥ 16"], thickness: 12 };
    const heatmap = { type: "heatmap", x: group.levels, z, zmin: -4, zmax: 4, xgap: 2, ygap: 2, colorscale };
    const ticktext = pick(rows, tests.label);
    const yaxis = { tickvals: [...rows.keys()], ticktext, tickfont: { size: 11 }, autorange: "reversed" };
    const trace = { ...heatmap, colorbar: { ...colorbar, lenmode: "pixels", len: 120 }, text, hovertemplate };
    const layout = { height: 160 + 28 * rows.length, yaxis: { ...yaxis, showgrid: false }, xaxis: { showgrid: false } };
    return { traces: [trace], x: group.name, y: "Feature", layout, title: `The findings, by ${group.name}` };
  }

  function ordinated() {
    const [first, second] = ordination;
    const trace = (samples) => ({
      x: pick(samples, first.values),
      y: pick(samples, second.values),
      text: samples.map((sample) => `${ids[sample]}\n${group.name}: ${group.values[sample]}`),
      mode: "markers",
      hovertemplate,
    });
    const colorbar = { title: { text: group.name, side: "right" }, thickness: 12 };
    const ofLevel = (name, at) => ({ ...trace(having(group, name)), name, marker: { ...marker(at), size: 8 } });
    const byNumber = { color: group.values, colorscale: "Viridis", colorbar, size: 8 };
    const traces = group.levels?.map(ofLevel) ?? [{ ...trace(everyone), marker: byNumber }];
    const [x, y] = ordination.map(({ share }, at) => `Axis ${at + 1} (${number(100 * share)}% of the variation)`);
    const layout = { height: 480, showlegend: Boolean(group.levels), yaxis: { scaleanchor: "x" } };
    return { traces, x, y, layout, title: `Ordination of the samples, by ${group.name}` };
  }

  return { feature, pattern, ordinated };
})();
