"""Names for features: the taxa that they add up into, and short unique labels."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.study.lineages import RANKS, Lineage, read_lineages

Taxonomy: TypeAlias = pd.Series | pd.DataFrame | Mapping[str, str]

LEVELS = ("phylum", "class", "order", "family", "genus", "species")
UNASSIGNED = "Unassigned"

_DEEPEST_LEVEL = 30
_TAXON_COLUMNS = ("taxon", "taxonomy", "lineage")
_SEQUENCE = re.compile(r"[ACGTUNRYKMSWBDHV]+", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]{32,}")
# Two names that have prefixes or are capitalised. OTU1;run2 is an ID.
_LINEAGE = re.compile(r"([a-z]{1,2}__|D_0__|d:|[A-Z][a-z])[^;|&]*[;|] ?(\w{0,4}__|[a-z]:|\"?[A-Z]|[^;]*;[^;])")
_LONGEST_ID = 24
_LONGEST_NAME = 48
_DIGITS = 8


def as_taxonomy(taxonomy: Taxonomy | None) -> pd.Series | None:
    """Return taxon strings by feature ID. A frame has them in a column ``Taxon``, or has a column for each rank."""
    if taxonomy is None:
        return None
    given = taxonomy.to_dataframe() if hasattr(taxonomy, "to_dataframe") else taxonomy
    if isinstance(given, pd.DataFrame):
        given = _from_frame(given)
    elif not isinstance(given, pd.Series | Mapping):
        raise TypeError(f"The taxonomy is a {type(given).__name__}. Give a Series, a frame or a dict, by feature ID.")
    stated = pd.Series(given, dtype=object).dropna()
    taxa = [";".join(map(str, taxon)) if isinstance(taxon, list | tuple) else str(taxon) for taxon in stated.tolist()]
    series = pd.Series(taxa, pd.Index(map(str, stated.index.tolist()), dtype=object), dtype=object)
    if series.index.has_duplicates and (counts := series.groupby(level=0).nunique()).max() > 1:
        raise ValueError(
            f"The taxonomy gives {name_some(counts.index[counts > 1])} several lineages. Keep one for each."
        )
    return series


def taxa_of(ids: Iterable[str], taxonomy: Taxonomy | None) -> list[str]:
    """Return each feature's taxon string, or "" if the taxonomy lacks it."""
    series = as_taxonomy(taxonomy)
    known = {} if series is None else dict(zip(series.index, series.tolist(), strict=True))
    return [known.get(feature, "") for feature in ids]


def checked_level(level: str | int, taxonomy: Taxonomy | None) -> str | int:
    """Return a rank's name, or the number of names to keep, as `qiime taxa collapse` takes it."""
    level = int(level) if isinstance(level, Integral) or str(level).isdecimal() else level
    if level not in (*LEVELS, *range(1, _DEEPEST_LEVEL + 1)):
        raise ValueError(
            f"level can't be {level!r}. Choose one of {', '.join(map(repr, LEVELS))}, or a number from 1 to "
            f"{_DEEPEST_LEVEL}."
        )
    if taxonomy is None:
        raise ValueError(f"To test the taxa of `level` {level!r}, give the table's `taxonomy` too.")
    return level


def collapsed_ids(ids: Sequence[str] | np.ndarray, taxa: Sequence[str] | np.ndarray, level: str | int) -> np.ndarray:
    """Return each feature's lineage down to `level`, written as `qiime taxa collapse` writes it."""
    if not any(taxa):
        raise ValueError(
            f"The taxonomy has none of the table's features, such as {ids[0]!r}. Give the taxonomy of this table or, "
            "if the table is collapsed already, no `level`."
        )
    lineages = read_lineages(taxon or UNASSIGNED for taxon in taxa)
    longest = max(sorted(each.parts for each in lineages.values()), key=len)
    if isinstance(level, int):
        if level > len(longest):
            raise ValueError(
                f"level is {level}, but the longest lineage has {len(longest)} names: {'; '.join(longest)}."
            )
        names = {taxon: _padded(each.parts[:level], level) for taxon, each in lineages.items()}
    else:
        _require_rank(lineages.values(), level, longest)
        places = Counter(each.ranks.index(level[0]) for each in lineages.values() if level[0] in each.ranks)
        names = {taxon: _down_to(each, level[0], places.most_common(1)[0][0] + 1) for taxon, each in lineages.items()}
    return np.array([names[taxon or UNASSIGNED] for taxon in taxa], dtype=object)


def are_unassigned(ids: Sequence[str] | np.ndarray) -> np.ndarray:
    """Tell which features of a collapsed table are a lineage with no name in it."""
    lineages = read_lineages(each for each in ids if each == UNASSIGNED or _is_lineage(each))
    return pd.Index(ids).isin([taxon for taxon, lineage in lineages.items() if not any(lineage.names)])


