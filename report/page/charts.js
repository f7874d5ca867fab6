// Draws each figure of the page from its data-figure, which is a Chart or a HeatMap of chart.h, and wires its buttons.
"use strict";

// Okabe and Ito's palette, which stays apart under colour blindness. Markers and hatching tell series apart in grey.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const MARKERS = ["circle", "square", "triangle-up", "diamond", "x", "star", "cross"];
const HATCHES = ["", "/", ".", "x", "-", "\\", "+"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];
const MOST_MARKERS = 10;
const MOST_TICKS = 8;

const pick = (list, index) => list[index % list.length];

// Plotly reads tags and entities in a name.
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function traceOf({ name, colour, dash, mark, x, y, low, high }) {
  const color = mark === "guide" ? "#555" : pick(COLOURS, colour);
  const trace = { name: asText(name), x, y };
  if (low.length > 0) {
    trace.error_y = { array: high.map((top, i) => top - y[i]), arrayminus: low.map((foot, i) => y[i] - foot), color, thickness: 1 };
  }
  if (mark === "bars") return { ...trace, type: "bar", marker: { color, pattern: { shape: pick(HATCHES, colour), solidity: 0.6, size: 5 } } };
  return {
    ...trace,
    mode: mark === "guide" ? "lines" : "lines+markers",
    line: { color, dash: pick(DASHES, dash), width: mark === "guide" ? 1.25 : 2 },
    marker: { symbol: pick(MARKERS, colour), size: 7, maxdisplayed: x.length > MOST_MARKERS ? MOST_MARKERS : 0 },
  };
}

// Its shades darken steadily, and each cell also shows its number.
function heatOf({ values, z }) {
  const cells = (show) => values.map((row) => row.map((value) => (value === null ? null : show(value))));
  return {
    type: "heatmap",
    z: cells((value) => (z.log ? Math.log10(Math.max(value, 1e-17)) : value)),
    text: cells((value) => (value < 0.01 ? value.toExponential(1) : String(Number(value.toPrecision(3))))).map((row) => row.map((cell) => cell ?? "")),
    texttemplate: "%{text}",
    hoverinfo: "text",
    colorscale: [[0, "#f0f6fc"], [1, "#08407a"]],
    showscale: false,
    xgap: 2,
    ygap: 2,
  };
}

function axisOf({ title, log, labels }, values) {
  const axis = { title: { text: asText(title), standoff: 8 }, automargin: true, zeroline: false };
  if (labels.length > 0) return { ...axis, tickvals: labels.map((_, i) => i), ticktext: labels.map(asText), showgrid: false };
  if (!log) return { ...axis, exponentformat: "power" };
  const positive = values.filter((value) => value > 0).sort((a, b) => a - b);
  const decades = Math.log10(positive.at(-1) / positive[0]);
  // Powers of ten for a wide range, and plain numbers between them for a narrow one.
  if (decades > 2.5) return { ...axis, type: "log", exponentformat: "power", dtick: Math.ceil(decades / 9) };
  return { ...axis, type: "log", tickformat: "~g", minorloglabels: "complete", dtick: decades > 1 ? "D2" : undefined };
}

function plotOf(figure) {
  const along = (axis) => (figure.series ?? []).flatMap((series) => series[axis]);
  const positions = [...new Set(along("x"))].filter((x) => x !== null);
  const few = figure.x.labels.length === 0 && positions.length <= MOST_TICKS && positions.every(Number.isInteger);
  const layout = {
    margin: { t: 12, r: 8, b: 40, l: 40 },
    font: { family: "system-ui, sans-serif" },
    showlegend: !figure.values,
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", maxheight: 0.45 },
    xaxis: { ...axisOf(figure.x, positions), ...(few && { tickmode: "array", tickvals: positions }) },
    yaxis: axisOf(figure.y, along("y")),
  };
  return { data: figure.values ? [heatOf(figure)] : figure.series.map(traceOf), layout };
}

function save(figure, csv, format) {
  const filename = figure.title.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "") || "chart";
  if (format === "csv") {
    const href = `data:text/csv;charset=utf-8,${encodeURIComponent(csv)}`;
    Object.assign(document.createElement("a"), { href, download: `${filename}.csv` }).click();
    return null;
  }
  const { data, layout } = plotOf(figure);
  const titled = { ...layout, title: { text: asText(figure.title) }, margin: { ...layout.margin, t: 48 } };
  return Plotly.downloadImage({ data, layout: titled }, { format, filename, width: 900, height: 560, scale: format === "png" ? 2 : 1 });
}

for (const element of document.querySelectorAll("[data-figure]")) {
  const figure = JSON.parse(element.dataset.figure);
  const chart = element.querySelector(".chart");
  Plotly.newPlot(chart, { ...plotOf(figure), config: { responsive: true, displayModeBar: false } });
  for (const button of element.querySelectorAll("button")) button.onclick = () => save(figure, element.dataset.csv, button.value);
  // Plotly's own resizing waits a moment, and printing does not.
  matchMedia("print").addEventListener("change", (print) => Plotly.relayout(chart, { width: print.matches ? chart.clientWidth : null }));
}
