// The most frequent faults, the constraint families that each LLM gets wrong, and correct optima from wrong models.

function renderFaultCountsCard() {
  const getLabel = ({ kind, component }) => formatFault([kind, component]);
  const formatProblems = ({ problems }) => [
    renderName(problems[0]),
    problems.length > 1 && ` and ${formatInteger(problems.length - 1)} more`,
  ];
  const renderFault = (fault) => [renderBadge(fault.kind), fault.component !== fault.kind && fault.component];
  const columns = [
    createNumberColumn("Answers", (fault) => fault.answer_count),
    { label: "Fault", className: "name", getValue: getLabel, renderCell: renderFault },
    { label: "In", className: "name", getValue: (fault) => fault.problems.join(" "), renderCell: formatProblems },
    {
      label: "Example",
      className: "prose",
      getValue: (fault) => fault.example,
      renderCell: (fault) => renderMessage(fault.example),
    },
  ];
  const options = { getFilter: (fault) => ({ fault: getLabel(fault) }), pageSize: 8 };
  const content = data.faults.length
    ? renderTable("faults", data.faults, columns, options)
    : html("p.empty", "No answer has a fault.");
  return renderCard("Most frequent faults", null, content);
}

function createFamilyColumn(llm) {
  const getCounts = ({ counts_by_llm: counts }) => (Object.hasOwn(counts, llm) ? counts[llm] : []);
  function getValue(family) {
    const [wrongCount, unreadableCount, total] = getCounts(family);
    return total ? (wrongCount + unreadableCount) / total : null;
  }
  function renderCell(family) {
    const [wrongCount, unreadableCount, total] = getCounts(family);
    return (
      total &&
      appendDetail(
        formatProportion(wrongCount, total),
        unreadableCount > 0 && `and ${formatInteger(unreadableCount)} unreadable`,
      )
    );
  }
  const getFilter = (family) => ({ problem: family.problem, llm, family: getValue(family) ? family.component : null });
  return {
    label: llm,
    className: "number.shaded",
    getValue,
    renderCell,
    getFilter,
    getShade: (family) => getValue(family) ?? 0,
  };
}

function renderFamiliesCard() {
  if (data.families.length === 0) return null;
  const columns = [
    createNameColumn("Problem", "problem"),
    createNameColumn("Family", "component"),
    ...llms.map(createFamilyColumn),
  ];
  return renderCard(
    "Constraint families that each LLM gets wrong",
    "Answers that lack or alter one of the reference's constraints, domains or its objective. Unreadable answers are counted separately, and add to the shading.",
    renderTable("families", data.families, columns, {
      getFilter: ({ problem, component }) => ({ problem, family: component }),
    }),
  );
}

function renderOptimaCard() {
  if (data.optima.length === 0) return null;
  const description = data.has.verdicts
    ? "A check of the optimum alone would pass these answers, though their models are shown to differ from the reference."
    : "These results have no verdicts, so a model counts as wrong when its constraint recall is below 1 or an RMSE is above 0.";
  const createFilterGetter =
    (optimum) =>
    ({ llm }) => ({ llm, optimum });
  const getFraction = (row) => (row.correct_optimum_count ? row.wrong_model_count / row.correct_optimum_count : null);
  const renderWrongCount = ({ wrong_model_count: count, restricted_count: restrictedCount }) =>
    appendDetail(
      formatInteger(count),
      restrictedCount > 0 && `${formatInteger(restrictedCount)} with an optimum on every instance`,
    );
  const getFilter = createFilterGetter("wrong model");
  const columns = [
    createNameColumn("LLM", "llm"),
    createNumberColumn("Answers", (row) => row.answer_count),
    {
      ...createNumberColumn("Right optimum", (row) => row.correct_optimum_count),
      getFilter: createFilterGetter("right"),
    },
    { ...createNumberColumn("Of those, wrong model", (row) => row.wrong_model_count, renderWrongCount), getFilter },
    {
      ...createPercentColumn("Share", getFraction),
      className: "number.shaded",
      getShade: (row) => getFraction(row) ?? 0,
      getFilter,
    },
  ];
  const rows = llms.map((llm) => data.optima.find((row) => row.llm === llm));
  return renderCard(
    "Right optimum, wrong model",
    description,
    renderTable("right optima", rows, columns, { getFilter: createFilterGetter(null) }),
  );
}

const renderFaultsSection = () =>
  renderSection(
    "faults",
    "Faults",
    data.has.findings
      ? [renderFamiliesCard(), renderFaultCountsCard()]
      : renderNote(
          "A table of metrics has no findings. Build the report from results.jsonl to see which families are missed.",
        ),
    renderOptimaCard(),
  );
