// The row at fault in a finding, beside the reference's, with the differences marked and the witness substituted.

const MAX_COLLAPSED_TERM_COUNT = 8;
const isClose = (left, right) => Math.abs(left - right) <= 1e-6 * Math.max(Math.abs(left), Math.abs(right));

// Returns the row's `text` with `point` substituted and whether it `isViolated`, or null
// if a variable has no value there.
function evaluateRow({ variables, omitted_count: omittedCount }, { coefficients, sense, constant }, point) {
  if (omittedCount || variables.some((name, index) => coefficients[index] && !Object.hasOwn(point, name))) return null;
  const value = variables.reduce(
    (sum, name, index) => sum + (coefficients[index] && coefficients[index] * point[name]),
    0,
  );
  if (!(sense in SENSE_SYMBOLS)) return { text: formatNumber(value + constant) };
  const tolerance = 1e-6 * Math.max(1, Math.abs(constant));
  const isSatisfied =
    (sense === ">=" || value <= constant + tolerance) && (sense === "<=" || value >= constant - tolerance);
  const relation = [value, constant]
    .map((number) => useMinusSign(String(Number(number.toPrecision(10)))))
    .join(` ${SENSE_SYMBOLS[sense]} `);
  return { text: `${relation} ${isSatisfied ? "holds" : "is violated"}`, isViolated: !isSatisfied };
}

function renderRowComparison(comparison, points) {
  const { variables, reference, answer } = comparison;
  const hasBothRows = Boolean(reference && answer);
  const indices = [...variables.keys()];
  const differing = new Set(
    indices.filter((index) => hasBothRows && !isClose(reference.coefficients[index], answer.coefficients[index])),
  );
  const byPriority = indices.toSorted((left, right) => differing.has(right) - differing.has(left));
  const collapsed = new Set(byPriority.slice(0, MAX_COLLAPSED_TERM_COUNT));

  const evaluatePoints = (row) =>
    row ? points.map((point) => evaluateRow(comparison, row, point)).filter(Boolean) : [];
  // A witness that satisfies both constraints belongs to another finding.
  const isWitnessRelevant = [reference, answer].some(
    (row) => row && (!(row.sense in SENSE_SYMBOLS) || evaluatePoints(row).some((result) => result.isViolated)),
  );

  function renderSide(label, row, isExpanded) {
    const present = indices.filter((index) => row.coefficients[index]);
    const listed = present.filter((index) => isExpanded || collapsed.has(index));
    const summary = {
      terms: listed.map((index) => [row.coefficients[index], variables[index]]),
      marked: [...listed.keys()].filter((position) => differing.has(listed[position])),
      more: present.length - listed.length + comparison.omitted_count,
    };
    const isLimitMarked =
      hasBothRows && (reference.sense !== answer.sense || !isClose(reference.constant, answer.constant));
    const formula =
      row.sense in SENSE_SYMBOLS
        ? renderConstraint({ ...summary, sense: row.sense, limit: row.constant, limit_marked: isLimitMarked })
        : renderObjective({ ...summary, maximize: row.sense === "max", offset: row.constant });
    const values = isWitnessRelevant ? evaluatePoints(row) : [];
    const evaluation =
      values.length > 0 &&
      html(
        "small",
        "At the witness: ",
        values.map(({ text, isViolated }, index) => [index > 0 && "; ", isViolated ? html("b.violated", text) : text]),
      );
    return html("div", html("h4", label), formula, evaluation);
  }

  const renderSides = (isExpanded) =>
    html(
      "div.models",
      reference && renderSide("Reference", reference, isExpanded),
      answer && renderSide("Answer", answer, isExpanded),
    );
  const expandLabel = variables.length > collapsed.size && `Show all ${formatInteger(variables.length)} terms`;
  return renderExpandable("div.comparison", renderSides, expandLabel);
}
