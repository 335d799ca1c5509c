import random

import pandas as pd
import pytest

from q2_dbotu.study.lineages import read_lineages
from q2_dbotu.study.taxonomy import conflicting_rank, feature_labels, named_genus, taxon_name

SEQUENCE = "ACGT" * 10
SEQUENCE_MD5 = "9889878875bfc855a532253c415dceb6"  # from md5sum


@pytest.mark.parametrize(
    ("taxon", "genus", "name"),
    [
        ("k__Bacteria; f__Bacteroidaceae; g__Bacteroides; s__fragilis", "Bacteroides", "Bacteroides fragilis"),
        ("k__Bacteria; f__Lachnospiraceae; g__[Ruminococcus]; s__", "[Ruminococcus]", "[Ruminococcus]"),
        ("k__Bacteria; f__Rikenellaceae; g__; s__", None, "family Rikenellaceae"),
        ("d__Bacteria; f__Lachnospiraceae; g__uncultured; s__gut_metagenome", None, "family Lachnospiraceae"),
        ("d__Bacteria; f__Muribaculaceae; g__Muribaculaceae; s__uncultured_bacterium", None, "family Muribaculaceae"),
        ("D_0__Bacteria;D_1__P;D_2__C;D_3__O;D_4__F;D_5__Blautia;D_6__Blautia sp.", "Blautia", "Blautia"),
        ("D_0__Eukaryota;D_1__A;D_2__B;D_3__C;D_4__D;D_5__Dikarya", None, "Dikarya"),
        ("Bacteria;Firmicutes;Bacilli;Bacillales;Bacillaceae;Bacillus;", "Bacillus", "Bacillus"),
        ("d__Bacteria; g__Bacillus; s__Triticum_aestivum", "Bacillus", "Bacillus"),
        ("k__Fungi;g__Amanita;s__Amanita_muscaria", "Amanita", "Amanita muscaria"),
        ("k__Fungi;o__Helotiales;g__Helotiales_gen_Incertae_sedis;s__Helotiales_sp", None, "order Helotiales"),
        ("k__Fungi;p__unidentified;g__unidentified", None, "Fungi"),
        ("k__Bacteria;__;__", None, "Bacteria"),
        ("Unassigned", None, None),
        ("", None, None),
    ],
)
def test_names_are_read_from_each_database_style(taxon, genus, name):
    assert (named_genus(taxon), taxon_name(read_lineages([taxon])[taxon])) == (genus, name)


def test_a_taxonomy_may_hold_more_or_fewer_features():
    taxonomy = pd.Series({"other": "g__Vibrio", SEQUENCE: "g__Blautia", "001": None})
    labels = feature_labels([SEQUENCE, "001", "0123456789abcdef" * 2], taxonomy)
    assert labels == [f"Blautia ({SEQUENCE_MD5[:8]})", "001", "01234567"]


def test_collapsed_features_are_named_by_their_lineage():
    labels = feature_labels(["k__Bacteria;g__Blautia", "k__Bacteria;f__Rikenellaceae;g__"])
    assert labels == ["Blautia", "family Rikenellaceae"]


def test_labels_are_short_unique_and_independent_of_order():
    ids = [SEQUENCE, SEQUENCE_MD5, SEQUENCE_MD5[:8], "k__A;f__B;g__", "k__A;f__B;__"]
    ids += [f"{'x' * 50}{number}{'y' * 50}" for number in range(200)]
    labels = dict(zip(ids, feature_labels(ids), strict=True))
    assert len(set(labels.values())) == len(ids)
    assert max(map(len, labels.values())) < 40
    random.Random(0).shuffle(ids)
    assert feature_labels(ids) == [labels[feature] for feature in ids]


def test_genera_of_one_name_are_told_apart_by_family():
    labels = feature_labels(["f__Lachnospiraceae;g__Clostridium", "f__Clostridiaceae;g__Clostridium"])
    assert labels == ["Clostridium (Lachnospiraceae)", "Clostridium (Clostridiaceae)"]


@pytest.mark.parametrize(
    ("first", "second", "rank"),
    [
        (
            "o__Aeromonadales; f__Aeromonadaceae; g__Aeromonas",
            "o__Enterobacteriales; f__Enterobacteriaceae; g__",
            "order",
        ),
        ("f__Lachnospiraceae; g__Blautia", "f__Lachnospiraceae; g__Dorea", "genus"),
        ("f__Lachnospiraceae; g__Blautia; s__obeum", "f__Lachnospiraceae; g__Blautia; s__producta", None),
        ("f__Lachnospiraceae; g__Blautia", "f__Lachnospiraceae; g__Lachnospiraceae", None),
        ("f__Lachnospiraceae; g__Blautia", "f__uncultured", None),
        ("Animalia;Arthropoda;Insecta;Diptera", "Animalia;Arthropoda;Insecta;Lepidoptera;Noctuidae", "order"),
        ("k__Bacteria", "Unassigned", None),
    ],
)
def test_lineages_conflict_at_the_highest_rank_that_both_name(first, second, rank):
    first, second = map(read_lineages([first, second]).get, (first, second))
    assert conflicting_rank(first, second) == conflicting_rank(second, first) == rank
