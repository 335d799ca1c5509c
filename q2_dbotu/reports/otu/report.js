// The table of OTUs, the members of the chosen one, and the counts of the chosen pair across samples.
"use strict";

(() => {
  const { features, otus, counts, chimeras, samples, taxa, reasons, isJsd } = Report.data;
  const NONE = -1;
  const POWERS_OF_TEN = Array.from({ length: 16 }, (_, power) => 10 ** power);
  const acrossGenera = new Map(Report.data.acrossGenera);
  const reversed = new Set(Report.data.reversed);
  const chimeraRow = new Map(chimeras.feature.map((feature, row) => [feature, row]));
  const hasScores = features.score.some((score) => !Number.isNaN(score));
  const unshared = new Set(Report.data.unshared);
  const countsRow = new Map(counts.feature.map((feature, row) => [feature, row]));
  const otuTable = Report.table("otus");
  const memberTable = Report.table("members");
  const element = (id) => document.getElementById(id);
  const counted = (number, noun) => `${Report.format(number, "integer")} ${noun}${number === 1 ? "" : "s"}`;

  const isMerged = (feature) => features.otu[feature] !== feature;
  const wasTested = (feature) => features.partner[feature] !== NONE;
  const reasonOf = (feature) => {
    const [key, name, meaning] = reasons[features.reason[feature]] ?? ["", "", ""];
    return { key, name, meaning };
  };
  const hasReason = (key) => (feature) => reasonOf(feature).key === key;
  const taxonOf = (feature) => taxa[features.taxon[feature]];
  const searchText = (feature) => `${features.id[feature]} ${features.label[feature]} ${taxonOf(feature)}`;

  // By representative: the features that joined its OTU, and those that were kept out of it.
  const compared = new Map(otus.feature.map((otu) => [otu, []]));
  features.partner.forEach((partner, feature) => compared.get(features.otu[partner])?.push(feature));
  const membersOf = (otu) => compared.get(otu).filter(isMerged);
  const keptOutOf = (otu) => compared.get(otu).filter((feature) => !isMerged(feature));
  const featuresOf = (otu) => [otu, ...membersOf(otu)];

  // Each view offers the OTUs that hold a feature which passes its test.
  const VIEWS = [
    { name: "All OTUs", test: () => true },
    { name: "With merged features", test: isMerged },
    { name: "With a chimera", test: hasReason("chimera") },
    { name: "With a copy", test: hasReason("twin") },
    { name: "With a merge across lineages", test: (feature) => acrossGenera.has(feature) },
    { name: "With a member never seen with it", test: (feature) => unshared.has(feature) },
    { name: "Kept apart by distribution", test: hasReason("distribution") },
    { name: "Kept apart as a close relative", test: hasReason("organism") },
  ];
  let [view] = VIEWS;
  let shownFeatures = [];

  function fillOtuTable() {
    const each = (value) => otus.feature.map(value);
    const columns = [
      { heading: "OTU", format: "text", values: each((otu) => features.label[otu]) },
      { heading: "Reads", format: "integer", values: otus.reads },
      { heading: "Samples", format: "integer", values: otus.samples },
      { heading: "Features", format: "integer", values: otus.features, hint: "The representative and its members" },
      otus.acrossGenera.some(Boolean) && {
        heading: "Of another lineage",
        format: "integer",
        values: otus.acrossGenera,
        hint: "Members, other than chimeras, with another name at the genus or any rank above",
      },
      { heading: "Why it is an OTU", format: "text", values: each((otu) => reasonOf(otu).name) },
      { format: "hidden", values: each((otu) => featuresOf(otu).map(searchText).join(" ")) },
    ];
    otuTable.replace({ columns: columns.filter(Boolean), selectable: true });
  }

  function offerViews() {
    const rowsWith = (test) => [...otus.feature.keys()].filter((row) => featuresOf(otus.feature[row]).some(test));
    const offered = VIEWS.map((each) => ({ ...each, rows: rowsWith(each.test) })).filter(({ rows }) => rows.length);
    const show = element("show");
    show.append(...offered.map(({ name, rows }) => new Option(`${name} (${Report.format(rows.length, "integer")})`)));
    show.addEventListener("change", () => {
      view = offered[show.selectedIndex];
      otuTable.showOnly(view.rows);
      if (otuTable.shown.length) otuTable.select(otuTable.shown[0]);
    });
  }

  function open(feature) {
    otuTable.select(otus.feature.indexOf(features.otu[feature]));
    memberTable.select(shownFeatures.indexOf(feature));
  }

  function listMergesAcrossLineages() {
    const merged = [...acrossGenera.keys()];
    const [table, each] = [Report.table("across"), (value) => merged.map(value)];
    const columns = [
      { heading: "Feature", format: "text", values: each((feature) => features.label[feature]) },
      { heading: "Joined", format: "text", values: each((feature) => features.label[features.otu[feature]]) },
      { heading: "Names differ from", format: "text", values: [...acrossGenera.values()], hint: "The highest rank" },
      { heading: "Decision", format: "text", values: each((feature) => reasonOf(feature).name || "Merged") },
      { heading: "Reads", format: "integer", values: each((feature) => features.reads[feature]) },
      { heading: "Distance", format: "percent", values: each((feature) => features.distance[feature]) },
      { format: "hidden", values: each((feature) => `${searchText(feature)} ${searchText(features.otu[feature])}`) },
    ];
    table.replace({ columns, selectable: true });
    table.onSelect((row) => open(merged[row]));
    element("across").querySelector("tbody").addEventListener("click", () => element("chosen").scrollIntoView());
  }

  function decision(feature, otu) {
    if (feature === otu) return "Representative";
    const { key, name } = reasonOf(feature);
    if (!isMerged(feature)) return `Kept apart: ${name.toLowerCase()}`;
    const remarks = [
      reversed.has(feature) && "reversed",
      acrossGenera.has(feature) && `another ${acrossGenera.get(feature)}`,
      unshared.has(feature) && "no shared sample",
    ];
    return [key === "edited" ? "Merged by hand" : name || "Merged", ...remarks.filter(Boolean)].join(", ");
  }

  function showOtu(row) {
    const otu = otus.feature[row];
    const [members, keptOut] = [membersOf(otu), keptOutOf(otu)];
    const unlisted = otus.features[row] - 1 - members.length;
    element("chosen-story").textContent = [
      `${features.label[otu]} has ${counted(otus.reads[row], "read")} from ${counted(otus.features[row], "feature")}.`,
      unlisted ? `This table leaves ${counted(unlisted, "rare member")} to features.tsv.` : "",
      keptOut.length ? "Similar features that were kept out of it are listed after its members." : "",
      members.length + keptOut.length ? "Choose a row to compare its counts with its parent's." : "",
    ].join(" ");

    shownFeatures = [otu, ...members, ...keptOut];
    const each = (values) => shownFeatures.map((feature) => values[feature]);
    const against = (values) => shownFeatures.map((feature) => (feature === otu ? null : values[feature]));
    const evidence = isJsd
      ? { heading: "Divergence", format: "number", hint: "Jensen-Shannon divergence from the OTU, in bits" }
      : { heading: "p-value", format: "p-value", hint: "Small if its distribution differs from the OTU's" };
    const columns = [
      { heading: "Feature", format: "text", values: each(features.label) },
      { heading: "Decision", format: "text", values: shownFeatures.map((feature) => decision(feature, otu)) },
      { heading: "Reads", format: "integer", values: each(features.reads) },
      { heading: "Samples", format: "integer", values: each(features.samples) },
      {
        heading: "Shared samples",
        format: "integer",
        values: against(features.shared),
        hint: "With the OTU as it was tested: the representative and the members that had joined before",
      },
      { heading: "Distance", format: "percent", values: against(features.distance) },
      { ...evidence, values: against(features.evidence) },
      hasScores && {
        heading: "Artefact score",
        format: "number",
        values: each(features.score).map((score) => Number(score.toFixed(3))),
        hint: "From 0, like an organism, to 1, like an error or a chimera",
      },
      { format: "hidden", values: shownFeatures.map(searchText) },
    ];
    memberTable.replace({ columns: columns.filter(Boolean), selectable: true, page_size: 8, most_printed: 50 });
    memberTable.select(shownFeatures.indexOf(firstOfInterest(otu)));
  }

  // The feature that the reader searched or filtered for, else the most abundant one that has a pair to show.
  function firstOfInterest(otu) {
    const phrase = element("otus").querySelector("input").value.trim().toLowerCase();
    const isNamed = (feature) => [features.id, features.label].some((names) => names[feature].toLowerCase() === phrase);
    const tested = [...membersOf(otu), otu, ...keptOutOf(otu)].filter(wasTested);
    const isSought = (feature) => phrase.split(/\s+/).every((word) => searchText(feature).toLowerCase().includes(word));
    return featuresOf(otu).find(isNamed) ?? tested.filter(view.test).find(isSought) ?? tested.find(view.test) ?? otu;
  }

  function pairStory(feature, partner) {
    const [distance, evidence] = [features.distance[feature], features.evidence[feature]];
    const measure = isJsd ? "divergence from the OTU, in bits, is" : "p-value against the OTU is";
    return [
      reasonOf(feature).meaning,
      `It has ${counted(features.reads[feature], "read")} in ${counted(features.samples[feature], "sample")},`,
      `and shares ${counted(features.shared[feature], "sample")} with the OTU of ${features.label[features.otu[partner]]}.`,
      Number.isNaN(distance) ? "" : `Their sequences are ${Report.format(distance, "percent")} apart.`,
      Number.isNaN(evidence) ? "" : `Its ${measure} ${Report.format(evidence, isJsd ? "number" : "p-value")}.`,
      isMerged(feature) && isMerged(partner) ? `${features.label[partner]} itself joined that OTU.` : "",
    ].join(" ");
  }

  // The test saw the OTU's earlier members too, and the charts don't show them.
  function overlapWithMembers(feature, partner) {
    const source = readsBySample(partner);
    const direct = [...readsBySample(feature).keys()].filter((sample) => source.has(sample)).length;
    const indirect = features.shared[feature] - direct;
    return indirect > 0 ? ` The charts show the parent alone, which lacks ${indirect} of the shared samples.` : "";
  }

  function showFeature(feature) {
    const partner = features.partner[feature];
    const hasCounts = countsRow.has(feature) && countsRow.has(partner);
    const label = features.label[feature];
    element("identity").textContent = `${features.id[feature]}\n${taxonOf(feature)}`;
    element("pair-charts").hidden = !hasCounts;
    element("splice-chart").hidden = !chimeraRow.has(feature);
    if (!wasTested(feature)) {
      element("pair-heading").textContent = label;
      element("pair-story").textContent = `This feature founded its OTU. ${reasonOf(feature).meaning}`;
      return;
    }
    const verdict = isMerged(feature) ? "was merged into" : "was kept apart from";
    const remark = hasCounts
      ? overlapWithMembers(feature, partner)
      : " Its counts are left out of this page, to keep the page quick.";
    element("pair-heading").textContent = `${label} ${verdict} ${features.label[partner]}`;
    element("pair-story").textContent = pairStory(feature, partner) + remark;
    if (hasCounts) drawPair(feature, partner);
    if (chimeraRow.has(feature)) showSplice(feature, partner, chimeraRow.get(feature));
  }

  function showSplice(feature, partner, row) {
    const [cut, length, second] = [chimeras.breakpoint[row], chimeras.length[row], chimeras.second[row]];
    const [left, right] = 2 * cut >= length ? [partner, second] : [second, partner];
    const [leftName, name, rightName] = [left, feature, right].map((each) => features.label[each]);
    const [leftColour, rightColour] = [left, right].map((each) => Report.palette[each === partner ? 0 : 2]);
    const bar = (y, x, color, opacity = 1) => ({
      mode: "lines",
      x,
      y: [y, y],
      line: { color, width: 16 },
      opacity,
      hoverinfo: "skip",
    });
    element("pair-story").textContent +=
      ` Its first ${counted(cut, "base")} come from ${leftName} (${counted(features.reads[left], "read")}), and` +
      ` the other ${length - cut} from ${rightName} (${counted(features.reads[right], "read")}),` +
      ` with ${counted(chimeras.edits[row], "further difference")}.`;
    Report.draw("splice", {
      title: `${name}, a chimera of ${leftName} and ${rightName}`,
      traces: [
        bar(2, [0, cut], leftColour),
        bar(2, [cut, length], leftColour, 0.2),
        bar(1, [0, cut], leftColour),
        bar(1, [cut, length], rightColour),
        bar(0, [0, cut], rightColour, 0.2),
        bar(0, [cut, length], rightColour),
        { ...bar(0, [cut, cut]), y: [-0.5, 2.5], line: { color: Report.grey, dash: "dash" } },
      ],
      x: `Position in the chimera; the breakpoint is near ${cut}`,
      y: "Sequence",
      layout: {
        height: 220,
        showlegend: false,
        xaxis: { range: [0, length] },
        yaxis: { tickvals: [2, 1, 0], ticktext: [leftName, name, rightName], showgrid: false },
      },
    });
  }

  function readsBySample(feature) {
    const row = countsRow.get(feature);
    const [start, end] = counts.start.slice(row, row + 2);
    return new Map(counts.sample.slice(start, end).map((sample, cell) => [sample, counts.reads[start + cell]]));
  }

  // Logarithmic, but with a place for zero.
  const scaled = Math.asinh;

  function readsAxis(most) {
    const ticks = [0, ...(most < 100 ? [1, 2, 5, 10, 20, 50, 100] : POWERS_OF_TEN)];
    const short = new Intl.NumberFormat("en-US", { notation: "compact" });
    const top = scaled(most < 100 ? ticks.find((tick) => tick > most) : most);
    return { tickvals: ticks.map(scaled), ticktext: ticks.map(short.format), range: [-0.05 * top, 1.07 * top] };
  }

  function drawPair(feature, partner) {
    const [own, source] = [readsBySample(feature), readsBySample(partner)];
    const secondParent = chimeras.second[chimeraRow.get(feature)];
    const second = countsRow.has(secondParent) ? readsBySample(secondParent) : new Map();
    const points = [...new Set([...source.keys(), ...own.keys(), ...second.keys()])]
      .map((sample) => ({
        sample,
        source: source.get(sample) ?? 0,
        second: second.get(sample) ?? 0,
        own: own.get(sample) ?? 0,
      }))
      .sort((a, b) => b.source - a.source || b.own - a.own);
    const most = (side) => points.reduce((largest, point) => Math.max(largest, point[side]), 0);
    const reads = (side) => points.map((point) => scaled(point[side]));
    const parents = (point) => (second.size ? `Parents: ${point.source}, ${point.second}` : `Parent: ${point.source}`);
    const hover = {
      text: points.map((point) => `${samples[point.sample]}\n${parents(point)}\nFeature: ${point.own}`),
      hovertemplate: "%{text}<extra></extra>",
    };
    const marker = { color: Report.palette[1], opacity: 0.75, size: points.length > 200 ? 5 : 7 };
    const ratio = features.reads[feature] / Math.max(features.reads[partner], 1);
    const along = Array.from({ length: 61 }, (_, step) => Math.sinh((scaled(most("source")) * step) / 60));
    const expected = {
      mode: "lines",
      name: "At a constant ratio",
      x: along.map(scaled),
      y: along.map((source) => scaled(source * ratio)),
      line: { color: Report.grey, dash: "dash" },
      hoverinfo: "skip",
    };
    const title = `Reads of ${features.label[feature]} and ${features.label[partner]}`;
    Report.draw("pair", {
      title: `${title}, one against the other`,
      traces: [{ ...hover, mode: "markers", name: "Samples", x: reads("source"), y: reads("own"), marker }, expected],
      x: `Reads of ${features.label[partner]}`,
      y: `Reads of ${features.label[feature]}`,
      layout: {
        xaxis: readsAxis(most("source")),
        yaxis: readsAxis(Math.max(most("own"), most("source") * ratio)),
      },
    });
    const ranked = { ...hover, x: points.map((_, rank) => rank + 1) };
    Report.draw("profiles", {
      title: `${title}, by sample`,
      traces: [
        { ...ranked, mode: "lines+markers", name: "Parent", y: reads("source"), marker: { size: 4 } },
        second.size && {
          ...ranked,
          mode: "lines+markers",
          name: "Second parent",
          y: reads("second"),
          marker: { size: 4, color: Report.palette[2] },
        },
        { ...ranked, mode: "markers", name: "Feature", y: reads("own"), marker },
      ].filter(Boolean),
      x: "Samples, ranked by the parent's reads",
      y: "Reads",
      layout: {
        xaxis: points.length < 8 ? { dtick: 1 } : {},
        yaxis: readsAxis(Math.max(most("source"), most("second"), most("own"))),
      },
    });
  }

  fillOtuTable();
  offerViews();
  if (acrossGenera.size) listMergesAcrossLineages();
  otuTable.onSelect(showOtu);
  memberTable.onSelect((row) => showFeature(shownFeatures[row]));
  Report.onPointClick("merges", (point) => {
    open(features.row.indexOf(point.customdata));
    element("chosen").scrollIntoView();
  });
  const firstWithMembers = otus.features.findIndex((number) => number > 1);
  otuTable.select(Math.max(0, firstWithMembers));
})();
