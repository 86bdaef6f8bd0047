"""Locates the chain-of-thought reasoning that an LLM emits before or inside its answer."""

import re

_TAG_NAME = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|scratch_?pad|analysis|seed:think)"
_OPENING_MARKER = (
    rf"<{_TAG_NAME}>|\[{_TAG_NAME}\]|◁think▷|<\|(?:begin_of_thought|start_thinking|think|inner_prefix)\|>"
    r"|<\|channel\|>\s*(?:analysis|commentary)|<\|channel>thought|\A\s*(?:Thinking\.\.\.|Here is my thought process:)"
)
_CLOSING_MARKER = (
    rf"</{_TAG_NAME}>|\[/{_TAG_NAME}\]|◁/think▷|<\|(?:end_of_thought|end_thinking|/think|inner_suffix)\|>"
    r"|<\|channel\|>\s*final\s*(?:<\|message\|>)?|<channel\|>|assistantfinal|\.\.\.done thinking\.|Here is my response:"
)
# Chat template tokens and the tags around a final answer.
_WRAPPER_MARKER = r"<\|start\|>assistant|<\|\w{1,30}\|>|</?(?:answer|output|response|final_answer)>"
_MARKER = re.compile(
    rf"(?=[<\[◁aTH.\s])(?:(?P<opening>{_OPENING_MARKER})|(?P<closing>{_CLOSING_MARKER})|{_WRAPPER_MARKER})",
    re.IGNORECASE,
)
_MARKER_HINT = re.compile(r"<[|/a-zA-Z]|\[/?[tTrRsSaA]|◁|assistantfinal|hinking\.|Here is my ")
_CLOSING_LABELS = ("[analysis]", "[reason]", "[reasoning]", "[reflection]")


def find_reasoning_ranges(text: str) -> list[range]:
    """Return the offset ranges of the reasoning and the chat markers in `text`, in order.

    An unmatched closing marker ends a range that starts at offset 0, because chat templates put the opening marker in
    the prompt. An unmatched opening marker starts a truncated range.
    """
    ranges: list[range] = []
    opening: re.Match[str] | None = None
    for match in _MARKER.finditer(text) if _MARKER_HINT.search(text) else ():
        if match["opening"]:
            opening = opening or match
        elif match["closing"]:
            if opening is None:
                ranges.clear()
            ranges.append(range(opening.start() if opening else 0, match.end()))
            opening = None
        elif opening is None:
            ranges.append(range(*match.span()))
    # `[analysis]` without a closing marker is the label of a line.
    if opening and opening[0].lower() not in _CLOSING_LABELS:
        ranges.append(range(opening.start(), len(text)))
    return ranges
