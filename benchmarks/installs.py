"""Install the last commit from a wheel, an sdist and a git URL, in three environments, and run it each time.

Each install has a clean environment outside the checkout. The wheel first runs read-only, with no home.
"""

import argparse
import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.browser import offline_page, show_report
from benchmarks.common import ROOT, print_table

DEBIAN_PYTHON = "/usr/bin/python3"
FRAMEWORKS = ("qiime2", "2024", "rachis")
SOURCES = ("wheel", "sdist", "git")


def run(*command: object, **options: object) -> str:
    """Return the last line that a command prints."""
    finished = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options)
    return finished.stdout.strip().rpartition("\n")[2]


def build_sources(scratch: Path) -> dict[str, str]:
    """Return what to give pip for each kind of install. The wheel is built from the sdist."""
    clone, builder, dist = scratch / "clone", scratch / "builder", scratch / "dist"
    run("git", "clone", "--quiet", ROOT, clone)
    run(DEBIAN_PYTHON, "-m", "venv", builder)
    run(builder / "bin" / "pip", "install", "--quiet", "build")
    run(builder / "bin" / "python", "-m", "build", "--quiet", "--outdir", dist, clone, cwd=scratch)
    [wheel], [sdist] = dist.glob("*.whl"), dist.glob("*.tar.gz")
    return {"wheel": str(wheel), "sdist": str(sdist), "git": f"git+{clone.as_uri()}"}


def make_environment(framework: str, folder: Path) -> None:
    if framework == "qiime2":
        run(DEBIAN_PYTHON, "-m", "venv", "--system-site-packages", folder)
    else:
        run(ROOT / "tools" / f"make-{framework}-venv", folder)


def installed(python: Path) -> dict[str, str]:
    listing = json.loads(run(python, "-m", "pip", "list", "--format=json", "--disable-pip-version-check", cwd="/"))
    return {package["name"].lower(): package["version"] for package in listing}


def run_job(environment: Path, read_only: bool) -> str:
    """Run install_job.py in an empty folder and open its report. Read-only, that folder is all it may write to."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        job = shutil.copy(Path(__file__).with_name("install_job.py"), work)
        variables = {"PATH": os.defpath, "LANG": "C.UTF-8", "TMPDIR": name, "HOME": str(work / "home")}
        account = {}
        if read_only:
            variables["HOME"] = str(environment)
            if os.geteuid() == 0:  # root writes anywhere, whatever the modes say
                nobody = pwd.getpwnam("nobody")
                account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
                os.chown(work, nobody.pw_uid, nobody.pw_gid)
        run("chmod", "-R", "a-w,a+rX" if read_only else "u+w", environment)
        outcome = run(environment / "bin" / "python", job, cwd=work, env=variables, **account)
        with offline_page() as page:
            show_report(page, work / "report")
            return f"{outcome}; {page.locator('.chart .cartesianlayer').count()} charts"


def check_install(framework: str, source: str, requirement: str, scratch: Path) -> list[dict[str, object]]:
    environment = scratch / f"{framework}-{source}"
    python = environment / "bin" / "python"
    make_environment(framework, environment)
    before = installed(python)
    run(python, "-m", "pip", "install", "--quiet", requirement, cwd=scratch)
    after = installed(python)
    if moved := [f"{name} {old} to {after.get(name)}" for name, old in before.items() if after.get(name) != old]:
        sys.exit(f"On {framework}, the {source} install moved {', '.join(moved)}.")
    rows: list[dict[str, object]] = [
        {
            "Framework": framework,
            "From": f"{source}, read-only" if read_only else source,
            "Unmoved": len(before),
            "Added": ", ".join(sorted(after.keys() - before.keys())),
            "numba": after["numba"],
            "Ran": run_job(environment, read_only),
        }
        # Read-only comes first, while nothing is compiled or cached.
        for read_only in ([True, False] if source == "wheel" else [False])
    ]
    if framework == "qiime2":
        run(shutil.copy(ROOT / "tools" / "qiime", environment / "bin"), "dbotu", "call-otus", "--help", cwd=scratch)
    shutil.rmtree(environment)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=FRAMEWORKS)
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    arguments = parser.parse_args()
    run("make", "--silent", "--directory", ROOT, "qiime-packages")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o755)  # the read-only run is another user's
        requirements = build_sources(scratch)
        for framework in arguments.frameworks:
            for source in arguments.sources:
                print(f"Installing on {framework} from {source}", file=sys.stderr)
                rows += check_install(framework, source, requirements[source], scratch)
    print_table("Installs", rows)


if __name__ == "__main__":
    main()
