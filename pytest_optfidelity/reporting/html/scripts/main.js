// Renders the sections, and applies the initial URL.

function renderSetupSection() {
  if (data.configurations.length === 0) return null;
  const createTextColumn = (label, index, className) => ({ label, className, getValue: (row) => row[index] || null });
  const columns = [
    createTextColumn("LLM", 0, "name"),
    createTextColumn("Model", 1, "name"),
    createTextColumn("Parameters", 2, "prose"),
    createTextColumn("Judging", 3, "prose"),
    createTextColumn("Version", 4),
    createNumberColumn("Answers", (row) => row[5]),
  ];
  const table = renderTable("setup", data.configurations, columns, { getFilter: ([llm]) => ({ llm }) });
  const note = renderNote(
    "Each answer has its parameters, its versions and the hashes of its spec and prompt, under “Provenance”.",
  );
  return renderSection("setup", "Setup", html("div.card", table, note));
}

const sections = [
  renderOutcomeSection(),
  renderLeaderboardSection(),
  renderBaselineSection(),
  renderProblemsSection(),
  renderPromptsSection(),
  renderCorrelationSection(),
  renderFaultsSection(),
  renderAnswersSection(),
  renderSetupSection(),
].filter(Boolean);

setChildren(document.querySelector("main"), sections);
setChildren(
  document.querySelector("nav"),
  sections.map(({ id, dataset }) => html("a", { href: `#${id}` }, dataset.title ?? "Outcome")),
);

applyUrl({ isInitial: true });
