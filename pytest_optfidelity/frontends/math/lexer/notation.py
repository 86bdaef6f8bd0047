"""Tables of the LaTeX, Unicode and ASCII spellings of each token."""

import re
import unicodedata
from collections.abc import Iterator

from pytest_optfidelity.frontends.math.lexer.tokens import TokenKind

# Each value is a space-separated list of spellings.
_SPELLINGS = {
    (TokenKind.RELATION, "<="): r"<= =< ≤ ≦ ⩽ ＜＝ \le \leq \leqq \leqslant &le; &lt;=",
    (TokenKind.RELATION, ">="): r">= ≥ ≧ ⩾ ＞＝ \ge \geq \geqq \geqslant &ge; &gt;=",
    (TokenKind.RELATION, "<"): r"< ＜ \lt &lt;",
    (TokenKind.RELATION, ">"): r"> ＞ \gt &gt;",
    (TokenKind.RELATION, "="): r"= == := ≔ ＝ ≡ \coloneqq \triangleq \equiv",
    (TokenKind.RELATION, "!="): r"!= <> ≠ \ne \neq \not=",
    (TokenKind.RELATION, "in"): r"∈ ∊ \in",
    (TokenKind.RELATION, "notin"): r"∉ \notin \not\in",
    (TokenKind.RELATION, "subset"): r"⊂ ⊊ \subset \subsetneq",
    (TokenKind.RELATION, "subseteq"): r"⊆ \subseteq",
    (TokenKind.RELATION, "approx"): r"≈ \approx",
    (TokenKind.IMPLIES, "=>"): r"=> ==> ⇒ ⟹ ∴ \Rightarrow \Longrightarrow \implies \therefore",
    (TokenKind.IMPLIES, "->"): r"-> → ⟶ \to \rightarrow \longrightarrow",
    (TokenKind.IMPLIES, "<=>"): r"<=> ⇔ ⟺ ↔ \iff \Leftrightarrow \Longleftrightarrow \leftrightarrow",
    (TokenKind.OR, "or"): r"∨ \lor \vee",
    (TokenKind.SEPARATOR, "and"): r"∧ \land \wedge",
    (TokenKind.SEPARATOR, "for"): r"∀ \forall",
    (TokenKind.SEPARATOR, ","): ", ，",
    (TokenKind.SEPARATOR, ";"): "; ；",
    (TokenKind.SEPARATOR, ":"): r": ： \colon",
    (TokenKind.SEPARATOR, "|"): r"\mid ∣",
    (TokenKind.PLUS, "+"): "+ ＋",
    (TokenKind.MINUS, "-"): "- − ‐ ‑ ‒ －",
    (TokenKind.MINUS, "–"): "–",
    (TokenKind.PLUS_MINUS, "±"): r"± \pm",
    (TokenKind.DASH, "—"): r"— ― ← ⟵ \leftarrow \longleftarrow",
    (TokenKind.TIMES, "*"): r"* · ⋅ ∙ ∗ \cdot \ast \* \cdotp \star",
    (TokenKind.TIMES, "×"): r"× \times",
    (TokenKind.DIVIDE, "/"): r"/ ÷ \div ⁄",
    (TokenKind.MODULO, "mod"): r"\bmod \mod \pmod",
    (TokenKind.SET_OPERATOR, "minus"): r"∖ \setminus \backslash \smallsetminus",
    (TokenKind.SET_OPERATOR, "union"): r"∪ \cup",
    (TokenKind.SET_OPERATOR, "intersection"): r"∩ \cap",
    (TokenKind.PERCENT, "%"): r"% \% ％",
    (TokenKind.AGGREGATE, "sum"): r"∑ Σ \sum \Sigma",
    (TokenKind.AGGREGATE, "max"): r"\max",
    (TokenKind.AGGREGATE, "min"): r"\min",
    (TokenKind.FRACTION, "frac"): r"\frac \dfrac \tfrac \cfrac",
    (TokenKind.FUNCTION, "sqrt"): r"\sqrt √",
    (TokenKind.ELLIPSIS, "..."): r"... .. … ⋯ \dots \ldots \cdots \dotsc \dotsb",
    (TokenKind.INFINITY, "inf"): r"∞ \infty",
    (TokenKind.EMPTY_SET, "{}"): r"∅ \emptyset \varnothing",
    (TokenKind.BAR, "|"): r"| \vert \lvert \rvert",
    (TokenKind.BAR, "norm"): r"‖ \| \Vert \lVert \rVert",
    (TokenKind.OPEN, "("): "( （",
    (TokenKind.CLOSE, ")"): ") ）",
    (TokenKind.OPEN, "["): r"[ \lbrack",
    (TokenKind.CLOSE, "]"): r"] \rbrack",
    (TokenKind.OPEN, "{"): r"{ \{ \lbrace",
    (TokenKind.CLOSE, "}"): r"} \} \rbrace",
    (TokenKind.OPEN, "floor"): r"⌊ \lfloor",
    (TokenKind.CLOSE, "floor"): r"⌋ \rfloor",
    (TokenKind.OPEN, "ceil"): r"⌈ \lceil",
    (TokenKind.CLOSE, "ceil"): r"⌉ \rceil",
    (TokenKind.PERIOD, "."): ". ! ? 。",
    (TokenKind.PUNCTUATION, "#"): r"# \#",
    (TokenKind.NUMBER_SET, "Z"): "ℤ",
    (TokenKind.NUMBER_SET, "R"): "ℝ",
    (TokenKind.NUMBER_SET, "N"): "ℕ",
    (TokenKind.NUMBER_SET, "B"): "𝔹",
    (TokenKind.NAME, "ell"): r"\ell ℓ",
    (TokenKind.NAME, "T"): r"\top \intercal ⊤",
}


