"""Normalizes names and descriptions to sets of concepts, and measures their similarity."""

import re
from functools import lru_cache

STOP_WORDS = frozenset(
    """a an the of in on at to for by with from and or if is are be been it its that this these those which each every
    all any one per as we let denote denotes represent represents representing define variable variables decision
    parameter given set index indexed must may can will should has have there otherwise else equal equals when where
    respectively than not whether into over var""".split()  # noqa: SIM905
)
SYNONYMS = {
    "min": "minimum minimal least lower lb smallest lowest",
    "max": "maximum maximal most upper ub greatest largest highest",
    "cost": "price penalty charge fee expense",
    "value": "profit revenue benefit worth reward utility val",
    "amount": "quantity qty content",
    "early": "earliness ahead",
    "late": "lateness behind tardiness delay",
    "available": "availability avail",
    "capacity": "cap capability",
    "demand": "requirement required req need needed",
    "aircraft": "plane airplane aeroplane",
    "stock": "inventory inv",
    "make": "made produce produced production manufacture",
    "buy": "bought purchase purchased",
    "setup": "fixed",
    "distance": "dist",
    "separation": "sep gap",
    "number": "num count",
    "initial": "starting start opening beginning",
}
PHRASES = {
    r"\b(?:before|ahead of)(?: the| its)? target": "early",
    r"\b(?:after|behind)(?: the| its)? target": "late",
    r"\bset[ -]up\b": "setup",
    r"\bpick(?:ed|s)?[ -]up\b": "pickup",
    r"\bearliest\b": "earliest min",
    r"\blatest\b": "latest max",
}
ANTONYMS = (("min", "max"), ("early", "late"))
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|[ey]|(?<!s)s)$|(?<=\w{3}s)es$")


def stem_word(word: str) -> str:
    word = _ENDING.sub("", word.lower())
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


_CONCEPTS = {stem_word(word): stem_word(concept) for concept, words in SYNONYMS.items() for word in words.split()}


@lru_cache(maxsize=4096)
def extract_concepts(text: str) -> frozenset[str]:
    text = " ".join(_WORD.findall(text)).lower()
    for phrase, meaning in PHRASES.items():
        text = re.sub(phrase, meaning, text)
    stems = (stem_word(word) for word in text.split() if len(word) > 1 and word not in STOP_WORDS)
    return frozenset(_CONCEPTS.get(word, word) for word in stems)


def are_contradictory(first: frozenset[str], second: frozenset[str]) -> bool:
    """Return whether `first` and `second` contain opposite members of an antonym pair."""
    sides = ((first & {stem_word(a), stem_word(b)}, second & {stem_word(a), stem_word(b)}) for a, b in ANTONYMS)
    return any(one and other and not one & other for one, other in sides)


def compute_similarity(first: frozenset[str], second: frozenset[str]) -> float:
    """Return the cosine similarity of the concept sets `first` and `second`, or 0 if they are contradictory."""
    if not first or not second or are_contradictory(first, second):
        return 0.0
    return float(len(first & second) / (len(first) * len(second)) ** 0.5)


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without separators."""
    return re.sub(r"[\W_]", "", name).lower()
