"""Time and peak memory of the commands and pages, on simulated inputs of two sizes.

python -m benchmarks.timings > benchmarks/timings.md
python -m benchmarks.timings WORD ...    # only the jobs that hold one of the words, or `web`
"""

import compileall
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time

import tread
from benchmarks import pages
from benchmarks.common import print_table
from benchmarks.inputs import filled, quietly

ABOUT = """# Time and memory of the commands and pages

`python -m benchmarks.timings > benchmarks/timings.md` makes this page, in 20 to 45 minutes. Figures
are wall-clock seconds and the peak MB of the largest process, on {cores} cores, from an empty
cache. All inputs are simulated, by `benchmarks/inputs.py`, from a seed that nothing was tuned to.
"Small" is one wearer (8 shoe prints), 12,720 scores, 5,000 responses or a study of 100 prints. Ten
times the items make a hundred times the pairs. "From Python" is the second call in one process, as
in a notebook, so it loads no libraries.
"""
KINDS = "shoe", "toolmark", "pressure", "gait", "barefoot", "outsole", "tattoo"
ONE_SIZE = [
    "--help",
    *(f"compare {{{kind}_a}} {{{kind}_b}} --kind {kind}" for kind in KINDS),
    "compare {shoe_a} {shoe_b} --report out/pair.html",
    "align {shoe_a} {shoe_b} --out out/overlay.png",
    "combine {shoe_a} {shoe_b} --out out/one.png",
    "stature estimate --foot-length 262",
    "study init --study out/study",
    "demo --out out/demo",
]
TWO_SIZES = [
    "kit --count {count} --out out/kit.pdf",
    "check {photo.jpg}",
    "study status --study {study}",
    "study verify --study {study}",
    "study export --study {study} --out out/prints.zip",
    "study backup --study {study} --out out/backup",
    "study restore {backup} --study out/study",
    "study move --study out/copy --objects out/objects",
    "study withdraw 00000003 --yes --study out/copy",
    *(f"score {{{kind}}} --kind {kind} --out out/scores.zarr" for kind in KINDS),
    "analyze {shoe} --out out/results",
    *(f"index {{{kind}}} --kind {kind} --out out/index" for kind in KINDS),
    *(f"search {{{kind}_index}} {{{kind}_a}} --out out/ranks.csv" for kind in KINDS),
    "evaluate {scores.csv}",
    "evaluate {scores.csv} --report out/report.html",
    "evaluate {store.zarr}",
    "slr fit {scores.csv} --out out/slr.json",
    "slr apply {model.json} {scores.csv} --out out/ratios.csv",
    "slr validate {scores.csv}",
    "slr study {scores.csv}",
    "effects {scores.csv} --by load",
    "errors {responses.csv}",
    "errors {responses.csv} --report out/report.html",
    "frequency {sample.csv} --of design",
    "frequency {marks.csv} --contact {contact.csv}",
    "contest {walkers} --kind gait --out out/contest",
    "train {scores.csv} --features score,second --out out/forest.json",
    "predict {forest.json} {scores.csv} --out out/learned.csv",
    "learn {walkers} --kind gait --out out/subspace.json",
    "fuse {scores.csv} {other.csv} --out out/fused.csv",
    "rectify {scene.jpg} --out out/mark.png",
    "clean {shoe} --out out/cleaned",
    "damage {replicates} --out out/damage.csv",
    "deform {replicates} --out out/deformation.csv",
    "wear {shoe} --out out/wear.csv",
    "wear {sole.stl} {worn.stl}",
    "sole-print {sole.stl} --out out/print.png",
    "outsole train {designs} --steps 5 --out out/fusion.json",
    "outsole find {frames} --out out/soles",
    "outsole restore {frames} --out out/restored",
    "elements crops {crops.csv}",
    "elements soles {frames}",
    "elements train {crops.csv} --out out/elements.json",
    "toolmark info {scan.x3p}",
    "toolmark convert {scan.x3p} --out out/scan.x3p",
    "toolmark signature {scan.x3p} --out out/signature.csv",
    "toolmark study {tools} --out out/study",
    "measure {barefoot} --out out/measures.csv",
    "silhouettes {video.avi} --out out/walk.npz",
    "stature fit {people.csv} --population adults --out out/stature.json",
    "tattoo segment {tattoos} --out out/crops",
    "tattoo contest {tattoos} -d sift,orb --out out/contest",
]
# A small parent, because a child's peak memory starts from its parent's.
METER = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)


def afresh(job, times):
    words = filled(job, times)
    shutil.rmtree("out", ignore_errors=True)
    shutil.rmtree(os.environ["TREAD_CACHE"], ignore_errors=True)
    if "out/copy" in words:
        quietly(*filled("study restore {backup} --study out/copy", times))
    return words


def as_command(job, times):
    command = [sys.executable, "-m", "tread", *afresh(job, times)]
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-Sc", METER, *command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return f"{time.perf_counter() - started:.1f} s, {int(done.stdout) // 1024} MB"


def in_python(job):
    """The second call in one process, as in a notebook."""
    quietly(*afresh(job, 1))
    words, started = afresh(job, 1), time.perf_counter()
    quietly(*words)
    return f"{time.perf_counter() - started:.2f} s"


def rows(jobs):
    for job in jobs:
        name = re.sub(
            r" \d{8}| --(out|kind|study|objects|features|population|contact) \S+| out/\S+", "", job
        )
        name = " ".join(dict.fromkeys(re.sub(r"_(a|b|index)\b|\.\w+|[{}]", "", name).split()))
        try:
            warm = in_python(job)
            large = as_command(job, 10) if job in TWO_SIZES else ""
            yield f"`{name}`", as_command(job, 1), warm, large
        except Exception as error:
            print(f"tread {job}: {error!r}", file=sys.stderr)
            yield f"`{name}`", "failed", "", ""


def main(wanted):
    compileall.compile_dir(tread.__path__[0], quiet=1)  # as an install does
    jobs = [job for job in ONE_SIZE + TWO_SIZES if any(word in job for word in wanted or [""])]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["TREAD_CACHE"] = f"{folder}/cache"
        if not wanted:
            print(ABOUT.format(cores=len(os.sched_getaffinity(0))))
        if jobs:
            header = "job", "command, small", "from Python, small", "command, ten times the size"
            print_table(header, rows(jobs))
        if not wanted or "web" in wanted:
            print("\nThe first answer to each request, from a new `tread serve` on SQLite:\n")
            print_table(("request", *(f"{size:,} prints" for size in pages.SIZES)), pages.rows())


if __name__ == "__main__":
    main(sys.argv[1:])
