// The report's data, number formatting, and access to each answer's record.

const data = JSON.parse(document.getElementById("data").textContent);
const problemsByName = new Map(data.problems.map((problem) => [problem.name, problem]));
const answers = data.answers.map(
  ([[problem, llm, prompt, state, accepted, sample, hasCorrectOptimum, hasWrongModel], faults, values], row) => ({
    row,
    problem,
    llm,
    prompt,
    sample,
    state,
    accepted,
    hasCorrectOptimum,
    hasWrongModel,
    faults,
    values,
  }),
);
const llms = data.llm_ranking.map((row) => row.llm);
const prompts = [...new Set(answers.map((answer) => answer.prompt))];

const presentStates = data.states.filter((state) => answers.some((answer) => answer.state === state));
const unattributedStates = presentStates.filter((state) => data.unattributed_states.includes(state));
const attributedStates = presentStates.filter((state) => !unattributedStates.includes(state));

const METRIC_LABELS = {
  cons_precision: "Cons. precision",
  cons_recall: "Cons. recall",
  var_precision: "Var. precision",
  var_recall: "Var. recall",
  optimality_gap: "Optimality gap",
  obj_rmse: "Obj. RMSE",
  cons_rmse: "Cons. RMSE",
  optimum_rmse: "Optimum RMSE",
  latency_s: "Latency (s)",
  input_tokens: "Input tokens",
  output_tokens: "Output tokens",
  efficiency: "Efficiency",
};
const EMPTY_CELL = "–";

const getMetricLabel = (name) => (Object.hasOwn(METRIC_LABELS, name) ? METRIC_LABELS[name] : name);
const formatInteger = (number) => Math.round(number).toLocaleString("en");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatProportion = (count, total) => `${formatInteger(count)} of ${formatInteger(total)}`;
const useMinusSign = (text) => text.replace(/^-/, "−");
const formatCoefficient = (value) =>
  value == null ? EMPTY_CELL : useMinusSign(value.toFixed(2).replace("-0.00", "0.00"));
const truncateText = (text, length) => (text.length > length ? [...text].slice(0, length - 1).join("") + "…" : text);
const toClassName = (text) => String(text).replace(/\W+/g, "-");

// A fraction strictly between 0 and 1 is never rounded to 0 or 100.
const formatPercent = (fraction) =>
  String(fraction > 0 && fraction < 1 ? Math.min(Math.max(Math.round(100 * fraction), 1), 99) : 100 * fraction);

function formatNumber(value) {
  if (value == null) return EMPTY_CELL;
  const magnitude = Math.abs(value);
  if (magnitude >= 1e7 || (magnitude > 0 && magnitude < 0.005)) return useMinusSign(value.toExponential(1));
  if (Number.isInteger(value) || magnitude >= 100) return useMinusSign(formatInteger(value));
  return useMinusSign(magnitude < 1 && magnitude > 0.99 ? value.toPrecision(4) : value.toFixed(2));
}

const renderBadge = (text) => html(`span.badge.${toClassName(text)}`, text);
// Messages put names in backticks.
const renderMessage = (text) =>
  String(text)
    .split(/`([^`\n]+)`/)
    .map((segment, index) => (index % 2 ? html("code", segment) : segment));

const buildFilterUrl = (filter) =>
  `#answers?${new URLSearchParams(Object.entries(filter).filter(([, value]) => value != null))}`;

const bundles = new Map();

async function decompressBundle(index) {
  if (document.readyState === "loading") await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  const encoded = document.querySelectorAll(".bundle")[index].textContent;
  const stream = new Blob([Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0))]).stream();
  return (await new Response(stream.pipeThrough(new DecompressionStream("deflate"))).text()).split("\n");
}

async function loadRecord(row) {
  const index = Math.floor(row / data.bundle_size);
  if (!bundles.has(index)) bundles.set(index, decompressBundle(index));
  return JSON.parse((await bundles.get(index))[row % data.bundle_size]);
}
