import numpy as np
import pytest

from q2_dbotu.demo.sequencing import sequence_reads, typical_qualities, with_primers
from q2_dbotu.reads import denoise
from q2_dbotu.reports.reads import write_denoising_report

BLANK = "<b>=blank</b>"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two samples with a short and a long amplicon, and a blank that is mostly dimers."""
    rng, folder, paths = np.random.default_rng(0), tmp_path_factory.mktemp("reads"), {}
    gene = "".join(rng.choice(list("ACGT"), 400))
    molecules = [with_primers(gene[:size]) for size in (200, 400, 0)]
    for number, (sample, counts) in enumerate({"001": [400, 50, 0], "002": [300, 0, 0], BLANK: [10, 0, 40]}.items()):
        paths[sample] = [folder / f"{number}-{mate}.fastq" for mate in (1, 2)]
        mates = sequence_reads(
            rng, molecules, np.repeat(range(3), counts), typical_qualities(rng, 150), pcr_errors=1e-3
        )
        for path, text in zip(paths[sample], mates, strict=True):
            path.write_bytes(text)
    return paths


def test_the_report_says_where_the_reads_went_and_what_failed(files, tmp_path, open_report, width):
    result = denoise(files)
    write_denoising_report(tmp_path, result)
    report = open_report(tmp_path, width)
    assert report.assert_charts_drawn() == ["fates", "qualities", "overlaps", "lengths"]
    report.assert_fits_width()
    assert "Primers matching 515F and 806R were cut" in report.text("#summary")
    assert "its pairs don't overlap" in report.text("#summary")
    [failed] = report.rows("failed")
    assert failed["Sample"] == BLANK and failed["Likely cause"].startswith("80% of its reads were dimers")
    assert sum(sum(trace["y"]) for trace in report.traces("fates")) == 800
    assert {row["Sample"]: row["No overlap"] for row in report.rows("samples")} == {BLANK: "0", "001": "50", "002": "0"}
    assert sum(int(row["Reads"]) for row in report.rows("kinds")) == result.table.sum()
    assert "515F (GTGYCAGCMGCCGCGGTAA)" in report.text("#methods") and "Edgar RC" in report.text("#methods-text")
    assert "reads-kept" in report.download("stats.tsv")


def test_the_methods_follow_the_settings(files, tmp_path, open_report):
    write_denoising_report(tmp_path, denoise(files, forward_only=True, trim_primers=False))
    report = open_report(tmp_path)
    assert report.assert_charts_drawn() == ["fates", "qualities", "lengths"]
    methods = report.text("#methods")
    assert "Only forward reads" in methods and "Primers were not sought" in methods and "merged at" not in methods
