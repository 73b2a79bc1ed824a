"""Simulated inputs for `benchmarks.timings`. Each maker takes a new path and a multiple of the
small size, and returns what stands for the input on a command line."""

import contextlib
import functools
import io
import itertools
import re
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from tests import studies
from tests.analysis.steps.test_scene import scene as ruler_scene
from tread.analysis.kinds import load_kind
from tread.analysis.kinds.gait.simulator import simulate_walk
from tread.analysis.kinds.outsole import photos, scanner
from tread.analysis.kinds.shoe.simulator import simulate_study
from tread.analysis.kinds.toolmark.simulator import simulate_profile, simulate_scan
from tread.analysis.steps.meshes import simulator as soles
from tread.cli import main as tread
from tread.formats.meshes import write_stl
from tread.formats.x3p import write_x3p
from tread.intake.sheet.codes import SheetCode
from tread.intake.sheet.simulator import simulate_photo
from tread.stats.frequency.simulator import simulate_damage
from tread.study.folder import Study

SEED = 9203  # nothing was tuned or profiled on it
MAKERS = {}
# What a command makes of other inputs.
RESULTS = {
    "model.json": "slr fit {scores.csv}",
    "forest.json": "train {scores.csv} --features score,second",
    "backup": "study backup --study {study}",
    "store.zarr": "score {walkers} --kind gait",
}


def maker(function):
    MAKERS[function.__name__] = function
    return function


