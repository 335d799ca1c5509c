// Each menu chooses among sets of charts, which come ready to draw.
"use strict";

for (const [name, choices] of Object.entries(Report.data)) {
  if (!choices.length) continue;
  const menu = document.getElementById(name);
  const draw = () => Object.entries(choices[menu.value]).forEach(([chart, parts]) => Report.draw(chart, parts));
  menu.addEventListener("change", draw);
  draw();
}
