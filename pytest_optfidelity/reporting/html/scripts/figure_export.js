// Saves a chart as a standalone file: in light colors, with its styles inlined and its links removed.

const INLINED_STYLES = [
  "fill",
  "fill-opacity",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "stroke-linejoin",
  "font-size",
  "font-weight",
  "text-anchor",
];
const PNG_SCALE = 4;
// Browsers limit the size of a canvas.
const MAX_PNG_LENGTH = 16_000;
const MAX_FIGURE_ROW_COUNT = 200;

function serializeChart(chart) {
  const clone = chart.cloneNode(true);
  const container = document.body.appendChild(html("div.paper", clone));
  const shapes = [...clone.querySelectorAll("rect, line, circle, polygon, text")];
  const styles = shapes.map((shape) =>
    INLINED_STYLES.map((name) => [name, getComputedStyle(shape).getPropertyValue(name)]),
  );
  container.remove();
  shapes.forEach((shape, index) => styles[index].forEach((entry) => shape.setAttribute(...entry)));
  clone.querySelectorAll("title, .hit").forEach((element) => element.remove());
  clone.querySelectorAll("a").forEach((anchor) => anchor.replaceWith(...anchor.childNodes));
  for (const element of [clone, ...shapes]) ["class", "style"].forEach((name) => element.removeAttribute(name));
  clone.prepend(svg("rect", { width: "100%", height: "100%", fill: "white" }));
  clone.setAttribute("font-family", "Helvetica, Arial, sans-serif");
  return new XMLSerializer().serializeToString(clone).toWellFormed();
}

async function rasterizeSvg(markup) {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(markup)}` });
  await image.decode();
  const scale = Math.min(PNG_SCALE, MAX_PNG_LENGTH / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

const renderFigureExport = (name, getChart) =>
  renderSaveButtons("Save figure", name, {
    SVG: ["svg", () => new Blob([serializeChart(getChart())], { type: "image/svg+xml" })],
    PNG: ["png", () => rasterizeSvg(serializeChart(getChart()))],
  });

// Returns the rows that fit in a saved figure, and `caption` with a remark if some do not.
const limitFigureRows = (rows, caption) => [
  rows.slice(0, MAX_FIGURE_ROW_COUNT),
  rows.length > MAX_FIGURE_ROW_COUNT
    ? `${caption} (first ${formatProportion(MAX_FIGURE_ROW_COUNT, rows.length)} rows)`
    : caption,
];

const renderFigure = (name, chart, getSavedChart = () => chart) =>
  html("figure", html("div.scroll", chart), renderFigureExport(name, getSavedChart));
