// The SVG charts.

const MAX_LABEL_WIDTH = 340;
const SERIES_COLOR_COUNT = 8;
const DASH_PATTERNS = ["none", "7 4", "2 3"];
const renderChart = (title, width, height, ...shapes) =>
  svg("svg.chart", { width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": title }, shapes);
const renderChartLink = (filter, title, ...shapes) =>
  svg("a", { href: buildFilterUrl(filter) }, svg("title", title), shapes);

function getSeriesStyle(llm) {
  const index = llms.indexOf(llm);
  return {
    "--series": `var(--series-${index % SERIES_COLOR_COUNT})`,
    "--dashes": DASH_PATTERNS[index % DASH_PATTERNS.length],
  };
}

// Each entry has a `label`, an `llm`, an `answerCount`, and an `estimate` of [mean, lower, upper].
function renderIntervalChart(entries, title) {
  const labels = entries.map((entry) => entry.label);
  const { rows, left, bottom } = layOutRows(labels, MAX_LABEL_WIDTH, 8, 22);
  const axisWidth = 360;
  const scaleX = (fraction) => left + fraction * axisWidth;
  const grid = [0, 0.25, 0.5, 0.75, 1].map((fraction) => [
    svg("line.grid", { x1: scaleX(fraction), x2: scaleX(fraction), y1: 6, y2: bottom }),
    renderLabel("middle.faint", scaleX(fraction), bottom + 16, formatPercent(fraction)),
  ]);
  const marks = entries.map(({ llm, answerCount, estimate: [mean, lower, upper] }, index) => {
    const [y, style] = [rows[index].center, getSeriesStyle(llm)];
    return [
      rows[index].element,
      svg("line.whisker", { x1: scaleX(lower), x2: scaleX(upper), y1: y, y2: y, style }),
      svg("circle.dot", { cx: scaleX(mean), cy: y, r: 4.5, style }),
      renderLabel("faint", scaleX(1) + 12, y + 4, `n = ${formatInteger(answerCount)}`),
    ];
  });
  const axisTitle = svg("text.middle", { x: scaleX(0.5), y: bottom + 36 }, title);
  return renderChart(title, left + axisWidth + 84, bottom + 44, grid, marks, axisTitle);
}

// Each of `series` has an `llm`, an `answerCount`, and `values` from 0 to 1, one for each axis.
function renderRadarChart(problem, axes, series) {
  const [width, radius] = [296, 82];
  const titleLines = wrapLabel(problem, 230);
  const [centerX, centerY] = [width / 2, 136 + titleLines.length * LINE_HEIGHT];
  let legendBottom = centerY + radius + 44;
  const getAngle = (axis) => (2 * Math.PI * axis) / axes.length;
  const getPoint = (value, axis) => [
    centerX + radius * value * Math.sin(getAngle(axis)),
    centerY - radius * value * Math.cos(getAngle(axis)),
  ];
  // 0 is on an inner ring, so that the worst LLM still has a visible polygon.
  const getVertex = (value, axis) => getPoint(0.14 + 0.86 * value, axis).map((coordinate) => coordinate.toFixed(1));
  const formatPoints = (values) => values.map(getVertex).join(" ");
  const rings = [0, 0.5, 1].map((level) => svg("polygon.grid", { points: formatPoints(axes.map(() => level)) }));
  const spokes = axes.map((name, axis) => {
    const [[x1, y1], [x2, y2], [x, y]] = [getVertex(0, axis), getVertex(1, axis), getPoint(1.11, axis)];
    const anchor = Math.abs(x - centerX) < 5 ? "middle" : x < centerX ? "end" : "start";
    const lines = anchor === "middle" ? [getMetricLabel(name)] : getMetricLabel(name).split(" ");
    const top = y + 4 - 4 * Math.cos(getAngle(axis)) - 6 * (lines.length - 1);
    return [
      svg("line.grid", { x1, y1, x2, y2 }),
      lines.map((text, index) => renderLabel(`small.faint.${anchor}`, x, top + 12 * index, text)),
    ];
  });
  const polygons = series.map(({ llm, answerCount, values }) => {
    const [style, y, lines] = [getSeriesStyle(llm), legendBottom, wrapLabel(llm, 186)];
    legendBottom += lines.length * LINE_HEIGHT + 4;
    const title = [llm, ...axes.map((name, axis) => `${getMetricLabel(name)}: ${values[axis].toFixed(2)}`)].join("\n");
    return renderChartLink(
      { problem, llm },
      title,
      svg("polygon.area", { points: formatPoints(values), style }),
      svg("rect.hit", { x: 4, y: y - 12, width: width - 8, height: legendBottom - y }),
      svg("line.key", { x1: 8, x2: 34, y1: y - 4, y2: y - 4, style }),
      renderLines("", 42, y, lines),
      renderLabel("end.faint", width - 8, y, `n = ${formatInteger(answerCount)}`),
    );
  });
  const heading = renderLines("middle.title", centerX, 20, titleLines);
  const scale = series.length > 1 ? "Inner ring: worst LLM. Outer ring: best." : "Inner ring: score 0. Outer ring: 1.";
  const caption = renderLabel("middle.small.faint", centerX, legendBottom + 2, scale);
  return renderChart(
    `Radar of ${problem}`,
    width,
    legendBottom + 10,
    heading,
    rings,
    spokes,
    polygons.reverse(),
    caption,
  );
}

const renderShadedBox = (box, intensity) => [
  svg("rect.blank", box),
  svg(`rect.${intensity < 0 ? "negative" : "positive"}`, { ...box, "fill-opacity": Math.abs(intensity).toFixed(3) }),
];

// `legend` has [intensity, label] pairs.
// `getCell(row, column)` returns nothing, or a `text`, a `detail`, an `intensity` from -1 to 1, a `title`, the `filter`
// of its answers, and `isFlagged`.
function renderHeatmap(title, rowLabels, columnLabels, { getCell, cellWidth, legend, labelWidth = MAX_LABEL_WIDTH }) {
  const headingTexts = columnLabels.map((text) => truncateText(text, MAX_LABEL_LENGTH));
  const headingWidth = measureLabels(headingTexts);
  const isRotated = headingWidth > cellWidth - 6;
  const top = isRotated ? Math.ceil(headingWidth * 0.6) + 24 : 26;
  const { rows, left, bottom } = layOutRows(rowLabels, labelWidth, top, 42);
  const headings = headingTexts.map((text, index) => {
    const [x, y] = [left + (index + 0.5) * cellWidth, top - 9];
    return isRotated
      ? renderLabel("", x - 8, y, text, { transform: `rotate(-35 ${x - 8} ${y})` })
      : renderLabel("middle", x, y, text);
  });
  function renderCell(row, column) {
    const [x, { top: y, height, center }, cell] = [left + column * cellWidth, rows[row], getCell(row, column)];
    if (!cell) return null;
    const box = { x: x + 1.5, y: y + 1.5, width: cellWidth - 3, height: height - 3, rx: 4 };
    return renderChartLink(
      cell.filter,
      cell.title,
      renderShadedBox(box, cell.intensity ?? 0),
      cell.isFlagged && svg("rect.flagged", box),
      renderLabel("middle.value", x + cellWidth / 2, center - 2, cell.text + (cell.isFlagged ? " †" : "")),
      renderLabel("middle.small", x + cellWidth / 2, center + 12, cell.detail),
    );
  }
  const body = rows.map(({ element }, row) => [element, columnLabels.map((_, column) => renderCell(row, column))]);
  const overflow = isRotated ? Math.max(Math.ceil(headingWidth * 0.82 - cellWidth / 2), 0) : 0;
  const swatches = legend.map(([intensity, text], index) => [
    renderShadedBox({ x: left + 2 + index * 36, y: bottom + 28, width: 36, height: 18 }, intensity),
    renderLabel("middle.small", left + 20 + index * 36, bottom + 41, text),
  ]);
  const width = left + Math.max(columnLabels.length * cellWidth + overflow, measureLabels([title]), legend.length * 36);
  const caption = renderLabel("faint", left + 2, bottom + 19, title);
  return renderChart(title, width + 8, bottom + 52, headings, body, caption, swatches);
}
