import hashlib

import numpy as np
import pytest
from PIL import Image

from tread.analysis.kinds.shoe.examination import examine
from tread.analysis.kinds.shoe.reading import Scan
from tread.analysis.kinds.shoe.simulator import Shoe, draw_print
from tread.stats.slr.simulation import SimulatedStudy
from tread.workflows.compare import compare
from tread.workflows.slr import slr_fit


def pixels(step=0, **shoe):
    return draw_print(Shoe(**{"design": 2, "foot": "left"} | shoe), day=200, seed=step).pixels


def test_damage_agrees_for_one_shoe_and_not_for_its_twin():
    mate, twin = (
        examine(Scan(pixels(), 150), Scan(other, 150)) for other in (pixels(1), pixels(wearer=1))
    )
    shared = [(e.overlay.damage[["in_a", "in_b"]].dropna() == 1).all(axis=1) for e in (mate, twin)]
    assert len(shared[0]) > 10
    assert shared[0].mean() > 0.7 > 0.2 > shared[1].mean()
    assert "right" not in mate.feet


@pytest.mark.parametrize(("ppi_a", "ppi_b"), [(150, 146), (146, 150)])
def test_a_difference_of_size_is_measured_in_the_right_direction(ppi_a, ppi_b):
    found = examine(Scan(pixels(), ppi_a), Scan(pixels(), ppi_b))
    assert found.overlay.length_ratio == pytest.approx(ppi_a / ppi_b, abs=0.003)


@pytest.mark.parametrize(
    ("second", "present", "absent"),
    [
        (lambda: pixels(1), "in one print only", "no agreement found"),
        (lambda: pixels(design=5), "no agreement found", "in one print only"),
        (lambda: np.full((1800, 900), 255, np.uint8), "blank", "Design, size"),
    ],
)
def test_the_report_says_what_was_found_and_names_the_files(run, tmp_path, second, present, absent):
    files = tmp_path / "a.png", tmp_path / "b & c.png"
    for file, image in zip(files, (pixels(), second()), strict=True):
        Image.fromarray(image).save(file, dpi=(150, 150), compress_level=1)
    run("compare", *files, "--report", tmp_path / "pair.html")
    page = (tmp_path / "pair.html").read_text()
    assert present in page
    assert absent not in page
    assert "b &amp; c.png" in page
    assert hashlib.sha256(files[1].read_bytes()).hexdigest() in page


@pytest.mark.parametrize(
    ("second", "doubt", "has_ratio"),
    [
        (lambda: pixels(1)[:, ::-1], "share detail once one is mirrored", False),
        (lambda: pixels(1, foot="right"), "a left and a right", True),
        (lambda: pixels(design=5), "", True),
    ],
)
def test_a_forgotten_mirror_is_no_evidence_against_a_mate(tmp_path, second, doubt, has_ratio):
    files = tmp_path / "a.png", tmp_path / "b.png"
    for file, image in zip(files, (pixels(), second()), strict=True):
        Image.fromarray(image).save(file, dpi=(150, 150), compress_level=1)
    result = compare(*files, slr=slr_fit(SimulatedStudy(8).table()))
    assert result.score < 0 and doubt in result.doubt and bool(doubt) == bool(result.doubt)
    assert np.isfinite(result.log10_lr) == has_ratio