def conflicting_rank(first: Lineage, second: Lineage) -> str | None:
    """Return the highest rank, down to the genus, at which two lineages have different names, or None."""
    for rank in "dkpcofg":
        if (name := first.name_at(rank)) and (other := second.name_at(rank)) and name != other:
            return RANKS[rank]
    if "g" in first.ranks and "g" in second.ranks:
        return None
    # Where the ranks aren't known, the last name of a long lineage may be a species.
    for at, names in enumerate(zip(first.names, second.names, strict=False)):
        ranks = {first.ranks[at], second.ranks[at]}
        is_above = at < len(LEVELS) or at < min(len(first.names), len(second.names)) - 1
        if all(names) and names[0] != names[1] and "-" in ranks and "s" not in ranks and is_above:
            return f"level {at + 1}"
    return None


def taxon_name(lineage: Lineage) -> str | None:
    """Return the most specific name in a lineage, as "Bacteroides fragilis" or "family Rikenellaceae"."""
    genus, species = lineage.name_at("g"), lineage.name_at("s")
    if genus and species and species[0].islower():
        return f"{genus} {species}"
    if genus:
        # SILVA's species is at times that of the host.
        return species if species and species.split()[0] in genus else genus
    named = [(rank, name) for rank, name in zip(lineage.ranks, lineage.names, strict=True) if name and rank not in "gs"]
    if not named or (species and "g" not in lineage.ranks):
        return species or None
    rank, name = named[-1]
    return f"{RANKS[rank]} {name}" if rank in list("pcof") else name


def feature_labels(ids: Iterable[str], taxonomy: Taxonomy | None = None) -> list[str]:
    """Return a short label for each of the distinct IDs, no two alike, as "Bacteroides (4b5eeb30)".

    A sequence is shown by the start of its MD5 sum, which is how QIIME 2 names sequences, and the lineage that names a
    collapsed feature by its most specific name.
    """
    ids = list(ids)
    taxa, own = taxa_of(ids, taxonomy), read_lineages(filter(_is_lineage, ids))
    names = {taxon: taxon_name(lineage) for taxon, lineage in read_lineages(taxa).items()}
    labels = [_label(_short_id(each, own.get(each)), names[taxon]) for each, taxon in zip(ids, taxa, strict=True)]
    uses = Counter(labels)
    labels = [
        _told_apart(label, own[feature]) if uses[label] > 1 and feature in own else label
        for label, feature in zip(labels, ids, strict=True)
    ]
    while len(uses := Counter(labels)) < len(set(ids)):
        labels = [
            label if uses[label] == 1 else f"{label} #{_digest(label + feature)}"
            for label, feature in zip(labels, ids, strict=True)
        ]
    return labels


def find_features(names: Sequence[str], ids: np.ndarray, taxa: np.ndarray) -> np.ndarray:
    """Tell which features are named: by ID, by their label in a report, or by a taxon that they belong to."""
    chosen = pd.Index(ids).isin(names)
    unknown = (
        [name for name in dict.fromkeys(names) if name not in set(ids[chosen])] if chosen.sum() < len(names) else []
    )
    if not unknown:
        return chosen
    lineages = [taxon or (feature if _is_lineage(feature) else "") for feature, taxon in zip(ids, taxa, strict=True)]
    labels = feature_labels(ids, {each: taxon for each, taxon in zip(ids, taxa, strict=True) if each != taxon})
    called = {taxon: _names_for(lineage) for taxon, lineage in read_lineages(lineages).items()}
    for name in unknown:
        meant = np.array(labels, dtype=object) == name
        meant = meant if meant.any() else np.array([name.replace("_", " ") in called[each] for each in lineages])
        if not meant.any():
            known = [*sorted(set().union(*called.values())), *labels]
            raise ValueError(
                f"The table has no feature {name_some([name])}. Give an ID, a label as in the report or, with a "
                f"taxonomy, the name of a taxon. {suggest(name, known)}"
            )
        chosen |= meant
    return chosen


def _from_frame(frame: pd.DataFrame) -> pd.Series:
    columns = {str(name).strip().casefold(): name for name in frame.columns}
    if id_column := next(
        (columns[name] for name in ("feature id", "feature-id", "featureid") if name in columns), None
    ):
        frame = frame.set_index(id_column)
    if named := next((columns[name] for name in _TAXON_COLUMNS if name in columns), None):
        return frame[named]
    ranks = {rank: columns[name] for rank, name in RANKS.items() if name in columns}
    if ranks:
        cells = frame[list(ranks.values())].astype(object).fillna("").to_numpy().tolist()
        rows = (zip(ranks, map(str, row), strict=True) for row in cells)
        taxa = [";".join(f"{rank}__{name.removeprefix(f'{rank}__')}" for rank, name in row) for row in rows]
        return pd.Series(taxa, frame.index, dtype=object)
    if frame.shape[1] != 1:
        raise ValueError(
            f"The taxonomy's columns are {name_some(frame.columns) or 'none'}. Name that of the lineages 'Taxon', or "
            "name a column for each rank, such as 'Family' and 'Genus'."
        )
    return frame.iloc[:, 0]


