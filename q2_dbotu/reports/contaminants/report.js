// Plots the chosen feature's share of each sample and blank.
"use strict";

(() => {
  const { ids, depths, isBlank, reagentShares, concentrations, byReagent, kept, removed } = Report.data;
  const LOG = { type: "log", dtick: 1, exponentformat: "none" };
  const STYLES = {
    Kept: { color: Report.palette[0], symbol: "circle" },
    Removed: { color: Report.palette[1], symbol: "x" },
    Blank: { color: Report.palette[6], symbol: "diamond-open" },
  };
  const column = (heading) => Report.tables.features.columns.find((each) => each.heading === heading).values;

  function pointsOf(counts, row, kind) {
    const points = [];
    for (let at = counts.starts[row]; at < counts.starts[row + 1]; at++) {
      const [sample, reads] = [counts.samples[at], counts.reads[at]];
      points.push({ sample, reads, share: (100 * reads) / depths[sample], kind: isBlank[sample] ? "Blank" : kind });
    }
    return points;
  }

  function draw(name, points, place, x, xaxis, title) {
    const traces = Object.entries(STYLES).flatMap(([kind, style]) => {
      const own = points.filter((point) => point.kind === kind);
      const trace = {
        type: "scatter",
        mode: "markers",
        name: kind,
        x: own.map(place),
        y: own.map((point) => point.share),
        text: own.map((point) => `${ids[point.sample]}: ${Report.format(point.reads, "integer")} reads`),
        hovertemplate: "%{text}",
        marker: { ...style, size: 8, opacity: 0.75 },
      };
      return own.length ? [trace] : [];
    });
    const layout = { xaxis, yaxis: LOG, showlegend: true };
    Report.draw(name, { traces, x, y: "The feature's share of the reads (%)", layout, title });
  }

  function show(row) {
    const [label, isPlotted] = [column("Feature")[row], row < byReagent.length];
    document.getElementById("chosen").textContent = isPlotted ? label : `${label} is not plotted on this page`;
    document.getElementById("chosen-taxon").textContent = column("Taxon")[row];
    document.getElementById("plots").hidden = !isPlotted;
    if (!isPlotted) return;
    const points = [...pointsOf(kept, row, "Kept"), ...pointsOf(removed, row, "Removed")];
    const measured = points.filter((point) => concentrations[point.sample] > 0);
    document.getElementById("by-concentration").hidden = !measured.length;
    if (measured.length) {
      draw("dilution", measured, (point) => concentrations[point.sample], "DNA concentration", LOG, label);
    }
    if (byReagent[row] && points.some((point) => !isBlank[point.sample] && reagentShares[point.sample] > 0)) {
      // A logarithmic axis has no zero, so a sample with no reagent is drawn at half a read.
      const place = ({ sample }) => 100 * Math.max(reagentShares[sample], 0.5 / depths[sample]);
      const known = points.filter(({ sample }) => Number.isFinite(reagentShares[sample]));
      draw("evidence", known, place, "All reagent in the sample (%)", LOG, label);
    } else {
      points.sort((first, second) => second.share - first.share).forEach((point, at) => (point.rank = at + 1));
      draw("evidence", points, (point) => point.rank, "Samples, by the feature's share", {}, label);
    }
  }

  Report.table("features").onSelect(show);
  Report.table("features").select(0);
})();
