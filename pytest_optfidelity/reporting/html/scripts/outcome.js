// The first screen: the outcome, the gates, the comparison with the baseline, and the leaderboard.

const UNATTRIBUTED_LABEL = "Not the LLM's fault";

function renderOutcomeSection() {
  const { status, outcome, scope } = data.headline;
  const renderTile = (label, filter) =>
    html("a.tile", { href: buildFilterUrl(filter) }, html("b", formatInteger(filterAnswers(filter).length)), label);
  const renderStateTiles = (states) =>
    states
      .filter((state) => state !== "no verdict")
      .map((state) => renderTile([html(`i.swatch.${toClassName(state)}`), state], { state }));
  const renderTileGroup = (label, tiles) =>
    tiles.length > 0 &&
    html("div", { role: "group", "aria-label": label }, html("small", label), html("div.tiles", tiles));
  const optimumTiles =
    data.optima.length > 0 ? [renderTile("right optimum, wrong model", { optimum: "wrong model" })] : [];
  const gates = data.gates.map((gate) =>
    html("li", renderBadge(gate.outcome), html("b", gate.name), renderMessage(gate.message)),
  );
  const headline = html(
    "div.headline",
    html("div", html("h1", status), html("p", outcome), renderNote(scope)),
    renderTileGroup("Verdicts", renderStateTiles(attributedStates)),
    renderTileGroup(UNATTRIBUTED_LABEL, renderStateTiles(unattributedStates)),
    renderTileGroup("Missed by comparing optima", optimumTiles),
  );
  const caveats = data.caveats.length > 0 && renderNote(data.caveats.join(" "));
  const card = html(
    `div.card.outcome.${status.toLowerCase()}`,
    headline,
    caveats,
    gates.length > 0 && html("ul.gates", gates),
  );
  return html("section", { id: "outcome" }, card);
}

function renderChangesCard(title, worse, better, measure, extraColumn) {
  const rows = [
    ...worse.map((change) => ({ ...change, direction: change.collapsed ? "collapsed" : "worse" })),
    ...better.map((change) => ({ ...change, direction: "better" })),
  ];
  const createProportionColumn = (label, key) =>
    createNumberColumn(
      label,
      (row) => row[key][0] / row[key][1],
      (row) => formatProportion(...row[key]),
    );
  // A comparison of two prompts or LLMs can name one that the report lacks.
  const getFilter = ({ problem, llm, prompt }) => ({
    problem,
    llm: llms.includes(llm) ? llm : null,
    prompt: prompts.includes(prompt) ? prompt : null,
  });
  const columns = [
    { label: "Change", getValue: (row) => row.direction, renderCell: (row) => renderBadge(row.direction) },
    createNameColumn("Problem", "problem"),
    extraColumn,
    createNameColumn("LLM", "llm"),
    createNameColumn("Prompt", "prompt"),
    createProportionColumn(`${measure} before`, "before"),
    createProportionColumn(`${measure} now`, "after"),
  ];
  return rows.length > 0 && renderCard(title, null, renderTable(title, rows, columns, { getFilter, pageSize: 6 }));
}

function renderBaselineSection() {
  const comparison = data.gates.find((gate) => gate.comparison)?.comparison;
  if (!comparison) return null;
  const { before, after, pairs, p_value: pValue, notes, worse_families: worse, better_families: better } = comparison;
  return renderSection(
    "baseline",
    "Baseline",
    html(
      "p",
      `Correct answers went from ${formatProportion(...before)} to ${formatProportion(...after)}, over ${formatCount(pairs, "pair")} of tests`,
      pValue == null ? "." : ` (p = ${Number(pValue.toPrecision(2))}).`,
    ),
    renderList(notes.map(renderMessage)),
    renderChangesCard("Problems that changed", comparison.worse, comparison.better, "Correct"),
    renderChangesCard("Families that changed", worse, better, "Wrong", createNameColumn("Family", "component")),
  );
}

function createEstimateColumn(label, key, unit, hasBar) {
  function renderCell(row) {
    if (!row[key]) return null;
    const [mean, lower, upper] = row[key];
    const style = { "--mean": mean, "--low": lower, "--high": upper, ...getSeriesStyle(row.llm) };
    return html(
      "span.estimate",
      html("b", formatPercent(mean) + unit),
      hasBar && html("span.interval", { style }),
      html("small", `${Math.round(100 * lower)}–${Math.round(100 * upper)}`),
    );
  }
  const exports = Object.fromEntries(
    ["", ", lower", ", upper"].map((suffix, index) => [label + suffix, (row) => row[key]?.[index]]),
  );
  return { label, getValue: exports[label], renderCell, exports };
}