def _iter_greek_spellings() -> Iterator[tuple[str, tuple[TokenKind, str]]]:
    for code_point in *range(ord("α"), ord("ω") + 1), *range(ord("Α"), ord("Ρ") + 1), *range(ord("Τ"), ord("Ω") + 1):
        letter = chr(code_point)
        name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        name = name.title() if letter.isupper() else name
        text = letter if name in ("pi", "xi") else name  # in ASCII, these names are `p_i` and `x_i`
        yield from ((spelling, (TokenKind.NAME, text)) for spelling in (letter, f"\\{name}", f"\\var{name}"))


def split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TOKENS_BY_SPELLING = {spelling: token for token, spellings in _SPELLINGS.items() for spelling in spellings.split()}
TOKENS_BY_SPELLING |= dict(_iter_greek_spellings())
GREEK_NAMES = frozenset(text for kind, text in TOKENS_BY_SPELLING.values() if kind is TokenKind.NAME)

SPACE_COMMANDS = frozenset(["\\,", "\\;", "\\:", "\\!", "\\ ", "\\>", "~", "\\enspace", "\\space", "\\thinspace"])
WIDE_SPACE_COMMANDS = split_words(r"\quad \qquad \hfill")
# Commands and characters that affect typesetting only, and currency signs.
LAYOUT_COMMANDS = split_words(
    r"""\left \right \big \Big \bigg \Bigg \bigl \bigr \Bigl \Bigr \biggl \biggr \Biggl \Biggr \middle \displaystyle
    \textstyle \limits \nolimits \nonumber \notag \hline \noindent \centering \small \large \rm \bf \it \maketitle
    \toprule \midrule \bottomrule \$ € £ ¥ ₹ \pounds \euro ` " “ ” \medskip \bigskip \smallskip \par \checkmark
    \newpage \scriptstyle \footnotesize"""
)
ARGUMENT_DISCARDING_COMMANDS = split_words(
    r"""\tag \label \hspace \vspace \phantom \hphantom \color \documentclass \usepackage \ref \eqref \title \author
    \date \textcolor \geometry"""
)
MATH_STYLE_COMMANDS = split_words(
    r"\boxed \mathbf \boldsymbol \bm \mathcal \mathscr \mathfrak \mathclap \substack \mathop \vec \ensuremath"
)
TEXT_STYLE_COMMANDS = split_words(
    r"""\text \textrm \textbf \textit \texttt \textsf \textnormal \mbox \emph \mathrm \mathit \mathsf \mathtt
    \operatorname \intertext"""
)
ACCENT_NAMES = {
    r"\bar": "bar", r"\overline": "bar", r"\underline": "under", r"\hat": "hat", r"\widehat": "hat", r"\tilde": "tilde",
    "\u0304": "bar", "\u0305": "bar", "\u0332": "under", "\u0302": "hat",
}  # fmt: skip
MATRIX_ENVIRONMENTS = split_words("matrix bmatrix pmatrix Bmatrix smallmatrix")
TEXT_ENVIRONMENTS = split_words("document itemize enumerate description center table tabular verbatim quote")
COLUMN_SPEC_ENVIRONMENTS = split_words("array alignat alignedat tabular subarray")

