// The study's analysis: each problem's best LLM and prompt, radar chart and means; the heatmap; and the correlations.

const MAX_TIED_NAME_COUNT = 3;
const MIN_AXIS_COUNT = 3;
// A problem with only undecided or truncated answers has no statistics.
const analyzedProblems = data.problems.filter((problem) => problem.means.length > 0);
const getProblemSearchText = (problem) => [problem.name, problem.difficulty, ...problem.tags].join(" ");

function createBestColumn(label, key, filterKeys) {
  function getValue({
    best: {
      [key]: [names, candidateCount],
    },
  }) {
    if (candidateCount > 1 && names.length === candidateCount) return `All ${candidateCount} tie`;
    const omittedCount = names.length - MAX_TIED_NAME_COUNT;
    const listed = names.slice(0, MAX_TIED_NAME_COUNT).map((parts) => parts.join(" with "));
    return listed.join(", ") + (omittedCount > 0 ? ` and ${omittedCount} more` : "");
  }
  function renderCell(problem) {
    const [names, , answerCount, passedCount, score] = problem.best[key];
    const details = [
      data.has.pass_rates ? `${formatProportion(passedCount, answerCount)} passed` : formatCount(answerCount, "answer"),
      data.has.scores && `score ${formatPercent(score)}`,
    ];
    return appendDetail(getValue(problem), (names.length > 1 ? "each: " : "") + details.filter(Boolean).join(", "));
  }
  function getFilter({
    name,
    best: {
      [key]: [names],
    },
  }) {
    const getSharedName = (index) =>
      names.every((parts) => parts[index] === names[0][index]) ? names[0][index] : null;
    return {
      problem: name,
      ...Object.fromEntries(filterKeys.map((filterKey, index) => [filterKey, getSharedName(index)])),
    };
  }
  return { label, className: "prose", getValue, renderCell, getFilter };
}

function renderBestCard() {
  const columns = [
    {
      ...createNameColumn("Problem", "name"),
      renderCell: (problem) => appendDetail(renderName(problem.name), problem.difficulty),
    },
    createBestColumn("LLM", "llm", ["llm"]),
    createBestColumn("Prompt", "prompt", ["prompt"]),
    createBestColumn("LLM and prompt", "pair", ["llm", "prompt"]),
  ];
  const table = renderTable("problems", analyzedProblems, columns, {
    getFilter: ({ name }) => ({ problem: name }),
    pageSize: 8,
  });
  return renderCard("The best LLM and prompt for each problem", null, table);
}

function renderRadarFigure(problem) {
  const selectAxes = (items) => items.filter((_, axis) => problem.radar.every(([, , values]) => values[axis] != null));
  const series = problem.radar.map(([llm, answerCount, values]) => ({ llm, answerCount, values: selectAxes(values) }));
  series.sort((first, second) => llms.indexOf(first.llm) - llms.indexOf(second.llm));
  return renderFigure(`radar ${problem.name}`, renderRadarChart(problem.name, selectAxes(data.axes), series));
}

function renderRadarCard() {
  const description =
    llms.length > 1
      ? "Each metric is averaged over prompts and scaled from the worst LLM, at the inner ring, to the best. Errors are inverted, so outward is better. Efficiency combines latency and tokens."
      : "With one LLM there is nothing to scale against, so each axis is the metric's own score. Outward is better.";
  const renderPage = (problems) => html("div.radars", problems.map(renderRadarFigure));
  const options = { pageSize: 4, renderPage, getSearchText: getProblemSearchText, label: "radar charts" };
  return (
    data.axes.length > MIN_AXIS_COUNT &&
    renderCard("Radar charts", description, renderPaginated(analyzedProblems, options))
  );
}

function createMeanColumn(metric, index) {
  function renderCell({ means, valueCounts, answerCount }) {
    const missingCount = answerCount - valueCounts[index];
    return appendDetail(
      formatNumber(means[index]),
      missingCount > 0 && answerCount > 1 && `${formatInteger(missingCount)} missing`,
      "warning",
    );
  }
  return { ...createNumberColumn(getMetricLabel(metric), (row) => row.means[index], renderCell), title: metric };
}

