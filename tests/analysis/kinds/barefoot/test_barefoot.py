import cv2
import numpy as np
import pytest

from tread.analysis.kinds.barefoot import KIND, methods
from tread.analysis.kinds.barefoot.examining import examine
from tread.analysis.kinds.barefoot.landmarks import landmarks_of
from tread.analysis.kinds.barefoot.reading import Page, footprint_of
from tread.analysis.kinds.barefoot.simulator import draw_print
from tread.analysis.kinds.contract import Evidence
from tread.analysis.steps.anatomy import foot_of
from tread.formats.errors import TreadError
from tread.stats.accuracy import auc_and_eer


def measured(pixels, ppi=75):
    return examine(Page(np.ascontiguousarray(pixels), ppi))[0][0]


def tile(pages, name=None):
    method = KIND.method(name)
    items = [method.prepare(page) for page in pages]
    return method.compare(items, items, np.ones((len(items),) * 2, bool))


@pytest.fixture(scope="module")
def pixels():
    return draw_print(0, degrees=0)


def test_measurements_of_a_drawn_foot():
    """Circles of known places and sizes, at 2 pixels a millimetre, with the heel's rear at 0."""
    page = np.full((620, 340), 240, np.uint8)
    toes = [(-28, 232, 15), (-2, 244, 8), (16, 231, 7), (30, 216, 7), (41, 199, 6)]
    sole = [(0, 27, 27), (0, 42, 26), *((y / 5, y, 14) for y in range(70, 150, 5))]
    for x, y, radius in [*toes, *sole, (-26, 180, 20), (0, 178, 22), (26, 160, 20)]:
        cv2.circle(page, (round(170 + 2 * x), 570 - 2 * y), 2 * radius, 60, -1)
    found = measured(page, 50.8)
    expected = {f"t{k}_mm": np.hypot(x, y) + r for k, (x, y, r) in enumerate(toes, 1)}
    expected |= {
        "heel_breadth_mm": 54,
        "ball_breadth_mm": np.hypot(92, 20),
        "arch_breadth_mm": 28.5,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1.5)
    assert (found["side"], found["foot_type"]) == ("right", "fibularis")
    assert found["heel_ball_index"] == pytest.approx(57.4, abs=1.5)


def with_ruler(pixels):
    page = np.pad(pixels, ((0, 0), (0, 90)), mode="edge")
    page[200:650, -130:-70] = 40
    cv2.putText(page, "Case 17", (20, 50), cv2.FONT_HERSHEY_SIMPLEX, 1, 0, 2)
    return page


@pytest.mark.parametrize(
    ("change", "ppi", "side"),
    [
        (np.rot90, 75, "right"),
        (lambda p: np.rot90(p, 2), 75, "right"),
        (np.fliplr, 75, "left"),
        (lambda p: 255 - p, 75, "right"),
        (lambda p: cv2.resize(p, None, fx=2, fy=2), 150, "right"),
        (lambda p: np.uint8(p * np.linspace(0.65, 1, p.shape[1])), 75, "right"),
        (with_ruler, 75, "right"),
        (lambda p: np.pad(p, 20, constant_values=30), 75, "right"),
    ],
    ids=["turned", "upside down", "mirrored", "light on dark", "finer", "shaded", "ruler", "frame"],
)
def test_the_picture_does_not_change_the_measurements(pixels, change, ppi, side):
    found, plain = measured(change(pixels), ppi), measured(pixels)
    names = [name for name in plain if name.endswith("_mm")]
    assert found["side"] == side
    assert [found[n] for n in names] == pytest.approx([plain[n] for n in names], abs=2, nan_ok=True)
    assert found["print_length_mm"] == pytest.approx(foot_of(0).length_mm, 0.04)


def test_a_newborn_foot_is_measured(pixels):
    assert measured(pixels, 250)["t1_mm"] == pytest.approx(0.3 * measured(pixels)["t1_mm"], 0.02)