function renderVerdictBar(counts, allStates) {
  const states = allStates.filter((state) => counts[state]);
  if (states.length === 0) return null;
  const title = states.map((state) => `${formatInteger(counts[state])} ${state}`).join(", ");
  const segments = states.map((state) =>
    html(`i.${toClassName(state)}`, { style: { "flex-grow": counts[state] } }, formatInteger(counts[state])),
  );
  return html("span.verdicts", { title, role: "img", "aria-label": title }, segments);
}

function createStateColumn(label, states, sortStates, className) {
  const getCount = (row, state) => row.state_counts[state] ?? 0;
  return {
    label,
    className,
    getValue: (row) => sortStates.reduce((sum, state) => sum + getCount(row, state), 0) / row.answer_count,
    renderCell: (row) => renderVerdictBar(row.state_counts, states),
    exports: Object.fromEntries(states.map((state) => [state, (row) => getCount(row, state)])),
  };
}

function renderRankingCard(title, ranking, description) {
  const isByPrompt = ranking[0].prompt != null;
  const [key, measure] = data.has.pass_rates ? ["pass_rate", "Pass rate (%)"] : ["score", "Score"];
  function renderRankingChart() {
    const entries = table
      .filterItems()
      .filter((row) => row[key])
      .map((row) => ({
        llm: row.llm,
        answerCount: row.counted_answer_count,
        estimate: row[key],
        label: isByPrompt ? `${row.llm}, ${row.prompt}` : row.llm,
      }));
    return renderIntervalChart(...limitFigureRows(entries, `${measure}, with 95% intervals`));
  }
  const formatCoverage = (row) =>
    row.problem_count < data.problems.length && `${formatProportion(row.problem_count, data.problems.length)} problems`;
  const columns = [
    createNumberColumn("#", (row) => row.rank),
    createNameColumn("LLM", "llm"),
    isByPrompt && createNameColumn("Prompt", "prompt"),
    data.has.pass_rates && createEstimateColumn("Pass rate", "pass_rate", "%", true),
    ranking.some((row) => row.optimum_correct) &&
      createPercentColumn("Optimum correct", ({ optimum_correct: counts }) => counts && counts[0] / counts[1]),
    ranking.some((row) => row.pass_at_k != null) &&
      createPercentColumn(`pass@${data.min_sample_count}`, (row) => row.pass_at_k),
    data.has.scores && createEstimateColumn("Score", "score", "", !data.has.pass_rates),
    createNumberColumn(
      "Answers",
      (row) => row.answer_count,
      (row) => appendDetail(formatInteger(row.answer_count), formatCoverage(row), "warning"),
    ),
    !data.has.verdicts && createNumberColumn("Missing a value", (row) => row.incomplete_count),
    data.has.verdicts && createStateColumn("Verdicts", attributedStates, ["equivalent", "optimum matches"]),
    unattributedStates.length > 0 &&
      createStateColumn(UNATTRIBUTED_LABEL, unattributedStates, unattributedStates, "narrow"),
  ];
  const footer = ranking.some((row) => row[key]) && renderFigureExport(`leaderboard ${title}`, renderRankingChart);
  const table = renderTable(title, ranking, columns, {
    getFilter: ({ llm, prompt }) => ({ llm, prompt }),
    pageSize: 18,
    footer,
  });
  return renderCard(title, null, table, description && renderNote(description));
}

function renderLeaderboardSection() {
  const description = [
    `Ranked by ${data.has.pass_rates ? "pass rate, then by " : ""}score. `,
    "The score, from 0 to 100, averages the precisions and recalls with the gap and the RMSEs, each taken against the worst ",
    "answer to its problem. A missing value scores 0. The 95% confidence intervals account for correlation between answers to one problem.",
  ];
  const hasBothRankings = llms.length > 1 && data.pair_ranking.length > llms.length;
  return renderSection(
    "leaderboard",
    "Leaderboard",
    hasBothRankings && renderRankingCard("By LLM", data.llm_ranking),
    renderRankingCard("By LLM and prompt", data.pair_ranking, description),
  );
}
