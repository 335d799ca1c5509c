import gzip

import pytest

from q2_dbotu.reads import denoise, fastq
from q2_dbotu.sequences.packed import reverse_complement


@pytest.fixture
def mates(gene):
    """The text of 40 pairs of one gene, as lists of records."""
    true = gene(100)
    return [
        [f"@r{number}/{mate} x\n{bases}\n+\n{'5I' * 50}\n".encode() for number in range(1, 41)]
        for mate, bases in ((1, true), (2, reverse_complement(true)))
    ]


@pytest.fixture(params=[2**20, 6000], ids=["one chunk", "many"], autouse=True)
def chunks(request, monkeypatch):
    monkeypatch.setattr(fastq, "_CHUNK_BYTES", request.param)


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: text + b"\n" * 5,
        lambda text: text.translate(bytes.maketrans(b"ACGT", b"acgu")),
        lambda text: text + b"@empty\n\n+\n\n",
        lambda text: text.replace(b"5I", b"~b"),
    ],
    ids=["crlf", "no last newline", "blank lines", "lower case", "an empty read", "high qualities"],
)
def test_files_as_people_have_them_give_the_same_table(mates, save, retype):
    for size in (1, 2):
        clean = denoise({"a": [save(b"".join(each)) for each in mates[:size]]})
        assert denoise({"a": [save(retype(b"".join(each))) for each in mates[:size]]}).table == clean.table


def test_plain_text_and_joined_gzip_files_are_read(mates, tmp_path):
    (tmp_path / "1.fq").write_bytes(b"".join(mates[0]))
    (tmp_path / "2.fq.gz").write_bytes(b"".join(map(gzip.compress, mates[1])))
    assert denoise({"a": (str(tmp_path / "1.fq"), tmp_path / "2.fq.gz")}).table.sum() == 40


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda records: [*records[:-1], records[-1][:60]], "can't be read from record 40 on"),
        (lambda records: [*records[:-1], records[-1][:-20]], "can't be read from record 40 on"),
        (lambda records: [*records[:6], records[6].replace(b"+", b"-"), *records[7:]], "from record 7 on"),
        (lambda records: [b">r1\nACGT\n"], "from record 1 on.*isn't FASTQ"),
        (lambda records: records[:12], "out of step: record 13 is 'r13/1 x' in .* and missing in"),
        (lambda records: [], "out of step: record 1 is"),
        (lambda records: [*records[:20], *records[21:], records[20]], "record 21 is 'r21/1 x' in .* and 'r22/2 x'"),
    ],
)
def test_a_fault_names_the_sample_and_the_record(mates, save, spoil, message):
    with pytest.raises(ValueError, match=f"In sample '007', .*{message}"):
        denoise({"007": (save(b"".join(mates[0])), save(b"".join(spoil(mates[1]))))})


def test_a_compressed_file_cut_short_is_refused(mates, save):
    path = save(b"".join(mates[0]))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"In sample 'a', .* from record \d+ on.*cut short"):
        denoise({"a": path})


def test_phred_64_is_refused_but_not_a_long_read_of_the_same_characters(mates, save, gene):
    with pytest.raises(ValueError, match=r"In sample 'a', .*Phred\+64: record 1 of .* has 'h'"):
        denoise({"a": save(b"".join(mates[0]).replace(b"5I", b"Th"))})
    assert denoise({"a": save(f"@r\n{gene(1400)}\n+\n{'Th' * 700}\n".encode() * 5)}).table.sum() == 5


def test_the_files_are_checked_before_any_is_read(save, monkeypatch):
    one, two = save(b""), save(b"")
    for files, message in [
        ({}, "can't be empty"),
        ({"a": "absent.fastq"}, "There is no file 'absent.fastq'"),
        ({"a": (one, one)}, "two different ones .* for 'a'"),
        ({"a": (one, two), "b": one}, "'b' have one file.*forward_only"),
    ]:
        with pytest.raises(ValueError, match=message):
            denoise(files)
    monkeypatch.setattr(fastq, "MAX_GIGABYTES", 0)
    with pytest.raises(ValueError, match="the limit is 0"):
        denoise({"a": one})