@pytest.mark.parametrize(
    ("change", "ppi", "reason"),
    [
        (lambda p: p * 0 + 230, 75, "blank"),
        (lambda p: p[:430], 75, "whole foot"),
        (lambda p: p, 35, "which no foot is"),
        (lambda p: p, 5, "the picture is"),
        (lambda p: cv2.circle(p * 0 + 230, (260, 480), 200, 20, -1), 75, "whole foot"),
    ],
)
def test_what_is_no_foot_is_refused(pixels, change, ppi, reason):
    with pytest.raises(TreadError, match=reason):
        measured(change(pixels), ppi)


@pytest.fixture(scope="module")
def pages():
    return [Page(draw_print(k // 3, "right", k), 75) for k in range(12)]


@pytest.fixture(scope="module")
def marks(pages):
    return {id(page): landmarks_of(footprint_of(page)) for page in pages}


def test_the_default_separates_feet(pages):
    left = Page(draw_print(0, "left"), 75)
    coarse = Page(
        cv2.resize(pages[1].pixels, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA), 25
    )
    found = tile([*pages[:7], left, coarse])
    source = np.array([0, 0, 0, 1, 1, 1, 2, 3, 0])
    mated = source[:, None] == source
    assert found.score[mated].min() > found.score[~mated].max()
    assert np.allclose(found.score, found.score.T)
    assert found.features["same_side"][0, 7] == 0 and np.isnan(found.features["creases"][0, 8])


def test_a_shared_departure_from_the_simulator_does_not_make_two_feet_mates(pages):
    method = KIND.method("fused")
    items = [method.prepare(page) for page in pages[::3]]
    # Another way of printing moves every foot's edges alike.
    shift = np.random.default_rng(0).normal(0, 15, len(items[0]["edges"])).astype(np.float32)
    moved = [item | {"edges": item["edges"] + shift} for item in items]
    others = ~np.eye(len(items), dtype=bool)
    found = method.compare(moved, moved, others)
    assert found.features["edges"][others].min() > 1.3  # as alike as most mates
    assert found.score[others].max() < 0


@pytest.mark.parametrize(
    "name", [name for name in KIND.methods if name not in ("fused", "minutiae")]
)
def test_every_method_prefers_mates(name, pages, marks, monkeypatch):
    monkeypatch.setattr(methods, "footprint_of", id)
    monkeypatch.setattr(methods, "landmarks_of", marks.get)
    method = KIND.method(name)
    items = [method.prepare(page) for page in pages]
    probes, gallery = items[::3], [item for k, item in enumerate(items) if k % 3]
    if method.learning:
        method = method.learning.bind(method.learning.fit(gallery, list("aabbccdd")))
    score = method.compare(probes, gallery, np.ones((4, 8), bool)).score
    mated = np.repeat(np.eye(4, dtype=bool), 2, axis=1)
    assert auc_and_eer(score[mated], score[~mated])[0] > 0.7


def test_minutiae_need_ridges(pages):
    fine = [
        Page(draw_print(person, "right", k, ppi=300), 300) for k, person in enumerate((0, 0, 1))
    ]
    shared = tile(fine, "minutiae").score
    assert shared[0, 1] >= 12 and shared[:2, 2].max() <= 6
    with pytest.raises(TreadError, match="no ridges"):
        KIND.method("minutiae").prepare(pages[0])


def test_real_pressure_images_are_right_feet_of_a_steady_length(data):
    files = sorted((data("pressure-steps") / "steps").iterdir())[::20]
    rows = [examine(KIND.read(Evidence(file.read_bytes(), 5)))[0][0] for file in files]
    lengths = np.reshape([row["t1_mm"] for row in rows], (6, 3))
    assert {row["side"] for row in rows} == {"right"}
    assert 230 < lengths.min() < lengths.max() < 310 and np.ptp(lengths, axis=1).mean() < 10