function renderMeansTable(problem) {
  const rows = problem.means.map(([llm, prompt, answerCount, passedCount, score, means, valueCounts]) => ({
    llm,
    prompt,
    answerCount,
    passedCount,
    score,
    means,
    valueCounts,
  }));
  const columns = [
    createNameColumn("LLM", "llm"),
    createNameColumn("Prompt", "prompt"),
    data.has.pass_rates
      ? createNumberColumn(
          "Passed",
          (row) => row.passedCount / row.answerCount,
          (row) => formatProportion(row.passedCount, row.answerCount),
        )
      : createNumberColumn("Answers", (row) => row.answerCount),
    data.has.scores &&
      createNumberColumn(
        "Score",
        (row) => row.score,
        (row) => formatPercent(row.score),
      ),
    ...data.metrics.map(createMeanColumn),
  ];
  const getFilter = ({ llm, prompt }) => ({ problem: problem.name, llm, prompt });
  return renderTable(`metrics of ${problem.name}`, rows, columns, { getFilter, pageSize: 18 });
}

function renderMeansCard() {
  const body = html("div", renderMeansTable(analyzedProblems[0]));
  const options = analyzedProblems.map(({ name }) => [name, name]);
  return renderCard(
    [
      "Metrics of ",
      renderSelect("Problem", options, (name) => setChildren(body, renderMeansTable(problemsByName.get(name)))),
    ],
    "Means over samples. A missing value counts as 0 in a precision or recall, and otherwise as the problem's worst value. A dash means that there is no such value.",
    body,
  );
}

const renderProblemsSection = () =>
  analyzedProblems.length > 0 &&
  renderSection("problems", "Problems", renderBestCard(), renderRadarCard(), renderMeansCard());

function renderPromptHeatmap(problems, title, labelWidth) {
  function getCell(row, column) {
    const { name, heatmap } = problems[row];
    const [prompt, answerCount, value] = heatmap.find(([candidate]) => candidate === prompts[column]) ?? [];
    if (value == null) return null;
    return {
      text: formatPercent(value),
      detail: `n = ${formatInteger(answerCount)}`,
      intensity: value ** 2,
      title: `${name} with ${prompt}`,
      filter: { problem: name, prompt },
    };
  }
  const names = problems.map((problem) => problem.name);
  const legend = [0, 0.25, 0.5, 0.75, 1].map((value) => [value ** 2, formatPercent(value)]);
  return renderHeatmap(title, names, prompts, {
    getCell,
    cellWidth: prompts.length > 8 ? 64 : 104,
    legend,
    labelWidth,
  });
}

function renderPromptFigure(pageProblems, matchingProblems) {
  const title = "Normalised score";
  return renderFigure(
    "prompt heatmap",
    renderPromptHeatmap(pageProblems, title, Math.min(innerWidth / 3, MAX_LABEL_WIDTH)),
    () => renderPromptHeatmap(...limitFigureRows(matchingProblems, title)),
  );
}

function renderPromptsSection() {
  if (!data.has.scores || analyzedProblems.length === 0) return null;
  const description =
    "From 0 to 100: the radar's axes, scaled from the worst to the best LLM and prompt of each problem, then averaged over LLMs and axes. Compare along a row, not down a column.";
  const options = {
    pageSize: 12,
    renderPage: renderPromptFigure,
    getSearchText: getProblemSearchText,
    label: "the prompt heatmap",
  };
  return renderSection(
    "prompts",
    "Prompts",
    renderCard("Problem by prompt", description, renderPaginated(analyzedProblems, options)),
  );
}

const getPairFilter = ({ first, second }) => ({ first, second });

// Returns the coefficient without the influential row and that row's name, or null if there is no such row.
function describeInfluence({ influential_row: row, pearson_without: coefficient }) {
  if (row == null) return null;
  const { problem, llm, prompt } = answers[row];
  return [
    `${coefficient == null ? "Undefined" : formatCoefficient(coefficient)} without one row`,
    `${problem}, ${llm}, ${prompt}`,
  ];
}

