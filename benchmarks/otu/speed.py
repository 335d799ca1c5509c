"""CPU time of the default beside vsearch's, and of a first run; or agreement and time beside dbotu 1.5.3."""

import tempfile
from pathlib import Path

from benchmarks.common import QIIME, cpu_seconds, load_tsv, parser_with_data, print_table, run_measured
from benchmarks.otu.peers import dbotu_seconds, run_unoise, run_vsearch
from benchmarks.otu.scale import saved_inputs
from benchmarks.otu.studies import Study, load_study, long_variants
from q2_dbotu.otu import assign_otus

_DBOTU_STUDIES = ("mock-hmp", "moving-pictures", "cfs", "lulu", "miseq-sop-raw")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--dbotu", action="store_true", help="compare test='dbotu3' with dbotu instead")
    parser.add_argument("--cap", type=float, default=400, help="CPU seconds after which dbotu is stopped")
    arguments = parser.parse_args()
    data = arguments.data
    if arguments.dbotu:
        print_table("CPU seconds", [_beside_dbotu(data / name, arguments.cap) for name in _DBOTU_STUDIES])
        return
    raw = load_study(data / "miseq-sop-raw")
    rows = [_row("`miseq-sop-raw`", raw, "UNOISE3 + UCHIME3", run_unoise(raw.table, raw.sequences, minsize=2)[1])]
    for name, study in {
        "`mackerel`": load_study(data / "mackerel"),
        "20,000 ITS-like variants": long_variants(20_000, None),
        "1,000 variants of 4,500 nt": long_variants(1000, 4500),
    }.items():
        rows.append(_row(name, study, "vsearch, 97%", run_vsearch(study.table, study.sequences)[1].cpu_seconds))
    print_table("CPU seconds on one thread", rows)
    print_table("`call-otus` on `moving-pictures`, CPU seconds", [_first_run(load_study(data / "moving-pictures"))])


def _row(name: str, study: Study, peer: str, peers_seconds: float) -> dict[str, object]:
    ours = cpu_seconds(lambda: assign_otus(study.table, study.sequences))
    times = {"Its time": f"{peers_seconds:.3g}", "Ours": f"{ours:.2g}", "Ratio": f"{peers_seconds / ours:.1f}×"}
    return {"Study": name, "Peer": peer} | times


def _first_run(study: Study) -> dict[str, object]:
    run_measured([QIIME, "dev", "refresh-cache"])
    start_up = run_measured([QIIME.with_name("python"), "-c", "import qiime2.sdk; qiime2.sdk.PluginManager()"])
    row: dict[str, object] = {"Starting QIIME 2": f"{start_up.cpu_seconds:.1f}"}
    with tempfile.TemporaryDirectory() as folder:
        command = ["env", f"NUMBA_CACHE_DIR={folder}/cache", QIIME, "dbotu", "call-otus", *saved_inputs(study, folder)]
        for run in ("First run", "Later run"):
            seconds = run_measured([*command, "--output-dir", f"{folder}/{run}"]).cpu_seconds
            row[run] = f"{seconds:.1f} ({seconds / start_up.cpu_seconds:.1f}×)"
    return row


def _beside_dbotu(folder: Path, cap: float) -> dict[str, object]:
    study = load_study(folder)
    otus = assign_otus(study.table, study.sequences, test="dbotu3")["otu-id"]
    unlike = (load_tsv(folder / "dbotu3-membership.tsv")["otu-id"][otus.index] != otus).sum()
    ours = cpu_seconds(lambda: assign_otus(study.table, study.sequences, test="dbotu3"))
    return {"Study": folder.name, "Unlike dbotu": unlike, "dbotu": dbotu_seconds(folder, cap), "Ours": f"{ours:.2g}"}


if __name__ == "__main__":
    main()
