// Draws each .chart of the page from the runs' traces. Its data-x and data-y name the axes below.
"use strict";

const runs = JSON.parse(document.querySelector("main").dataset.traces);

// Okabe and Ito's palette, which stays apart under colour blindness. Markers tell runs apart in grey.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const MARKERS = ["circle", "square", "triangle-up", "diamond", "x", "star", "cross"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];

const X_TITLES = { seconds: "seconds", passes: "passes over the data" };

const spanLabel = ({ first, last }) => (first === last ? `layer ${first}` : `layers ${first}-${last}`);

// `values` gives a point's [curve label, value] pairs.
const Y_AXES = {
  error: { title: "sine of the angle", values: (point) => point.layers.map((layer) => [spanLabel(layer.span), layer.worst]) },
  held_out: { title: "relative squared error", values: (point) => [["", point.held_out_error]] },
  residual: { title: "rms residual over rms signal", values: (point) => [["", point.measures.residual]] },
  correlation: { title: "cosine", linear: true, plain: true, values: (point) => [["", point.measures.correlation]] },
  nonzeros: { title: "non-zeros in a code", plain: true, values: (point) => [["", point.measures.nonzeros]] },
};

// Plotly reads tags and entities in a name.
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function curvesOf(run, index, x, axis, labels) {
  const curves = new Map();
  let stage = 1;
  for (const point of run.trace) {
    // A null breaks the line, since a new stage is another problem.
    if (point.stage !== stage) {
      for (const curve of curves.values()) {
        curve.x.push(null);
        curve.y.push(null);
      }
    }
    stage = point.stage;
    for (const [label, value] of axis.values(point)) {
      if (value === null || value === undefined) continue;
      if (!labels.includes(label)) labels.push(label);
      if (!curves.has(label)) {
        curves.set(label, {
          name: asText(label ? `${run.name}, ${label}` : run.name),
          x: [],
          y: [],
          mode: "lines+markers",
          line: { color: COLOURS[index % COLOURS.length], dash: DASHES[labels.indexOf(label) % DASHES.length], width: 2 },
          marker: { symbol: MARKERS[index % MARKERS.length], size: 6, maxdisplayed: 8 },
        });
      }
      curves.get(label).x.push(point[x]);
      curves.get(label).y.push(value);
    }
  }
  return [...curves.values()];
}

for (const chart of document.querySelectorAll(".chart")) {
  const axis = Y_AXES[chart.dataset.y];
  const labels = [];
  const layout = {
    margin: { t: 24, r: 8, b: 48, l: 64 },
    font: { family: "system-ui, sans-serif" },
    showlegend: true,
    legend: { orientation: "h", y: -0.2 },
    xaxis: { title: { text: X_TITLES[chart.dataset.x] }, rangemode: "tozero" },
    yaxis: { title: { text: axis.title }, type: axis.linear ? "linear" : "log", exponentformat: axis.plain ? "none" : "power", minorloglabels: "complete" },
  };
  const curves = runs.flatMap((run, index) => curvesOf(run, index, chart.dataset.x, axis, labels));
  Plotly.newPlot(chart, curves, layout, { responsive: true, displaylogo: false, showSendToCloud: false });
}
