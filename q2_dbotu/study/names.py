"""What a column's name says of it, in any spelling: `MiSeqRun`, `cage no.`, `host_subject_id`.

The words are those of the MIxS, Qiita and SRA checklists, and of common use. None was fitted to a study.
"""

import re
from enum import Enum, auto
from functools import lru_cache


class Meaning(Enum):
    SUBJECT = auto()  # a person or an animal
    HOUSING = auto()  # what subjects share: a cage, a litter, a household
    SOURCE = auto()  # what several samples may be taken from: a site, a plot, a bottle
    TECHNICAL = auto()  # a run, a plate, a kit
    CODE = auto()  # labels of something unknown
    CLASS = auto()  # labels that are the user's science: a genotype, a body site
    AMOUNT = auto()  # or a time
    UNKNOWN = auto()

    @property
    def is_label(self) -> bool:
        return self not in (Meaning.AMOUNT, Meaning.UNKNOWN)

    @property
    def is_unit(self) -> bool:
        return self in (Meaning.SUBJECT, Meaning.HOUSING, Meaning.SOURCE)


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_ID = _any_of("ids? identifier code no nr num number name label tag")
_SUBJECTS = _any_of("subject subj patient participant individual volunteer donor person mouse mice rat animal")
# On their own these may name a kind, as in host = human, so only with a word for an ID are they surely subjects.
_CREATURES = _any_of(
    "host child infant baby pup pig piglet cow calf sheep goat horse dog cat bird chicken hen fish bee plant tree"
)
_HOUSING = _any_of(
    "cage litter tank pen household family aquarium isolator hive nest coop kennel paddock herd flock mesocosm "
    "microcosm reactor bioreactor digester chamber pot dam mother mom sow twin twinpair sibship couple housing "
    "sire clutch brood enclosure vial jar flask vessel incubator tray rack box raceway stall cohousing fam dyad"
)
_SOURCES = _any_of(
    "site plot subplot block station transect quadrat location locality field farm barn house home room village "
    "school pond lake river stream reef colony orchard vineyard core event cast bottle sample specimen biosample"
)
_TECHNICAL = _any_of(
    "run plate batch kit lane flowcell library lib extraction extract centre center hospital clinic lab laboratory "
    "sequencer sequencing instrument platform pcr lot operator technician mastermix chip robot plating "
    "extracted sequenced"
)
_CLASSES = _any_of(
    "group grp arm type subtype class category genotype strain breed cultivar variety species diet sex gender race "
    "ethnicity diagnosis condition status cluster enterotype cst tissue organ habitat biome method"
)
_CODES = _any_of("id code cohort pair rep replicate experiment exp trial study")
_TIMES = _any_of("time timepoint timestamp date day week wk month year yr hour hr minute visit dpi dol season")
_AMOUNTS = _any_of(
    r"age dose dosage ph bmi weight mass height length width size depth elevation altitude latitude longitude lat lon "
    r"temp temperature humidity moisture salinity conc\w* count total score index level percent\w* pct ratio rate "
    r"volume yield load reads distance duration cover pressure density intake ct cq od mg kg ml ul ng cm mm km ppm "
    r"parity frequency rainfall precipitation richness cycle severity scale nugent"
)
_TREATMENTS = _any_of(
    r"treat\w* trt infect\w* inocul\w* challenge exposure arm diet drug condition vaccine "
    r"medic\w* meds therapy antibiotic"
)
_BODY = _any_of("body anatomic anatomical biopsy tissue tumou?r lesion disease skin gut oral swab infection surgical")
_QUALIFIER = _any_of(
    "host study unique anonymi[sz]ed seq sequencing miseq hiseq novaseq nextseq illumina dna rna pcr extraction "
    "library prep sample sampling collection home field soil primer mouse animal"
)
# Words that may follow a noun and leave it the column's meaning, as in `extraction_date` or `cage_group`.
_NAMING = re.compile(rf"{_ID}|rep|replicate")
_DETAIL = re.compile(rf"{_NAMING.pattern}|group|set|round")
_TECHNICAL_DETAIL = re.compile(
    rf"{_DETAIL.pattern}|date|day|method|protocol|robot|prep|type|model|version|by|prefix|construction|layout|pool"
)
# Endings that change nothing: a marker gene, as in `plate_16S`, or what a join of tables adds, as in `run.x`.
_IDLE = re.compile(r"(?<=\w)(?:[\W_]+(?:1[68]s|its|coi|v\d+|x|y|anon\w*|alias|accession|orig\w*))+\d*$")
_TECHNICAL_STEP = re.compile(r"bioproject|(qiita|sample)?(seq|prep|processing|[dr]naisolation)(id|date|day|pool)")
_LINKS = ("of", "at", "in", "to", "after", "before", "since", "during")
_RECRUITING = re.compile(r"(clinical|trial|recruit\w*|enrol\w*|sequencing)site")


