// The list of answers. Its filter is stored in the URL, so that Back works and a view can be shared.

const formatFault = ([kind, component]) => (kind === component ? kind : `${kind} ${component}`.trim());
const hasMetric = (answer, metric) => answer.values[data.metrics.indexOf(metric)] != null;
const getAnswerSearchText = (answer) =>
  [answer.problem, answer.llm, answer.prompt, answer.state, ...answer.faults.map(formatFault)].join(" ").toLowerCase();
const getUniqueValues = (values) => [...new Set(values)].filter(Boolean);
const createFieldFilter = (key, placeholder, options) => ({
  placeholder,
  options,
  matches: (answer, value) => answer[key] === value,
});

// A filter with `options` has a select element. The others are set by links, and displayed as chips.
const FILTERS = {
  problem: createFieldFilter("problem", "All problems", [...problemsByName.keys()]),
  llm: createFieldFilter("llm", "All LLMs", llms),
  prompt: createFieldFilter("prompt", "All prompts", prompts),
  state: createFieldFilter("state", "All verdicts", presentStates),
  passed: {
    placeholder: "Passed or not",
    options: data.has.pass_rates ? ["passed", "not passed"] : [],
    matches: (answer, value) => answer.accepted === (value === "passed"),
  },
  difficulty: {
    placeholder: "All difficulties",
    options: getUniqueValues(data.problems.map((problem) => problem.difficulty)),
    matches: (answer, value) => problemsByName.get(answer.problem).difficulty === value,
  },
  tag: {
    placeholder: "All tags",
    options: getUniqueValues(data.problems.flatMap((problem) => problem.tags)).sort(),
    matches: (answer, value) => problemsByName.get(answer.problem).tags.includes(value),
  },
  text: {
    matches: (answer, value) =>
      value
        .toLowerCase()
        .split(/\s+/)
        .every((term) => getAnswerSearchText(answer).includes(term)),
  },
  fault: {
    formatChip: (value) => value,
    matches: (answer, value) => answer.faults.some((fault) => formatFault(fault) === value),
  },
  family: {
    formatChip: (value) => `${value} is wrong or unreadable`,
    matches: (answer, value) => answer.faults.some(([kind, component]) => component === value || kind === "unreadable"),
  },
  optimum: {
    formatChip: (value) => (value === "right" ? "right optimum" : "right optimum, wrong model"),
    matches: (answer, value) => (value === "right" ? answer.hasCorrectOptimum : answer.hasWrongModel),
  },
  first: { formatChip: (value) => `has ${getMetricLabel(value)}`, matches: hasMetric },
  second: { formatChip: (value) => `has ${getMetricLabel(value)}`, matches: hasMetric },
};

const answerList = {
  filter: {},
  order: {},
  table: null,
  chips: html("div.tools"),
  body: html("div"),
  selects: {},
  searchBox: null,
};

function filterAnswers(filter) {
  const conditions = Object.entries(filter).filter(([name, value]) => value && Object.hasOwn(FILTERS, name));
  return answers.filter((answer) => conditions.every(([name, value]) => FILTERS[name].matches(answer, value)));
}

function updateAnswerList(filter) {
  const matches = filterAnswers(filter);
  for (const [name, select] of Object.entries(answerList.selects)) select.setValue(filter[name] ?? "");
  answerList.searchBox.value = filter.text ?? "";
  const chips = Object.keys(FILTERS)
    .filter((name) => filter[name] && FILTERS[name].formatChip)
    .map((name) =>
      renderButton(`${FILTERS[name].formatChip(filter[name])} ×`, () => navigateToFilter({ ...filter, [name]: "" }), {
        class: "chip",
      }),
    );
  setChildren(
    answerList.chips,
    html("b", { role: "status" }, `${formatInteger(matches.length)} of ${formatCount(answers.length, "answer")}`),
    chips,
    Object.values(filter).some(Boolean) && renderButton("Clear filters", () => navigateToFilter({})),
  );
  const formatFaults = (answer) => answer.faults.map(formatFault).join(", ");
  const columns = [
    createNameColumn("Problem", "problem"),
    data.has.verdicts && {
      label: "Verdict",
      getValue: (answer) => answer.state,
      renderCell: (answer) => renderBadge(answer.state),
    },
    createNameColumn("LLM", "llm"),
    createNameColumn("Prompt", "prompt"),
    answers.some((answer) => answer.sample) && createNumberColumn("Sample", (answer) => answer.sample),
    data.has.pass_rates && { label: "Passed", getValue: (answer) => (answer.accepted ? "yes" : "no") },
    data.has.findings && {
      label: "Faults",
      className: "prose",
      getValue: formatFaults,
      renderCell: (answer) => truncateText(formatFaults(answer), 80) || EMPTY_CELL,
    },
    ...data.metrics.map((name, index) => createNumberColumn(getMetricLabel(name), (answer) => answer.values[index])),
  ];
  const options = {
    getUrl: (answer) => `#answer?row=${answer.row}`,
    pageSize: 20,
    isSearchable: false,
    order: answerList.order,
  };
  Object.assign(answerList, { filter, table: renderTable("answers", matches, columns, options) });
  setChildren(answerList.body, answerList.table);
}

function renderAnswersSection() {
  const createSetter = (name) => (value) => navigateToFilter({ ...answerList.filter, [name]: value });
  for (const [name, { placeholder, options }] of Object.entries(FILTERS)) {
    if (options?.length > Number(name !== "tag")) {
      answerList.selects[name] = renderSelect(
        placeholder,
        [["", placeholder], ...options.map((option) => [option, option])],
        createSetter(name),
      );
    }
  }
  const oninput = (event) => createSetter("text")(event.target.value);
  answerList.searchBox = html("input", {
    type: "search",
    placeholder: "Names and faults…",
    "aria-label": "Filter answers",
    oninput,
  });
  updateAnswerList({});
  const tools = html("div.tools", Object.values(answerList.selects), answerList.searchBox);
  return renderSection("answers", "Answers", html("div.card", tools, answerList.chips, answerList.body));
}
