// The answer's text, with the disposition of each span, and links to its lines.

const MAX_NUMBERED_LINE_COUNT = 3000;

// Returns a button that scrolls to `line` of the answer's text, and shows a button there that scrolls back.
function renderLineLink(label, line) {
  function focusElement(element) {
    dialog.querySelector(".return")?.remove();
    element.scrollIntoView({ block: "center" });
    element.focus({ preventScroll: true });
  }
  function focusLine({ currentTarget: link }) {
    const element = dialog.querySelector(".numbered")?.children[line - 1];
    if (!element) return;
    focusElement(element);
    element.parentNode.after(renderButton("Return to the link", () => focusElement(link), { class: "return" }));
  }
  return renderButton(label, focusLine, { class: "line-link" });
}

// Returns the nodes of each line of `text`, split at the boundaries of `spans`, whose offsets count code points.
function splitLines(text, spans) {
  const [characters, lines] = [[...text], [[]]];
  let offset = 0;
  function appendUntil(end, span) {
    for (const [index, segment] of characters.slice(offset, end).join("").split("\n").entries()) {
      if (index > 0) lines.push([]);
      const content = segment.replace(/\r$/, "");
      const attributes = span && { title: `${span.disposition}: ${span.rule}` };
      if (content)
        lines.at(-1).push(span ? html(`span.${toClassName(span.disposition)}`, attributes, content) : content);
    }
    offset = Math.max(offset, end);
  }
  for (const span of spans.toSorted((first, second) => first.start - second.start)) {
    appendUntil(span.start);
    appendUntil(span.end, span);
  }
  appendUntil(characters.length);
  return lines;
}

function renderAnswerText({ answer, spans }, findings) {
  const findingLines = new Set(findings.map((finding) => finding.answer_line));
  const lines = splitLines(answer.trimEnd().replace(/\r(?!\n)/g, "\n"), spans ?? []);
  const numbered = lines
    .slice(0, MAX_NUMBERED_LINE_COUNT)
    .map((nodes, index) => html(`div.${findingLines.has(index + 1) ? "named" : ""}`, { tabindex: -1 }, nodes, "\n"));
  const remainder = lines
    .slice(MAX_NUMBERED_LINE_COUNT)
    .map((nodes) => nodes.map((node) => node.textContent ?? node).join(""));
  const skippedSpans = lines
    .slice(0, MAX_NUMBERED_LINE_COUNT)
    .flatMap((nodes, index) =>
      nodes
        .filter((node) => node.matches?.(":not(.consumed)"))
        .map((node) => [
          renderLineLink(`line ${index + 1}`, index + 1),
          ` ${node.title} `,
          html("code", truncateText(node.textContent, 100)),
        ]),
    );
  const legend = ["consumed", "ambiguous", "ignored"].map((name) => [html(`span.${name}`, name), " "]);
  return [
    spans?.length > 0 && renderNote("Parsed as: ", legend),
    html("pre.numbered", numbered, remainder.join("\n")),
    skippedSpans.length > 0 &&
      renderCollapsed(`Ignored and ambiguous spans (${skippedSpans.length})`, renderList(skippedSpans)),
  ];
}
