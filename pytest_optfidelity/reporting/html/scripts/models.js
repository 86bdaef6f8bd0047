// The reference beside the model that was parsed from the answer, statement by statement.

const MAX_COLLAPSED_ROW_COUNT = 3;
// The kinds of finding that can refer to each part of a model.
const FINDING_KINDS = {
  objective: ["objective"],
  statements: ["missing", "altered", "extra", "redundant"],
  variables: ["domain", "variable"],
};

function refersToStatement(finding, side, statement) {
  const line = finding[`${side}_line`];
  if (side === "reference" && finding.component && finding.kind !== "objective")
    return finding.component === statement.name;
  return line
    ? line === statement.line
    : finding.kind === "objective" || (finding[side] && finding[side] === statement.text);
}

// `rows` are the stored ones of `rowCount`. Collapsed, only the first rows and terms are visible.
function renderRows(rows, rowCount, renderRow) {
  const truncateRow = (row) => ({
    ...row,
    terms: row.terms.slice(0, MAX_COLLAPSED_TERM_COUNT),
    more: (row.more ?? 0) + Math.max(row.terms.length - MAX_COLLAPSED_TERM_COUNT, 0),
  });
  function renderContent(isExpanded) {
    const visibleRows = isExpanded ? rows : rows.slice(0, MAX_COLLAPSED_ROW_COUNT).map(truncateRow);
    const omittedCount = rowCount - visibleRows.length;
    return [
      visibleRows.map((row) => renderRow(row)),
      omittedCount > 0 && html("small", `and ${formatCount(omittedCount, "more row")}`),
    ];
  }
  const hasLongRow = rows.some((row) => row.terms.length > MAX_COLLAPSED_TERM_COUNT);
  const expandLabel =
    rows.length > MAX_COLLAPSED_ROW_COUNT ? `Show ${formatCount(rows.length, "row")}` : hasLongRow && "Show more terms";
  return renderExpandable("div.rows", renderContent, expandLabel);
}

const isTruncatedModel = ({ partial, objective, statements }) =>
  partial ||
  objective.more > 0 ||
  statements.some(({ count, rows }) => count > rows.length || rows.some((row) => row.more));

function renderModel(side, model, findings) {
  const title = html("h4", side === "reference" ? "Reference" : "Answer, as parsed");
  if (!model) return html("div.model", title, html("p.empty", "No model is available."));

  function renderStatement(part, statement, rows) {
    const related = findings.filter(
      (finding) => FINDING_KINDS[part].includes(finding.kind) && refersToStatement(finding, side, statement),
    );
    const kinds = [...new Set(related.map((finding) => finding.kind))];
    const name =
      part === "objective" ? "objective" : /^(statement|line) \d+$/.test(statement.name) ? null : statement.name;
    const lineLabel = `line ${statement.line}`;
    const header = html(
      "div.origin",
      html("b", name),
      statement.line && html("span", side === "answer" ? renderLineLink(lineLabel, statement.line) : lineLabel),
      statement.incidental && html("span", "implicit"),
      kinds.map(renderBadge),
    );
    return html(
      `div.statement.${kinds.length ? "named" : ""}`,
      header,
      rows,
      statement.text && html("code", statement.text),
    );
  }

  const [rowCount, columnCount] = model.size;
  const statements = [
    ...model.statements.map((item) =>
      renderStatement("statements", item, renderRows(item.rows, item.count, renderConstraint)),
    ),
    ...model.variables.map((item) => renderStatement("variables", item, html("div.rows", renderDomain(item)))),
  ];
  // Statements with findings come first, so that the two versions of each are side by side.
  statements.sort((first, second) => second.matches(".named") - first.matches(".named"));
  return html(
    "div.model",
    title,
    renderStatement("objective", model.objective, renderRows([model.objective], 1, renderObjective)),
    statements,
    isTruncatedModel(model) &&
      renderNote(
        `The report stores only part of these ${formatCount(rowCount, "row")} over ${formatCount(columnCount, "variable")}.`,
        side === "answer" && renderMessage(" To print all, save the text and run `optfidelity read FILE --spec SPEC`."),
      ),
  );
}
