"""The ranks of a taxonomy's names: from their prefixes or, without any, from the scheme that its lineages show."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

RANKS = {"d": "domain", "k": "kingdom", "p": "phylum", "c": "class", "o": "order", "f": "family", "g": "genus"}
RANKS |= {"s": "species"}

# g__ in most databases, g: in SINTAX, and D_5__, which gives no rank, in SILVA 132.
_PREFIX = re.compile(r"(?:D_\d+|(?P<rank>[a-z]{1,3}))?__|(?P<sintax>[dkpcofgs]):")
_CONFIDENCE = re.compile(r"\(\d{1,3}(\.\d+)?\)$")  # mothur's Bacteroides(99)
_PLACEHOLDER = re.compile(
    r"uncultured|unidentified|unclassified|unassigned|unknown|undetermined|unculturable|metagenome|ambiguous"
    r"|incertae|environmental|^(?:na|nan|none|other|root|\W*)$|(?:^|[ _])(?:spp?|gen|fam|bacterium|organism)\.?$"
    r"|(?-i: X+$)",  # PR2 fills an unknown rank with the name above it and _X
    re.IGNORECASE,
)
_ROOTS = ("root", "rootrank", "cellular organisms")
_PROKARYOTES = ("Bacteria", "Archaea")
_KINGDOMS = ("Fungi", "Animalia", "Metazoa", "Plantae", "Viridiplantae", "Chromista", "Protozoa")
_FAMILY = re.compile(r"[A-Z]\w+(aceae|(?<!phyc)(?<!mycet)idae)")
_ENDINGS = {
    "p": re.compile(r"[A-Z]\w+(mycota|phyta)"),
    "c": re.compile(r"[A-Z]\w+(mycetes|phyceae|opsida)"),
    "o": re.compile(r"[A-Z]\w+ales"),
    "f": _FAMILY,
}
_SUBRANK = re.compile(r"[A-Z]\w+(idae|ineae)")  # RDP's subclasses and suborders of bacteria
_BINOMIAL = re.compile(r"[A-Z][a-z]+ (sp\.|(?!clade|group|lineage)[a-z]{3,}\b)")
_USUAL = "dpcofgs"
_BY_GENUS_PLACE = {4: "pcofgs", 5: _USUAL, 6: "d-pcofgs", 7: "d-p-cofgs"}  # BOLD, the usual, PR2 4 or NCBI, and PR2 5
_SILVA_DIKARYA = "d--k-p-cofgs"
_AGREEMENT = 0.8  # of the lineages that show their genus, for its place to be the whole scheme's


@dataclass(frozen=True)
class Lineage:
    """A lineage's `parts` as written, their `names` ("" for a placeholder), and their `ranks` ("-" if not known)."""

    parts: tuple[str, ...]
    names: tuple[str, ...]
    ranks: tuple[str, ...]

    def name_at(self, rank: str) -> str:
        name = self.names[self.ranks.index(rank)] if rank in self.ranks else ""
        # SILVA fills an unknown genus with the name of the family.
        return "" if rank == "g" and name == self.name_at("f") else name


def read_lineages(taxa: Iterable[str]) -> dict[str, Lineage]:
    """Read the taxon strings of one taxonomy together, since a short lineage doesn't show its scheme."""
    read = {taxon: _as_written(taxon) for taxon in set(taxa)}
    unranked = defaultdict(list)
    for taxon, lineage in read.items():
        if set(lineage.ranks) == {"-"}:
            unranked[_domain(lineage)].append(taxon)
    for domain, members in unranked.items():
        lineages = [read[taxon] for taxon in members]
        scheme = _scheme(domain, lineages)
        genera = set() if scheme else {name for each in lineages for name in _shown_genus(each)}
        for taxon, lineage in zip(members, lineages, strict=True):
            ranks = _by_scheme(lineage, scheme, domain) if scheme else _by_names(lineage, genera)
            read[taxon] = Lineage(lineage.parts, lineage.names, tuple(ranks))
    return read


@lru_cache(maxsize=2**16)
def _as_written(taxon: str) -> Lineage:
    separator = ";" if ";" in taxon.rstrip("; ") else "|" if "__" in taxon else ","
    pieces = taxon.rstrip("; ").split(separator) if separator != "," or _PREFIX.match(taxon) else [taxon.rstrip("; ")]
    parts = [_CONFIDENCE.sub("", " ".join(piece.split())) for piece in pieces]
    names, ranks = zip(*map(_read_part, parts), strict=True)
    return Lineage(tuple(parts), names, ranks)


@lru_cache(maxsize=2**16)
def _read_part(part: str) -> tuple[str, str]:
    prefix = _PREFIX.match(part)
    name = _bare(part)
    rank = (prefix["rank"] or prefix["sintax"] or "-") if prefix else "-"
    return "" if _PLACEHOLDER.search(name) or name.casefold() in _ROOTS else name, rank


