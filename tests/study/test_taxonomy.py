import random

import pandas as pd
import pytest

from q2_dbotu.latent import compare_groups
from q2_dbotu.study.lineages import read_lineages
from q2_dbotu.study.taxonomy import collapsed_ids, conflicting_rank, feature_labels, taxa_of, taxon_name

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
    lineage = read_lineages([taxon])[taxon]
    assert (lineage.name_at("g") or None, taxon_name(lineage)) == (genus, name)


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
    labels = feature_labels(["f__Rikenellaceae;g__uncultured", "f__Rikenellaceae;__"])
    assert labels == ["family Rikenellaceae (uncultured)", "family Rikenellaceae"]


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


SCHEMES = {
    "PR2 5": "Eukaryota;TSAR;Phylum{p};Dinoflagellata;Class{c};Order{o};Family{f};Genus{g};Genus{g}_sp.;",
    "PR2 4": "Eukaryota;Alveolata;Phylum{p};Class{c};Order{o};Family{f};Genus{g};Genus{g}_sp.",
    "RDP": 'Root;Bacteria;"Phylum{p}";Class{c};Order{o};Family{f};Genus{g}',
    "RDP with subranks": "Bacteria;Phylum{p};Class{c};Actinobacteridae;Order{o};Corynebacterineae;Family{f};Genus{g}",
    "SILVA 18S": "D_0__Eukaryota;D_1__Opisthokonta;D_2__Nucletmycea;D_3__Fungi;D_4__Dikarya;D_5__Phylum{p};"
    "D_6__Subphylum{p};D_7__Class{c};D_8__Order{o};D_9__Family{f};D_10__Genus{g}",
    "mothur": "Bacteria(100);Phylum{p}(100);Class{c}(100);Order{o}(100);Family{f}({sure});Genus{g}({sure});",
    "NCBI": "Bacteria;Bacillati;Phylum{p};Class{c};Order{o};Family{f};Genus{g};Genus{g} alba",
    "BOLD": "Phylum{p};Class{c};Order{o};Family{f};Genus{g};Genus{g} alba",
    "SINTAX": "d:Bacteria,p:Phylum{p}(1.00),c:Class{c},o:Order{o},f:Family{f},g:Genus{g}(0.{sure})",
    "MetaPhlAn": "k__Bacteria|p__Phylum{p}|c__Class{c}|o__Order{o}|f__Family{f}|g__Genus{g}",
}


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_each_rank_is_found_in_each_scheme(scheme):
    taxa = [scheme.format(g=n // 2, f=n // 4, o=n // 8, c=n // 16, p=n // 32, sure=99 - n % 2) for n in range(64)]
    for size, level in [(2, "genus"), (4, "family"), (8, "order"), (16, "class"), (32, "phylum")]:
        ids = collapsed_ids(taxa, taxa, level)
        assert pd.factorize(ids)[0].tolist() == [n // size for n in range(64)]
        assert feature_labels(ids[:1])[0].endswith(f"{level.title()}0")
    lineages = list(map(read_lineages(taxa).get, taxa))
    assert [conflicting_rank(lineages[0], lineages[n]) for n in (1, 2, 4, 8)] == [None, "genus", "family", "order"]


def test_silvas_eukaryotes_have_their_genus_at_any_depth():
    taxa = [
        "Eukaryota;SAR;Stramenopiles;Ochrophyta;Diatomea;Mediophyceae;Skeletonema;Skeletonema costatum",
        "Eukaryota;SAR;Stramenopiles;Ochrophyta;Diatomea;Mediophyceae;Skeletonema;uncultured eukaryote",
        "Eukaryota;Archaeplastida;Chloroplastida;Chlorophyta;Mamiellophyceae;Micromonas;Micromonas pusilla",
        "Eukaryota;Opisthokonta;Holozoa;Metazoa;Arthropoda;Crustacea;Copepoda;Calanoida;Acartia tonsa",
        "Eukaryota;Opisthokonta;Holozoa;Metazoa;Arthropoda;Crustacea;Copepoda;Calanoida;Acartia clausii;D_9__;D_10__",
        "Eukaryota;SAR",
    ]
    ids = collapsed_ids(taxa, taxa, "genus")
    assert feature_labels(dict.fromkeys(ids)) == ["Skeletonema", "Micromonas", "Acartia", "SAR"]


def test_an_unknown_scheme_asks_for_a_number():
    taxa = [f"Eukaryota;Aa;Bb;Cc;Dd;E{n // 2};F{n}" for n in range(4)]
    with pytest.raises(ValueError, match=r"`level` as a number.*6 E0, 7 F0"):
        collapsed_ids(taxa, taxa, "genus")
    assert len(set(collapsed_ids(taxa, taxa, 6))) == 2


def test_a_taxonomy_may_be_a_series_a_frame_or_a_dict():
    given = {1: "f__Bacillaceae;g__Bacillus", 2: "f__Bacillaceae;g__"}
    by_rank = pd.DataFrame({"Genus": ["Bacillus", None], "Family": "Bacillaceae"}, [1, 2])
    frame = pd.DataFrame({"Feature ID": [1, 2], "Taxon": given.values(), "Confidence": 1})
    for taxonomy in (given, pd.Series(given), frame, by_rank):
        assert taxa_of(["1", "2", "3"], taxonomy) == [*given.values(), ""]


def test_taxa_are_named_as_features_and_the_unassigned_are_no_taxon(simulate):
    table, metadata = simulate(group=["a", "b"] * 6)
    taxonomy = {f"f{n}": f"Bacteria;P;C;O;Family{n // 4};Genus{n // 2}" for n in range(30)}

    def tested(**options):
        results = compare_groups(table, metadata, "group", taxonomy=taxonomy, n_resamples=0, **options)
        return [each.split(";")[-1] for each in results.hypotheses["feature-id"]]

    assert tested(level="genus", features=["Genus3"]) == ["Genus3"]
    assert tested(features=["Genus3", "Genus0 (f1)"]) == ["f1", "f6", "f7"]
    assert tested(level="family") == tested(level=5) == [f"Family{n}" for n in range(8)]
    with pytest.raises(ValueError, match="Did you mean 'Genus3'"):
        tested(level="genus", features=["genus3"])


def test_a_short_lineage_is_labelled_by_its_last_name():
    assert feature_labels(["Stramenopiles;Raphidophyceae", "Unassigned;__"]) == ["Raphidophyceae", "Unassigned"]
    assert feature_labels(ids := ["a&amp;b", "OTU1;run2", "Otu1;size=5;"]) == ids


def test_an_id_that_is_a_name_is_shown_whole():
    assert feature_labels(ids := ["unclassified_Clostridiales", "Lachnospiraceae_bacterium_5_1_63FAA"]) == ids