FRACTION_CHARACTERS = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
SCALE_WORDS = {"thousand": 1e3, "million": 1e6, "billion": 1e9}
SUBSCRIPT_CHARACTERS = "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₒₓₕₖₗₘₙₚₛₜᵢⱼᵣᵤᵥ"
SUPERSCRIPT_CHARACTERS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿⁱᵃᵇᶜᵈᵉᶠᵍʰʲᵏˡᵐᵒᵖʳˢᵗᵘᵛʷˣʸᴬᴮᴰᴱᴳᴴᴵᴶᴷᴸᴹᴺᴼᴾᴿᵀᵁᵂ"

# Words that act as tokens between two operands.
OPERATOR_WORDS = {
    **dict.fromkeys(["for", "forall"], (TokenKind.SEPARATOR, "for")),
    **dict.fromkeys(["if", "when", "whenever"], (TokenKind.SEPARATOR, "if")),
    **dict.fromkeys(["where", "with"], (TokenKind.SEPARATOR, "where")),
    "and": (TokenKind.SEPARATOR, "and"),
    "or": (TokenKind.OR, "or"),
    "in": (TokenKind.RELATION, "in"),
    "to": (TokenKind.RANGE, "to"),
    "through": (TokenKind.RANGE, "to"),
    "mod": (TokenKind.MODULO, "mod"),
    "plus": (TokenKind.PLUS, "+"),
    "minus": (TokenKind.MINUS, "-"),
    "times": (TokenKind.TIMES, "*"),
    "then": (TokenKind.IMPLIES, "then"),
    "implies": (TokenKind.IMPLIES, "=>"),
}
AGGREGATE_WORDS = {"sum": "sum", "quicksum": "sum", "lpsum": "sum", "max": "max", "min": "min"}
FUNCTION_WORDS = split_words("abs len card floor ceil sqrt range")
# Subscripts that are part of a name and never a set member.
NAME_QUALIFIERS = split_words("min max total tot init initial avail req low high lb ub ret return")
# Words that are prose even in math mode.
RESERVED_WORDS = frozenset(OPERATOR_WORDS) | split_words(
    """subject such that all each every any otherwise else is are be of over from the let must should denote denotes
    represent represents integer integers binary continuous free s.t. i.e. e.g."""
)
# Scripts that distinguish one index from another, as in `j_1` and `\bar j`.
INDEX_DECORATIONS = ("1", "2", "3", "bar", "hat", "tilde")
# A parenthesis after one of these names contains a factor or an argument, never indices.
NON_INDEXABLE_NAMES = frozenset([*AGGREGATE_WORDS, *FUNCTION_WORDS, "m", "minimize", "maximize"])
NUMBER_SET_LETTERS = {"Z": "Z", "R": "R", "N": "N", "B": "B"}
NUMBER_SET_WORDS = {"integer": "Z", "int": "Z", "real": "R", "binary": "B", "boolean": "B", "natural": "N"}
SENSE_WORD = re.compile(r"(?i:(m(?:ax|in))(?:imi[sz](?:e[sd]?|ing|ation))?)$")
