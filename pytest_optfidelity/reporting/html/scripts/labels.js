// Measures and wraps the text of charts.

const MAX_LABEL_LENGTH = 200;
const LINE_HEIGHT = 14;
const measureContext = new OffscreenCanvas(1, 1).getContext("2d");
measureContext.font = "12px Helvetica, Arial, sans-serif";

const measureText = (text) => measureContext.measureText(escapeControlCharacters(text)).width;
const measureLabels = (labels) => Math.ceil(Math.max(0, ...labels.map(measureText)));

// Returns the lines of `text`, each at most `maxWidth` wide. It breaks after a separator where it can.
function wrapLabel(text, maxWidth) {
  const words = truncateText(text, MAX_LABEL_LENGTH).split(/(?<=[\s_/-])/u);
  const lines = [""];
  for (const part of words.flatMap((word) => (measureText(word) > maxWidth ? [...word] : word))) {
    if (lines.at(-1) && measureText(lines.at(-1) + part) > maxWidth) lines.push("");
    lines[lines.length - 1] += part;
  }
  return lines;
}

const renderLabel = (className, x, y, text, attributes) => svg(`text.${className}`, { x, y, ...attributes }, text);

// `y` is the baseline of the first of `lines`.
const renderLines = (className, x, y, lines) =>
  renderLabel(
    className,
    x,
    y,
    lines.map((line, index) => svg("tspan", { x, y: y + index * LINE_HEIGHT }, line)),
  );

// Lays out a column of right-aligned row labels. Each row has its `top`, `height`, `center` and label `element`.
function layOutRows(labels, maxWidth, top, minHeight) {
  const wrapped = labels.map((label) => wrapLabel(label, maxWidth));
  const left = measureLabels(wrapped.flat()) + 20;
  let bottom = top;
  const rows = wrapped.map((lines) => {
    const height = Math.max(minHeight, lines.length * LINE_HEIGHT + 8);
    const center = bottom + height / 2;
    const element = renderLines("end", left - 10, center + 4 - ((lines.length - 1) * LINE_HEIGHT) / 2, lines);
    bottom += height;
    return { top: bottom - height, height, center, element };
  });
  return { rows, left, bottom };
}
