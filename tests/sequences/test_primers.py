import numpy as np
import pytest

from q2_dbotu.sequences.packed import reverse_complement
from q2_dbotu.sequences.primers import IUPAC, Site, find_primers, match_primers, stretches_of
from q2_dbotu.sequences.primers_known import KNOWN_PRIMERS

PRIMERS = {primer.name: primer for primer in KNOWN_PRIMERS}


def bases(rng, size):
    return "".join(rng.choice(list("ACGT"), size))


def allowed_by(code):
    return [base for bit, base in enumerate("ACTG") if IUPAC.index(code) >> bit & 1]


def molecule(rng, name):
    return "".join(rng.choice(allowed_by(code)) for code in PRIMERS[name].sequence)


def plain_differences(primer, text):
    """The fewest edits of the primer ending at each base of the text. Its start may lie off the text."""
    column, ends = [0] * (len(primer) + 1), []
    for base in text:
        last, column = column, [0]
        for at, code in enumerate(primer):
            column.append(min(last[at] + (base not in allowed_by(code)), last[at + 1] + 1, column[at] + 1))
        ends.append(column[-1])
    return ends


def test_the_search_agrees_with_plain_dynamic_programming():
    rng = np.random.default_rng(0)
    texts = []
    for _ in range(150):
        primer = list(molecule(rng, "806R"))
        for at in rng.integers(0, 20, rng.integers(0, 6)):
            primer[at] = bases(rng, rng.integers(0, 3))
        texts.append(bases(rng, rng.integers(3, 9)) + "".join(primer) + bases(rng, 30))
    matches = match_primers(stretches_of(texts), [Site(PRIMERS["806R"], 40)], at_end=False)
    assert 50 < (matches.sites == 0).sum() < 150
    for text, site, length, differences in zip(texts, *matches, strict=True):
        ends = plain_differences(PRIMERS["806R"].sequence, text)
        assert (site == 0) == (min(ends[17:]) <= 3)
        assert site < 0 or differences == ends[length - 1] == min(ends[17:])


@pytest.mark.parametrize(("forward", "reverse"), [("515F", "806R"), ("341F", "805R"), ("ITS3", "ITS4")])
def test_primers_are_found_after_spacers_and_cut_exactly(forward, reverse):
    rng = np.random.default_rng(1)
    genes = [bases(rng, 120) for _ in range(5)] * 20
    starts, ends = ([bases(rng, rng.integers(8)) + molecule(rng, name) for _ in genes] for name in (forward, reverse))
    reads = stretches_of([a + gene + reverse_complement(b) for a, gene, b in zip(starts, genes, ends, strict=True)])
    for at_end, name, outsides in ((False, forward, starts), (True, reverse, ends)):
        sites = find_primers(reads, at_end)
        assert [site.primer.name for site in sites] == [name]
        assert match_primers(reads, sites, at_end).lengths.tolist() == list(map(len, outsides))


def test_a_site_inside_the_gene_is_no_primer_but_one_after_a_barcode_is():
    rng = np.random.default_rng(2)
    conserved, site, gene = bases(rng, 30), molecule(rng, "fITS7"), bases(rng, 150)
    assert find_primers(stretches_of([conserved + site + gene] * 40), at_end=False) == []
    barcoded = stretches_of([bases(rng, 30) + site + gene for _ in range(40)])
    assert [each.primer.name for each in find_primers(barcoded, at_end=False)] == ["fITS7"]


def test_random_sequences_have_no_primers():
    rng = np.random.default_rng(3)
    assert find_primers(stretches_of([bases(rng, 100) for _ in range(300)]), at_end=False) == []
    assert find_primers(stretches_of([]), at_end=True) == []


def test_no_listed_primer_is_cut_at_the_place_of_another():
    rng = np.random.default_rng(0)
    for name, primer in PRIMERS.items():
        reads = stretches_of([molecule(rng, name) + bases(rng, 80) for _ in range(20)])
        lengths = match_primers(reads, find_primers(reads, at_end=False), at_end=False).lengths
        assert set(lengths) == {len(primer.sequence)}, name


@pytest.mark.parametrize("name", ["1392R", "BA1406R", "MarVer3F", "Vert-16S-eDNA-F1", "HCO2198", "jgHCO2198", "BR2"])
def test_a_primer_is_told_from_a_longer_or_more_degenerate_one_at_its_site(name):
    rng = np.random.default_rng(0)
    gene = {"1392R": "AA", "MarVer3F": "GAGCTT"}.get(name, "") + bases(rng, 80)
    reads = stretches_of([bases(rng, rng.integers(8)) + molecule(rng, name) + gene for _ in range(60)])
    assert [site.primer.name for site in find_primers(reads, at_end=False)] == [name]


def test_the_list_has_no_name_or_sequence_twice():
    assert len({primer.sequence for primer in KNOWN_PRIMERS}) == len(PRIMERS) == len(KNOWN_PRIMERS)