@lru_cache(maxsize=4096)
def meaning_of(name: object) -> Meaning:
    words = _words(name)
    joined = "".join(words)
    if re.fullmatch(
        rf"{_QUALIFIER}?({_SUBJECTS}(s|{_ID})?|({_CREATURES}|p|pt){_ID}|id{_SUBJECTS})|\w+{_SUBJECTS}id", joined
    ):
        return Meaning.SUBJECT
    if _has(words, "per") or words[:1] in (["n"], ["num"], ["number"]) or words[:2] == ["no", "of"]:
        return Meaning.AMOUNT  # number_of_cages, mice_per_cage
    if at := next((at for at, word in enumerate(words[:-1]) if word in _LINKS), 0):
        # date_of_extraction is extraction_date, and cage_at_weaning a cage, but extract_in_ng an amount.
        before, after = words[:at], words[at + 1 :]
        if _has(after, _AMOUNTS):
            return Meaning.AMOUNT
        return meaning_of(" ".join([*after, *before] if words[at] == "of" else before))
    if _ends_in(words, _TECHNICAL, _TECHNICAL_DETAIL) or _RECRUITING.match(joined) or _TECHNICAL_STEP.match(joined):
        return Meaning.AMOUNT if _has(words, _AMOUNTS) else Meaning.TECHNICAL
    if re.match(rf"\w*{_BODY}(site|location|region|part)", joined):
        return Meaning.CLASS
    if not _has(words[:-1], f"{_AMOUNTS}|{_TIMES}"):  # distance_site
        if _ends_in(words, _HOUSING, _DETAIL):
            return Meaning.HOUSING
        if _ends_in(words, f"{_SOURCES}|{_CREATURES}|{_SUBJECTS}", _NAMING):
            return Meaning.SOURCE
    if _ends_in(words, _CLASSES, _DETAIL):
        return Meaning.CLASS
    if _has(words, f"{_AMOUNTS}|{_TIMES}"):
        return Meaning.AMOUNT
    return Meaning.CODE if _ends_in(words, _CODES, _NAMING) else Meaning.UNKNOWN


def names_subjects(name: object) -> bool:
    return meaning_of(name) is Meaning.SUBJECT


def names_cohorts(name: object) -> bool:
    return _ends_in(_words(name), "cohort|study|experiment|trial|dataset", _NAMING)


def names_dates(name: object) -> bool:
    return _has(_words(name), "date")


def names_times(name: object) -> bool:
    return _has(_words(name), f"{_TIMES}|age")


def names_treatments(name: object) -> bool:
    """Tell whether a column says what was done to its subjects, so that `mock` or `control` in it is no blank."""
    return _has(_words(name), _TREATMENTS)


def names_replicates(name: object) -> bool:
    """Tell whether a column's values are often numbered afresh in each group, as are cages and plots."""
    nouns = r"(?:sub|whole|main)?plot|quadrat|pond|block|rep|replicate"
    return meaning_of(name) is Meaning.HOUSING or _ends_in(_words(name), nouns, _NAMING)


def _words(name: object) -> list[str]:
    text = re.sub(r"\bpH", "ph", re.sub(r"[(\[].*[)\]]", " ", str(name)))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", text).casefold()
    return re.findall(r"[^\W\d_]+", re.sub(r"flow[\W_]*cell", "flowcell", _IDLE.sub("", text)))


def _has(words: list[str], nouns: str) -> bool:
    return any(re.fullmatch(rf"{_QUALIFIER}?(?:{nouns})s?", word) for word in words)


def _ends_in(words: list[str], nouns: str, detail: re.Pattern[str]) -> bool:
    for word in reversed(words):
        if re.fullmatch(rf"{_QUALIFIER}*(?:{nouns})(?:e?s)?(?:{detail.pattern})?", word):
            return True
        if not detail.fullmatch(word):
            break
    return False