@lru_cache(maxsize=2**16)
def _bare(part: str) -> str:
    prefix = _PREFIX.match(part)
    return part[prefix.end() if prefix else 0 :].replace("_", " ").strip(' "')


def _start(lineage: Lineage) -> int:
    return int(len(lineage.parts) > 1 and _bare(lineage.parts[0]).casefold() in _ROOTS)


def _domain(lineage: Lineage) -> str:
    top = lineage.names[_start(lineage)].split(":")[0]  # PR2 writes Eukaryota:plas
    return top if top in (*_PROKARYOTES, "Eukaryota") else "kingdom" if top in _KINGDOMS else ""


def _main_places(lineage: Lineage, domain: str) -> list[int]:
    """Return the places of the names, without a root, or the subranks that only some bacteria have."""
    places = list(range(_start(lineage), len(lineage.names)))
    if domain not in _PROKARYOTES:
        return places
    minor = [at for at in places[1:2] if lineage.names[at].endswith("ati")]  # NCBI's kingdoms, such as Bacillati
    minor += [at for at in places[3 + len(minor) :] if _SUBRANK.fullmatch(lineage.names[at])]
    return [at for at in places if at not in minor]


def _genus_place(lineage: Lineage, places: Sequence[int] | None = None) -> int:
    """Return where the genus stands, as a species that starts with it or a family's ending shows, or else −1."""
    texts = [_bare(lineage.parts[at]) for at in places or range(len(lineage.parts))]
    for at in range(len(texts) - 2, 0, -1):
        epithet = texts[at + 1].removeprefix(f"{texts[at]} ")
        is_epithet = epithet == "sp." or (re.match(r"[a-z]{3,}\b", epithet) and not _PLACEHOLDER.search(epithet))
        if epithet != texts[at + 1] and is_epithet:
            return at
    return next((at + 1 for at, text in enumerate(texts) if at > 1 and _FAMILY.fullmatch(text)), -1)


def _shown_genus(lineage: Lineage) -> tuple[str, ...]:
    at = _genus_place(lineage)
    return lineage.names[at : at + 1] if at > 0 else ()


def _scheme(domain: str, lineages: Sequence[Lineage]) -> str:
    """Return the rank at each place, or "" if the places don't go by rank, as among SILVA's eukaryotes."""
    if domain == "Eukaryota" and any(each.parts[0].startswith("D_0__") for each in lineages):
        return ""
    mains = [_main_places(each, domain) for each in lineages]
    shown = Counter(at for each, places in zip(lineages, mains, strict=True) if (at := _genus_place(each, places)) > 0)
    place, n_agreeing = shown.most_common(1)[0] if shown else (-1, 0)
    lacks_domain = place < _USUAL.index("g")
    if n_agreeing >= _AGREEMENT * shown.total() and place in _BY_GENUS_PLACE and not (lacks_domain and domain):
        return "" if any("Dikarya" in each.names for each in lineages) else _BY_GENUS_PLACE[place]
    depth = max(map(len, mains))
    if domain in _PROKARYOTES or (domain == "kingdom" and depth <= len(_USUAL)):
        return _USUAL
    return _USUAL if not domain and not shown and depth in (6, 7) else ""


def _by_scheme(lineage: Lineage, scheme: str, domain: str) -> list[str]:
    ranks = ["-"] * len(lineage.names)
    for at, rank in zip(_main_places(lineage, domain), scheme, strict=False):
        ranks[at] = rank
    return ranks


def _by_names(lineage: Lineage, genera: set[str]) -> list[str]:
    """Tell the ranks that the codes of nomenclature give endings, and the genus by its species or its family."""
    names = lineage.names
    if "Dikarya" in names[4:5] and len(names) > len(_USUAL):
        return list(_SILVA_DIKARYA.ljust(len(names), "-")[: len(names)])
    ranks = ["d" if name == "Eukaryota" else "-" for name in names]
    for rank, ending in _ENDINGS.items():
        if (at := next((at for at, name in enumerate(names) if ending.fullmatch(name)), None)) is not None:
            ranks[at] = rank
    genus = _genus_place(lineage)
    genus = genus if genus > 0 else next((at for at, name in enumerate(names) if at and name and name in genera), -1)
    last = max((at for at, part in enumerate(lineage.parts) if _bare(part)), default=0)  # SILVA pads with D_14__
    if 0 < genus < len(names) and ranks[genus] == "-":
        ranks[genus : genus + 2] = "gs"[: len(names) - genus]
    elif last > 1 and _BINOMIAL.match(_bare(lineage.parts[last])):
        ranks[last] = "s"  # SILVA lists animals' species under their order
    return ranks
