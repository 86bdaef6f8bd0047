// The dialog of one answer: its findings, the witness, both models, its text and its prompt.

const MAX_WITNESS_VALUE_COUNT = 60;

const dialog = document.querySelector("dialog");

const renderBlock = (title, ...content) => html("div.part", html("h3", title), content);
const renderCollapsed = (title, ...content) => html("details.part", html("summary", title), content);
const renderDefinitions = (entries) =>
  html(
    "dl.facts",
    entries
      .filter(([, value]) => value != null)
      .map(([name, value]) => html("div", html("dt", name), html("dd", value))),
  );

function renderFinding(finding, witness) {
  const quotes = ["reference", "answer"]
    .filter((side) => finding[side])
    .map((side) => {
      const line = finding[`${side}_line`];
      const label = side + (line ? `, line ${line}` : "");
      const source = side === "answer" && line ? renderLineLink(label, line) : label;
      return html("div.quote", html("span", source), html("code", truncateText(finding[side], 2000)));
    });
  const points = witness && witness.instance === (finding.instance ?? 1) ? witness.points : [];
  const comparison = finding.rows && renderRowComparison(finding.rows, points);
  const component = finding.component !== finding.kind && finding.component && html("b", finding.component);
  return html(
    "div.finding",
    html("p", renderBadge(finding.kind), component, renderMessage(finding.message)),
    quotes,
    comparison,
  );
}

// Collapsed, a point with many variables has only its first nonzero values.
function renderPoint(point) {
  const entries = Object.entries(point).sort(([left], [right]) => collator.compare(left, right));
  const isLarge = entries.length > MAX_WITNESS_VALUE_COUNT;
  const listed = isLarge ? entries.filter(([, value]) => value) : entries;
  function renderContent(isExpanded) {
    const visible = listed.slice(0, isExpanded ? undefined : MAX_WITNESS_VALUE_COUNT);
    return [
      visible.map(renderAssignment),
      isLarge && visible.length === listed.length && html("small", "the rest are 0"),
    ];
  }
  const expandLabel =
    listed.length > MAX_WITNESS_VALUE_COUNT && `Show all ${formatInteger(listed.length)} nonzero values`;
  return renderExpandable("div.point", renderContent, expandLabel);
}

function renderWitness({ message, points, instance }) {
  return renderBlock(
    instance > 1 ? `Witness, on hidden instance ${instance}` : "Witness",
    html("p", renderMessage(message)),
    points.map(renderPoint),
  );
}

// The last call's messages include the earlier stages and their replies.
function renderPrompt(calls) {
  const messages = calls.at(-1)?.messages ?? [];
  if (!messages.length) return renderNote("No prompt is recorded: the answer was read from a file.");
  return messages.map((message) => [html("h4", message.role), html("pre", message.content)]);
}

function renderProvenance(record) {
  const call = record.calls?.at(-1) ?? record;
  const formatObject = (value) => (value && Object.keys(value).length ? JSON.stringify(value) : null);
  return renderDefinitions([
    ["Model", call.model],
    ["Endpoint", call.endpoint],
    ["Parameters", formatObject(call.parameters)],
    ["Vote", formatObject(record.vote)],
    ["Judging", formatObject(record.judging)],
    ["Spec hash", record.spec_hash],
    ["Prompt hash", record.prompt_hash],
    ["pytest-optfidelity", record.optfidelity_version],
    ["Versions", formatObject(record.versions)],
  ]);
}

function renderAnswer(answer, record) {
  const findings = record.findings ?? [];
  const remarks = [
    record.reason !== record.witness?.message && record.reason,
    record.keeps_optimum &&
      answer.state === "different" &&
      "It keeps an optimum on every instance, and allows nothing extra.",
    answer.hasWrongModel && "It reaches the right optimum with a wrong model.",
    record.truncated && "The token limit truncated it.",
    ...(record.broken ?? []),
    ...(record.notes ?? []),
  ].filter(Boolean);
  const assumptions = (record.assumptions ?? []).map(({ line, text }) => [
    line && [renderLineLink(`line ${line}`, line), " "],
    renderMessage(text),
  ]);
  const metrics = [
    ["Optimum", record.objective_value == null ? record.status : formatNumber(record.objective_value)],
    ["Optimum correct", record.optimum_correct == null ? null : record.optimum_correct ? "yes" : "no"],
    ...data.metrics.map((name, index) => [getMetricLabel(name), formatNumber(answer.values[index])]),
  ];
  const models = [
    ["reference", record.reference_model],
    ["answer", record.answer_model],
  ];
  return [
    record.error && renderBlock("Error", html("pre", record.error)),
    renderList(remarks.map(renderMessage)),
    findings.length > 0 &&
      renderBlock(
        "Findings",
        findings.map((finding) => renderFinding(finding, record.witness)),
      ),
    record.witness && renderWitness(record.witness),
    assumptions.length > 0 && renderBlock("The parser's assumptions", renderList(assumptions)),
    models.some(([, model]) => model) &&
      renderBlock(
        "The two models, on the shown instance",
        html(
          "div.models",
          models.map((entry) => renderModel(...entry, findings)),
        ),
      ),
    renderBlock("Metrics", html("div.figures", renderDefinitions(metrics))),
    record.answer != null &&
      renderBlock(
        "The answer's text",
        renderAnswerText(record, findings),
        renderSaveButtons("Save answer as", "answer", { text: ["txt", () => new Blob([record.answer])] }),
      ),
    data.has.findings
      ? renderCollapsed("The prompt", renderPrompt(record.calls ?? []))
      : renderNote("A CSV file has no answer texts or findings. Build the report from results.jsonl to see them."),
    (record.spec_hash || record.optfidelity_version) && renderCollapsed("Provenance", renderProvenance(record)),
  ];
}

// `siblings` is the list that Previous and Next move through.
async function openAnswer(answer, siblings) {
  const url = location.hash;
  const record = await loadRecord(answer.row);
  if (location.hash !== url) return;
  const index = siblings.indexOf(answer);
  const renderStepButton = (label, other) =>
    renderButton(label, () => location.replace(`#answer?row=${other.row}`), { disabled: !other });
  const hasProof = ["equivalent", "different"].includes(record.verdict) && record.proved != null;
  const details = [
    answer.llm,
    answer.prompt,
    `sample ${answer.sample}`,
    hasProof && (record.proved ? "proved" : "not proved"),
    record.outcome,
  ];
  const header = html(
    "header",
    html(
      "div",
      html("h2", { id: "answer-title" }, renderName(answer.problem)),
      html("p", data.has.verdicts && renderBadge(answer.state), details.filter(Boolean).join(" · ")),
    ),
    html(
      "div.tools",
      index >= 0 &&
        siblings.length > 1 && [
          renderStepButton("Previous", siblings[index - 1]),
          renderStepButton("Next", siblings[index + 1]),
        ],
      renderButton("Close", () => dialog.close()),
    ),
  );
  const body = html("div.body", { tabindex: -1 }, renderAnswer(answer, record));
  setChildren(dialog, header, body);
  if (!dialog.open) dialog.showModal();
  body.focus();
}

dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("keydown", (event) => {
  const label = !event.altKey && !event.metaKey && { ArrowLeft: "Previous", ArrowRight: "Next" }[event.key];
  [...dialog.querySelectorAll("header button")].find((button) => button.textContent === label)?.click();
});
