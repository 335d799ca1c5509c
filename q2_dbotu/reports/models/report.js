// Draws the effects, and the data behind the test, that the reader chooses.
"use strict";

(() => {
  const { ids, outcomes, predictors, outcomeOfTest, predictorOfTest, forests } = Report.data;
  const outcomeMenu = document.getElementById("outcome");
  const predictorMenu = document.getElementById("predictor");
  const hovertemplate = "%{text}<br>%{y}<extra></extra>";

  function boxes(values, predictor) {
    return predictor.levels.map((level, place) => {
      const rows = ids.map((_, row) => row).filter((row) => predictor.values[row] === level);
      return {
        type: "box",
        x: rows.map(() => level),
        y: rows.map((row) => values[row]),
        text: rows.map((row) => ids[row]),
        boxpoints: "all",
        pointpos: 0,
        jitter: 0.6,
        hoveron: "points",
        hovertemplate,
        fillcolor: "rgba(0,0,0,0)",
        line: { width: 1.5 },
        marker: { color: Report.palette[place % 7], opacity: 0.7 }, // the eighth is too pale for points
      };
    });
  }

  function draw() {
    const outcome = outcomes[outcomeMenu.value];
    const predictor = predictors[predictorMenu.value];
    const traces = predictor.levels
      ? boxes(outcome.values, predictor)
      : [{ mode: "markers", x: predictor.values, y: outcome.values, text: ids, hovertemplate }];
    const [x, y] = [predictor.name, outcome.name];
    Report.draw("by-group", { traces, x, y, title: `${y} by ${x}`, layout: { showlegend: false, height: 420 } });
  }

  const effectsMenu = document.getElementById("effects");
  effectsMenu?.addEventListener("change", () => Report.draw("forest", forests[effectsMenu.value]));
  if (forests.length) Report.draw("forest", forests[0]);

  outcomeMenu.addEventListener("change", draw);
  predictorMenu.addEventListener("change", draw);
  draw();

  const tests = Report.table("tests");
  tests?.onSelect((row) => {
    document.getElementById("not-plotted").hidden = outcomeOfTest[row] >= 0;
    if (outcomeOfTest[row] >= 0) outcomeMenu.value = outcomeOfTest[row];
    if (predictorOfTest[row] >= 0) predictorMenu.value = predictorOfTest[row];
    draw();
  });
  tests?.select(0);
})();
