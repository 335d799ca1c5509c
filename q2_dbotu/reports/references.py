"""Citations for the methods paragraphs, from the plugin's citations.bib."""

import re
from functools import cache
from importlib.resources import files

# Reports also run without QIIME 2 and its BibTeX parser, so citations.bib keeps to one field a line.
# It is ASCII, as QIIME 2 reads it in the locale's encoding.
_ENTRY = re.compile(r"^@\w+\{(\w+),$(.*?)^\}", re.MULTILINE | re.DOTALL)
_FIELD = re.compile(r"^ +(\w+) = \{(.*)\},?$", re.MULTILINE)
_MARKER = re.compile(r"\[@(\w+(?:; @\w+)*)\]")


def cite(*keys: str) -> str:
    """Return a citation such as "(Preheim et al. 2013; Engen 1974)" for keys of citations.bib."""
    return f"({'; '.join(_short(_entries()[key]) for key in keys)})"


def with_citations(sentence: str) -> str:
    """Spell out the citations that a result writes as ``[@key]`` or ``[@key; @other]``."""

    def spelt(marker: re.Match[str]) -> str:
        keys = marker[1].split("; @")
        return cite(*keys) if _entries().keys() >= set(keys) else marker[0]  # a user's label can look like one

    return _MARKER.sub(spelt, sentence)


def release(version: str) -> str:
    """Name the release that computed a result."""
    return f"q2-dbotu {version or '(the saved result does not record which version)'}"


def references_in(text: str) -> list[str]:
    """Return the full reference of each work that the text cites, in alphabetical order."""
    return sorted(
        _full(entry) for entry in _entries().values() if re.search(rf"(\(|; ){re.escape(_short(entry))}[;)]", text)
    )


@cache
def _entries() -> dict[str, dict[str, str]]:
    text = files("q2_dbotu").joinpath("citations.bib").read_text(encoding="ascii").replace("{\\o}", "ø")
    return {
        key: {name: re.sub(r"[{}\\]", "", value).replace("--", "–") for name, value in _FIELD.findall(body)}
        for key, body in _ENTRY.findall(text)
    }


def _authors(entry: dict[str, str]) -> list[list[str]]:
    return [author.split(", ") for author in entry["author"].split(" and ")]


def _short(entry: dict[str, str]) -> str:
    surnames = [surname for surname, _ in _authors(entry)]
    names = " and ".join(surnames) if len(surnames) < 3 else f"{surnames[0]} et al."
    return f"{names} {entry['year']}"


def _full(entry: dict[str, str]) -> str:
    authors = ", ".join(f"{surname} {''.join(filter(str.isupper, given))}" for surname, given in _authors(entry))
    place = ":".join(entry[name] for name in ("volume", "pages") if name in entry)
    source = f"{entry.get('journal') or entry['publisher']} {place}".strip()
    doi = f" doi:{entry['doi']}" if "doi" in entry else ""
    return f"{authors} ({entry['year']}). {entry['title']}. {source}.{doi}"
