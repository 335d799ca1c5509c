"""What an analysis has to say of itself, as typed values.

Each area lists its facts in its own `facts.py`, which is the one place where they are worded.
"""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Fact:
    def sentence(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Choice(Fact):
    """Something that was decided for the user."""


@dataclass(frozen=True)
class Caution(Fact):
    """Something that changes how a result should be read. The command line shows it too."""


class Sentence(str):
    """A fact in words, which still knows the fact."""

    fact: Fact


def worded(facts: Iterable[Fact], kind: type[Fact]) -> tuple[str, ...]:
    """Return the sentences of the facts of one kind, each once."""
    sentences = {Sentence(fact.sentence()): fact for fact in facts if isinstance(fact, kind)}
    for sentence, fact in sentences.items():
        sentence.fact = fact
    return tuple(sentences)
