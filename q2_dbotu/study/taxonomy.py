"""Names for features: what a taxon string says, and short unique labels."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

_RANKS = "dpcofgs"
_RANK_NAMES = {"p": "phylum", "c": "class", "o": "order", "f": "family"}
# Where a lineage doesn't name its ranks, the first six are taken to reach no further than the genus.
_COMPARED_RANKS = {"d": "domain", "k": "kingdom", **_RANK_NAMES, "g": "genus"} | {
    str(n): f"level {n + 1}" for n in range(6)
}
_PREFIX = re.compile(r"(?:D_(?P<depth>\d+)|(?P<rank>[a-z]{1,2}))?__")  # g__ in most databases, D_5__ in SILVA 132
_PLACEHOLDER = re.compile(
    r"uncultured|unidentified|unclassified|unassigned|unknown|undetermined|unculturable|metagenome|ambiguous"
    r"|incertae|environmental|^(?:na|nan|none|other|root|\W*)$|(?:^|[ _])(?:spp?|gen|fam|bacterium|organism)\.?$",
    re.IGNORECASE,
)
_SEQUENCE = re.compile(r"[ACGTUNRYKMSWBDHV]+", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]{32,}")
_LONGEST_ID = 24
_LONGEST_NAME = 48
_DIGITS = 8


def named_genus(taxon: object) -> str | None:
    """Return the genus of a Greengenes, SILVA or UNITE taxon string, or None if it names none."""
    names = _names_by_rank(taxon)
    genus = names.get("g")
    # SILVA fills an unknown genus with the name of the family.
    return None if genus == names.get("f") else genus


def conflicting_rank(taxon: object, other: object) -> str | None:
    """Return the highest rank, down to the genus, at which two lineages have different names, or None."""
    first, second = (_names_by_rank(each) | {"g": named_genus(each)} for each in (taxon, other))
    for key, rank in _COMPARED_RANKS.items():
        if first.get(key) and second.get(key) and first[key] != second[key]:
            return rank
    return None


def taxon_name(taxon: object) -> str | None:
    """Return the most specific name in a taxon string, as "Bacteroides fragilis" or "family Rikenellaceae"."""
    names = _names_by_rank(taxon)
    genus, species = named_genus(taxon), names.pop("s", None)
    if genus and species and species[0].islower():
        return f"{genus} {species}"
    if genus:
        # SILVA's species is at times that of the host.
        return species if species and species.split()[0] in genus else genus
    names.pop("g", None)
    if not names:
        return species
    rank, name = names.popitem()
    return f"{_RANK_NAMES[rank]} {name}" if rank in _RANK_NAMES else name


def taxa_of(ids: Iterable[str], taxonomy: pd.Series | None) -> list[str]:
    """Return each feature's taxon string, or "" if the taxonomy lacks it."""
    known = {} if taxonomy is None else taxonomy.dropna().to_dict()
    return [str(known.get(feature, "")) for feature in ids]


def feature_labels(ids: Iterable[str], taxonomy: pd.Series | None = None) -> list[str]:
    """Return a short label for each of the distinct IDs, no two alike, as "Bacteroides (4b5eeb30)".

    A sequence is shown by the start of its MD5 sum, which is how QIIME 2 names sequences, and the lineage that names a
    collapsed feature by its most specific name.
    """
    ids = list(ids)
    taxa = taxa_of(ids, taxonomy)
    names = {taxon: taxon_name(taxon) for taxon in set(taxa)}
    labels = [_label(_short_id(feature), names[taxon]) for feature, taxon in zip(ids, taxa, strict=True)]
    uses = Counter(labels)
    labels = [
        label if uses[label] == 1 else _with_family(label, feature) for label, feature in zip(labels, ids, strict=True)
    ]
    while len(uses := Counter(labels)) < len(set(ids)):
        labels = [
            label if uses[label] == 1 else f"{label} #{_digest(label + feature)}"
            for label, feature in zip(labels, ids, strict=True)
        ]
    return labels


def _names_by_rank(taxon: object) -> dict[str, str]:
    """Return the real names in a lineage, keyed by the rank's letter, or by position where the rank is not known."""
    if not isinstance(taxon, str):
        return {}
    parts = [part.strip() for part in taxon.split(";")]
    has_usual_ranks = parts[0].removeprefix("D_0__") in ("Bacteria", "Archaea")
    names = {}
    for depth, part in enumerate(parts):
        prefix = _PREFIX.match(part)
        name = (part[prefix.end() :] if prefix else part).replace("_", " ").strip()
        if prefix and prefix["rank"]:
            rank = prefix["rank"]
        else:
            rank = _RANKS[depth] if has_usual_ranks and depth < len(_RANKS) else str(depth)
        if not _PLACEHOLDER.search(name):
            names[rank] = name
    return names


def _label(short_id: str, name: str | None) -> str:
    return short_id if name in (None, short_id) else f"{_clipped(str(name), _LONGEST_NAME)} ({short_id})"


def _with_family(label: str, lineage: str) -> str:
    """Tell apart the genera of one name that Greengenes puts in several families."""
    family = _names_by_rank(lineage).get("f")
    return f"{label} ({_clipped(family, _LONGEST_ID)})" if family and family not in label else label


def _short_id(feature: str) -> str:
    if ";" in feature and _PREFIX.match(feature):
        return _clipped(taxon_name(feature) or feature, _LONGEST_NAME)
    if len(feature) <= _LONGEST_ID:
        return feature
    if _HASH.fullmatch(feature):
        return feature[:_DIGITS]
    if _SEQUENCE.fullmatch(feature):
        return _digest(feature)
    is_lineage = feature.count(";") > 1 and "=" not in feature
    return _clipped(taxon_name(feature) or feature, _LONGEST_NAME) if is_lineage else _clipped(feature, _LONGEST_ID)


def _clipped(text: str, width: int) -> str:
    half = width // 2
    return text if len(text) <= width else f"{text[: half - 1]}…{text[-half:]}"


def _digest(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:_DIGITS]
