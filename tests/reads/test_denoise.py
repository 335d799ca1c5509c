import numpy as np

from q2_dbotu.reads import denoise


def test_single_reads_give_their_genes(tmp_path):
    rng = np.random.default_rng(0)
    genes = ["".join(rng.choice(list("ACGT"), 150)) for _ in range(3)]
    (tmp_path / "a.fastq").write_text("".join(f"@r\n{gene}\n+\n{'I' * 150}\n" for gene in genes * 5))
    assert sorted(denoise({"a": tmp_path / "a.fastq"}).sequences.values()) == sorted(genes)
