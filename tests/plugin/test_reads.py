import gzip
import json
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2
from qiime2.plugin import ValidationError
from qiime2.plugin.util import transform
from qiime2.sdk import PluginManager

from q2_dbotu.demo.sequencing import sequence_reads, typical_qualities, with_primers
from q2_dbotu.reads import Denoising, denoise

ACTIONS = PluginManager().plugins["dbotu"].actions
SAVED = Path(__file__).parent / "saved" / "denoising-stats.qza"
READS = {"001": 120, "1.10": 0, "a_b c": 80}


def imported(folder, kind, mates):
    """Return an artifact of three samples, whose mates differ in the barcode field, and their files."""
    rng, files = np.random.default_rng(0), {}
    molecules = [with_primers("".join(rng.choice(list("ACGT"), 200))) for _ in range(2)]
    for sample, size in READS.items():
        files[sample] = [folder / f"{sample}_{mate}_L001_R{mate}_001.fastq.gz" for mate in range(1, mates + 1)]
        texts = sequence_reads(rng, molecules, rng.integers(2, size=size), typical_qualities(rng, 150))
        for path, text in zip(files[sample], texts, strict=False):
            path.write_bytes(gzip.compress(text))
    return qiime2.Artifact.import_data(f"SampleData[{kind}]", folder, "CasavaOneEightSingleLanePerSampleDirFmt"), files


@pytest.mark.parametrize(
    ("kind", "mates", "length"),
    [
        ("PairedEndSequencesWithQuality", 2, 200),
        ("SequencesWithQuality", 1, 131),
        ("JoinedSequencesWithQuality", 1, 131),
    ],
)
def test_each_kind_of_reads_gives_what_the_function_gives(tmp_path, kind, mates, length):
    reads, files = imported(tmp_path, kind, mates)
    with pytest.warns(Warning, match="half of them: '1.10'"):
        table, sequences, stats = ACTIONS["denoise"](reads, primers=[""])
    expected, table = denoise(files), table.view(biom.Table)
    assert dict(zip(table.ids(), table.sum("sample"), strict=True)) == READS
    assert sequences.view(pd.Series).map(str).to_dict() == expected.sequences
    assert set(map(len, expected.sequences.values())) == {length}
    record = stats.view(Denoising)
    assert (record.findings, record.notes) == (expected.findings, expected.notes)
    pd.testing.assert_frame_equal(stats.view(pd.DataFrame), expected.stats, check_index_type=False)


@pytest.mark.parametrize("name", ["denoising-stats", "denoising-stats-2"])
def test_a_saved_record_opens_whole(tmp_path, name):
    saved = qiime2.Artifact.load(str(SAVED.with_stem(name)))
    saved.validate()
    assert saved.view(qiime2.Metadata).get_column("denoising_reads_kept").to_series().to_dict() == READS
    assert [primer["name"] for primer in saved.view(Denoising).findings["primers"]] == ["515F", "806R"]
    ACTIONS["visualize_denoising"](saved).visualization.export_data(tmp_path)
    assert "200 pairs in 3 samples" in (tmp_path / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("stats.tsv", lambda text: text.replace("001\t120", "001\t121"), "don't add up for '001'"),
        ("stats.tsv", lambda text: text.replace("lost-phix", "phix"), "lacks the columns 'lost-phix'"),
        ("findings.json", lambda text: json.dumps(json.loads(text) | {"format-version": 99}), "update the plugin"),
        ("stats.tsv", lambda text: "".join(text.splitlines(True)[:2]), "samples may be missing"),
        ("findings.json", lambda text: json.dumps(json.loads(text) | {"notes": None}), "lacks 'notes'"),
        ("findings.json", lambda text: text[:20], "findings.json is damaged"),
        ("findings.json", lambda text: "[1]", "findings.json is damaged"),
        ("findings.json", lambda text: '{"format-version": 1}', "lacks 'notes'"),
    ],
)
def test_a_damaged_record_is_refused(tmp_path, name, edit, message):
    saved = qiime2.Artifact.load(str(SAVED))
    saved.export_data(tmp_path)
    (tmp_path / name).chmod(0o644)
    (tmp_path / name).write_text(edit((tmp_path / name).read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(ValidationError, match=message):
        qiime2.Artifact.import_data(saved.type, tmp_path)
    with pytest.raises(ValueError, match=message):
        transform(saved.format(tmp_path, "r"), to_type=qiime2.Metadata)
