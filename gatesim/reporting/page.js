// Draws each chart of a sweep with Plotly, under a menu for each dimension that is fixed.
// A chart's `values` and `violations` are nested as [...menus][panel][rule][x].

const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "star", "cross", "x"];
const DASHES = ["dot", "dashdot", "longdash", "longdashdot"];
const redrawCallbacks = [];

// Plotly interprets HTML tags in labels, so user-supplied text is escaped.
const escapeHtml = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function buildTraces(chart, values, violations) {
  const ruleTraces = values.flatMap((panel, panelIndex) => panel.map((y, ruleIndex) => ({
    x: chart.x.map((x) => (chart.axis === "category" ? escapeHtml(x) : x)),
    y,
    xaxis: `x${panelIndex + 1}`,
    yaxis: `y${panelIndex + 1}`,
    name: escapeHtml(chart.rules[ruleIndex]),
    legendgroup: String(ruleIndex),
    showlegend: panelIndex === 0,
    mode: "lines+markers",
    text: violations[panelIndex][ruleIndex].map((isViolation) => (isViolation ? STYLE.violationLabel : "")),
    line: {
      color: STYLE.colours[ruleIndex % STYLE.colours.length],
      dash: violations[panelIndex][ruleIndex].some(Boolean) ? "dash" : "solid",
    },
    marker: {
      size: 8,
      symbol: violations[panelIndex][ruleIndex].map(
        (isViolation) => SYMBOLS[ruleIndex % SYMBOLS.length] + (isViolation ? "-open" : ""),
      ),
    },
  })));
  const buildLegendEntry = (name, style) => ({ x: [null], y: [null], name, mode: "lines", ...style });
  const legendEntries = chart.levels.map((level, levelIndex) => buildLegendEntry(`nominal ${level}`, { line: getLevelLineStyle(levelIndex) }));
  if (violations.flat(2).some(Boolean)) {
    const openMarkers = { mode: "lines+markers", marker: { size: 8, symbol: "circle-open" } };
    legendEntries.push(buildLegendEntry(STYLE.violationLabel, { line: { color: "#444", dash: "dash" }, ...openMarkers }));
  }
  return [...ruleTraces, ...legendEntries];
}

const getLevelLineStyle = (index) => ({ color: "#444", width: 1.5, dash: DASHES[index % DASHES.length] });

function buildLayout(chart) {
  const columnCount = chart.panels.length === 4 ? 2 : Math.min(chart.panels.length, 3);
  const rowCount = Math.ceil(chart.panels.length / columnCount);
  const layout = {
    grid: { rows: rowCount, columns: columnCount, pattern: "independent", xgap: 0.14, ygap: 0.35 },
    height: 60 + 320 * rowCount,
    margin: { t: 40, l: 70, r: 10, b: 60 },
    annotations: [],
    shapes: [],
  };
  chart.panels.forEach((name, panelIndex) => {
    const axisSuffix = panelIndex ? panelIndex + 1 : "";
    const ticks = chart.axis !== "category" && chart.x.length <= 7 ? { tickvals: chart.x } : {};
    layout[`xaxis${axisSuffix}`] = { title: { text: escapeHtml(chart.x_title) }, type: chart.axis, zeroline: false, ...ticks };
    layout[`yaxis${axisSuffix}`] = {
      title: { text: panelIndex % columnCount ? "" : chart.y_title },
      rangemode: "tozero",
      matches: panelIndex ? "y" : null,
    };
    const axisDomain = { xref: `x${axisSuffix} domain`, yref: `y${axisSuffix} domain` };
    layout.annotations.push({ text: escapeHtml(name), ...axisDomain, x: 0.5, y: 1, yanchor: "bottom", showarrow: false });
    chart.levels.forEach((level, levelIndex) => {
      const span = { yref: `y${axisSuffix}`, x0: 0, x1: 1, y0: level, y1: level };
      layout.shapes.push({ type: "line", ...axisDomain, ...span, line: getLevelLineStyle(levelIndex) });
    });
  });
  return layout;
}

function fillTable(table, chart, values, violations) {
  const header = ["", "rule", ...chart.x.map((x) => `${chart.x_name} ${x}`)];
  const body = values.flatMap((panel, panelIndex) => panel.map((y, ruleIndex) => [
    ruleIndex ? "" : chart.panels[panelIndex],
    chart.rules[ruleIndex],
    ...y.map((value, xIndex) => (value === null ? "-" : value + (violations[panelIndex][ruleIndex][xIndex] ? " †" : ""))),
  ]));
  table.replaceChildren();
  [header, ...body].forEach((cells, index) => {
    const row = table.insertRow();
    for (const cell of cells) row.appendChild(document.createElement(index ? "td" : "th")).textContent = cell;
  });
}

for (const source of document.querySelectorAll("script.chart")) {
  const chart = JSON.parse(source.textContent);
  const section = source.closest("section");
  const [controls, plot] = [document.createElement("p"), document.createElement("div")];
  const menus = chart.menus.map(({ name, values, selected_index: selectedIndex }) => {
    const label = controls.appendChild(document.createElement("label"));
    const menu = document.createElement("select");
    menu.name = name;
    menu.append(...values.map((value, index) => new Option(value, value, false, index === selectedIndex)));
    label.append(name, menu);
    return menu;
  });
  controls.append(chart.fixed_label);
  section.querySelector("img").replaceWith(controls, plot);
  redrawCallbacks.push(() => {
    const [values, violations] = [chart.values, chart.violations].map(
      (nested) => menus.reduce((subarray, menu) => subarray[menu.selectedIndex], nested),
    );
    Plotly.react(plot, buildTraces(chart, values, violations), buildLayout(chart), { responsive: true, displayModeBar: false });
    fillTable(section.querySelector("table"), chart, values, violations);
  });
}

// A selection applies to every chart on the page that has that value.
document.addEventListener("change", ({ target }) => {
  for (const menu of document.querySelectorAll("select")) {
    if (menu.name === target.name && [...menu.options].some(({ value }) => value === target.value)) menu.value = target.value;
  }
  redrawCallbacks.forEach((redraw) => redraw());
});
redrawCallbacks.forEach((redraw) => redraw());