def _require_rank(lineages: Iterable[Lineage], level: str, longest: tuple[str, ...]) -> None:
    """Raise ValueError unless the rank is known in most of the lineages that may reach it."""
    lineages = list(lineages)
    n_known = sum(level[0] in each.ranks or (level == "genus" and "s" in each.ranks) for each in lineages)
    unknown = [each for each in lineages if level[0] not in each.ranks and _may_hide(each, level[0])]
    if unknown and len(unknown) > n_known:
        longest = max(sorted(each.parts for each in unknown), key=len)
        numbered = ", ".join(f"{at} {part}" for at, part in enumerate(longest, 1))
        raise ValueError(
            f"The taxonomy doesn't say which of its names is the {level}, and its scheme is not a known one. Give "
            f"`level` as a number. One lineage is: {numbered}."
        )
    if not any(level[0] in each.ranks for each in lineages):
        raise ValueError(
            f"The taxonomy names no {level}: its longest lineage is {'; '.join(longest)!r}. Choose another `level`."
        )


def _may_hide(lineage: Lineage, rank: str) -> bool:
    """Tell whether a name of unknown rank stands where this rank would."""
    order = list(RANKS)
    higher = [at for at, each in enumerate(lineage.ranks) if each in order[: order.index(rank)]]
    lower = [at for at, each in enumerate(lineage.ranks) if each in order[order.index(rank) :]]
    start = max([order.index(rank) - 1, *(at + 1 for at in higher)])
    return any(lineage.names[start : min(lower, default=None)])


def _down_to(lineage: Lineage, rank: str, usual_depth: int) -> str:
    if rank in lineage.ranks:
        return ";".join(lineage.parts[: lineage.ranks.index(rank) + 1])
    lower = list(RANKS)[list(RANKS).index(rank) :]
    end = next((at for at, each in enumerate(lineage.ranks) if each in lower), len(lineage.ranks))
    if rank == "g" and "-" in lineage.ranks and lineage.name_at("s")[:1].isupper():
        return ";".join([*lineage.parts[:end], f"g__{lineage.name_at('s').split()[0]}"])
    parts = list(lineage.parts[:end])
    while len(parts) > 1 and not lineage.names[len(parts) - 1] and lineage.ranks[len(parts) - 1] == "-":
        parts.pop()
    return _padded(parts, usual_depth)


def _padded(parts: Sequence[str], depth: int) -> str:
    return ";".join([*parts, *["__"] * (depth - len(parts))])


def _names_for(lineage: Lineage) -> set[str]:
    return {*lineage.names, taxon_name(lineage) or ""} - {""}


def _is_lineage(feature: str) -> bool:
    return bool(_LINEAGE.match(feature)) and "=" not in feature


def _label(short_id: str, name: str | None) -> str:
    return short_id if name in (None, short_id) else f"{_clipped(str(name), _LONGEST_NAME)} ({short_id})"


def _told_apart(label: str, lineage: Lineage) -> str:
    """Add the family of a genus that Greengenes puts in several, or SILVA's words for an unnamed one."""
    last = lineage.parts[-1].rpartition("__")[2].replace("_", " ")
    detail = lineage.name_at("f") if lineage.names[-1] else last
    return f"{label} ({_clipped(detail, _LONGEST_ID)})" if detail and detail not in label else label


def _short_id(feature: str, lineage: Lineage | None) -> str:
    if lineage:
        # A lineage cut short shows too little of its scheme for a rank to be put before its last name.
        is_bare = lineage.names[-1] and "__" not in lineage.parts[-1] and lineage.ranks[-1] != "s"
        return _clipped(lineage.names[-1] if is_bare else taxon_name(lineage) or UNASSIGNED, _LONGEST_NAME)
    if len(feature) <= _LONGEST_ID:
        return feature
    if _HASH.fullmatch(feature):
        return feature[:_DIGITS]
    if _SEQUENCE.fullmatch(feature):
        return _digest(feature)
    # An ID of this length is often a name, such as unclassified_Clostridiales.
    return feature if len(feature) <= _LONGEST_NAME else _clipped(feature, _LONGEST_ID)


def _clipped(text: str, width: int) -> str:
    half = width // 2
    return text if len(text) <= width else f"{text[: half - 1]}…{text[-half:]}"


def _digest(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:_DIGITS]