function renderCorrelationHeatmap(metrics) {
  const [rows, columns] = [metrics.slice(1), metrics.slice(0, -1)];
  function getCell(row, column) {
    const pair = data.correlations.find(({ first, second }) => first === columns[column] && second === rows[row]);
    if (!pair) return null;
    const titleLines = [
      `${getMetricLabel(pair.first)} with ${getMetricLabel(pair.second)}, over ${formatCount(pair.row_count, "row")}`,
      `Pearson ${formatCoefficient(pair.pearson)}, Spearman ${formatCoefficient(pair.spearman)}`,
      describeInfluence(pair)?.join(": "),
    ];
    return {
      text: formatCoefficient(pair.pearson),
      detail: pair.spearman == null ? "" : `${formatCoefficient(pair.spearman)} · ${formatInteger(pair.row_count)}`,
      intensity: pair.pearson,
      title: titleLines.filter(Boolean).join("\n"),
      isFlagged: pair.influential_row != null,
      filter: getPairFilter(pair),
    };
  }
  const title = "Pearson's r. Below it: Spearman's ρ · number of rows. † depends on one outlier.";
  const legend = [-1, -0.5, 0, 0.5, 1].map((value) => [value, useMinusSign(String(value))]);
  return renderFigure(
    "correlation heatmap",
    renderHeatmap(title, rows.map(getMetricLabel), columns.map(getMetricLabel), { getCell, cellWidth: 96, legend }),
  );
}

function renderCorrelationTable(pairs) {
  const createMetricColumn = (label, key) => ({
    label,
    className: "name",
    getValue: (pair) => getMetricLabel(pair[key]),
  });
  const createCoefficientColumn = (label, key) =>
    createNumberColumn(
      label,
      (pair) => pair[key],
      (pair) => formatCoefficient(pair[key]),
    );
  function renderInfluence(pair) {
    const [effect, rowName] = describeInfluence(pair) ?? [];
    return effect && appendDetail(html("b.warning", "† ", effect), rowName);
  }
  const columns = [
    createMetricColumn("Metric", "first"),
    createMetricColumn("With", "second"),
    createCoefficientColumn("Pearson", "pearson"),
    createCoefficientColumn("Spearman", "spearman"),
    createNumberColumn("Rows", (pair) => pair.row_count),
    {
      label: "Depends on one outlier",
      className: "prose",
      getValue: (pair) => describeInfluence(pair)?.join(" "),
      renderCell: renderInfluence,
      getFilter: (pair) => (pair.influential_row == null ? getPairFilter(pair) : null),
    },
  ];
  const rows = pairs.toSorted((first, second) => Math.abs(second.pearson) - Math.abs(first.pearson));
  const getUrl = (pair) => `#answer?row=${pair.influential_row}`;
  return renderTable("correlations", rows, columns, { getFilter: getPairFilter, getUrl, pageSize: 8 });
}

function renderCorrelationSection() {
  const pairs = data.correlations.filter((pair) => pair.pearson != null);
  if (pairs.length === 0) {
    const message = "Nothing to correlate: a correlation needs two metrics that vary over three or more answers.";
    return renderSection("correlation", "Correlation", html("div.card", html("p.empty", message)));
  }
  const metrics = data.metrics.filter((name) => pairs.some(({ first, second }) => name === first || name === second));
  const omittedLabels = data.metrics.filter((name) => !metrics.includes(name)).map(getMetricLabel);
  const heatmapCard = renderCard(
    "Between metrics",
    `Pearson's r, above Spearman's ρ and the number of rows that have both values. † marks a coefficient that depends on one outlier: without it, r moves by ${data.influence_threshold} or more.`,
    renderCorrelationHeatmap(metrics),
    omittedLabels.length > 0 &&
      renderNote(`Omitted, because they are constant or have too few values: ${omittedLabels.join(", ")}.`),
  );
  return renderSection(
    "correlation",
    "Correlation",
    heatmapCard,
    renderCard("All pairs, strongest first", null, renderCorrelationTable(pairs)),
  );
}