def quietly(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        status = tread.main([str(word) for word in words], standalone_mode=False)
    assert not status, words


def filled(job, times):
    """The words of a job, with each {input} made."""
    return re.sub(r"{([\w.]+)}", lambda name: str(made(name[1], times)), job).split()


@functools.cache
def made(name, times):
    stem, path = Path(name).stem, Path(f"{times}-{name}")
    kind, _, part = stem.partition("_")
    if name in RESULTS:
        quietly(*filled(RESULTS[name], times), "--out", path)
    elif stem in MAKERS:
        result = MAKERS[stem](path, times, np.random.default_rng(SEED))
        if not isinstance(result, pd.DataFrame):
            return result or path
        result.to_csv(path, index=False)
    elif part == "index":
        quietly("index", made(kind, times), "--kind", kind, "--out", path)
    elif part:
        manifest = made(kind, 1)
        first = pd.read_csv(manifest).iloc["ab".index(part)]
        ppi = f" --ppi {first.ppi}" if pd.notna(first.get("ppi")) and kind != "shoe" else ""
        return f"{manifest.parent / first.file}{ppi}"
    else:
        return load_kind(kind).simulate(path, groups=times, seed=SEED)
    return path


@maker
def count(path, times, rng):
    return 3 * times


@maker
def scores(path, times, rng):
    wearers = round(20 * times**0.5)
    items = pd.DataFrame(
        itertools.product(range(wearers), "LR", range(4)), columns=["group", "foot", "load"]
    )
    items = items.assign(item=items.index, source=items.group.astype(str) + items.foot)
    a, b = (items.iloc[side].reset_index(drop=True) for side in np.triu_indices(len(items), 1))
    score, second = rng.normal(2.5 * (a.source == b.source), size=(2, len(a)))
    return a.add_suffix("_a").join(b.add_suffix("_b")).assign(score=score, second=second)


@maker
def other(path, times, rng):
    """The same pairs by a second method."""
    return scores(path, times, rng).assign(score=lambda table: table.pop("second"))


@maker
def responses(path, times, rng):
    size = 5000 * times
    item, examiner = rng.integers(size // 20, size=size), rng.integers(size // 50, size=size)
    sure = np.where((item % 2 == 0) ^ (rng.random(size) < 0.03), "identification", "exclusion")
    conclusion = np.where(rng.random(size) < 0.2, "inconclusive", sure)
    truth = np.where(item % 2 == 0, "same", "different")
    return pd.DataFrame(
        {"examiner": examiner, "item": item, "truth": truth, "conclusion": conclusion}
    )


@maker
def sample(path, times, rng):
    shoe = np.arange(5000 * times)
    return pd.DataFrame({"source": shoe, "group": shoe // 2, "design": rng.zipf(1.6, len(shoe))})


@maker
def marks(path, times, rng):
    return simulate_damage(20 * times, seed=SEED)[0].drop(columns="examiner")


@maker
def contact(path, times, rng):
    return simulate_damage(20 * times, seed=SEED)[1]


@maker
def people(path, times, rng):
    foot_mm = rng.normal(255, 15, 500 * times)
    stature_mm = rng.normal(700 + 4 * foot_mm, 45)
    return pd.DataFrame({"stature_mm": stature_mm, "foot_length_mm": foot_mm})


@maker
def replicates(path, times, rng):
    """Three steps of each shoe, the last called a hop."""
    manifest = simulate_study(path, groups=times, seed=SEED, visits=1, replicates=3)
    table = pd.read_csv(manifest)
    table.assign(action=np.where(table.replicate == 3, "hop", "step")).to_csv(manifest, index=False)
    return manifest


@maker
def tools(path, times, rng):
    return load_kind("toolmark").simulate(path, groups=4 * times, seed=SEED)


@maker
def walkers(path, times, rng):
    return load_kind("gait").simulate(path, groups=8 * times, seed=SEED)


@maker
def tattoos(path, times, rng):
    return load_kind("tattoo").simulate(path, groups=2 * times, seed=SEED)


@maker
def designs(path, times, rng):
    return load_kind("outsole").simulate(path, groups=3 * times, seed=SEED).with_name("gallery.csv")


@maker
def photo(path, times, rng):
    code = SheetCode("7K3M9QXA", "left", "step", 1)
    path.write_bytes(simulate_photo(code, seed=SEED, megapixels=4.8 * times))


@maker
def scene(path, times, rng):
    cv2.imwrite(path, cv2.resize(ruler_scene(), None, fx=times**0.5, fy=times**0.5))


@maker
def scan(path, times, rng):
    path.write_bytes(write_x3p(simulate_scan(simulate_profile(SEED), rows=200 * times)))


@maker
def sole(path, times, rng):
    path.write_bytes(write_stl(soles.simulate_sole(SEED, cell_mm=0.75 / times**0.5)))


@maker
def worn(path, times, rng):
    mesh = soles.worn(soles.simulate_sole(SEED, cell_mm=0.75 / times**0.5), rng, 1)
    path.write_bytes(write_stl(mesh.moved(soles.any_pose(rng))))


@maker
def video(path, times, rng):
    walk, side = simulate_walk(SEED).frames, round(2 * times**0.5)
    size = side * walk.shape[2], side * walk.shape[1]
    ground = cv2.resize(rng.integers(110, 220, (12, 25, 3), np.uint8), size)
    film = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 25, size)
    for frame in walk:
        film.write(np.where(frame.repeat(side, 0).repeat(side, 1)[..., None], 50, ground))
    film.release()
    return f"{path} --ppi {1.27 * side}"


@maker
def frames(path, times, rng):
    path.mkdir()
    for number in range(times):
        frame, _ = photos.draw_frame([scanner._simulated_sole(rng)], rng, (420, 480), 330)
        cv2.imwrite(path / f"{number}.png", frame)


@maker
def crops(path, times, rng):
    rows = []
    for number, name in enumerate(["circle", "line"] * 4 * times):  # enough of each to train on
        tile = photos.photograph(photos._repeated(name, rng, False), rng)
        cv2.imwrite(file := f"{path.stem}-{number}.png", tile)
        rows.append({"file": file, "source": file, "elements": name})
    return pd.DataFrame(rows)


@maker
def study(path, times, rng):
    """Fifty volunteers with two prints each."""
    with Study.create(path) as opened:
        studies.set_up(opened)
        for kit in (f"{3 * number:08}" for number in range(50 * times)):
            volunteer, _ = studies.add_volunteer(opened, kit)
            for replicate in (1, 2):
                data = studies.drawn(studies.KITS[0], replicate)
                studies.add_print(opened, volunteer, kit, replicate, data)
