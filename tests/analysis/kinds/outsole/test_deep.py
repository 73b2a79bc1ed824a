"""The parts that need the deep extra. The networks are downloaded on the first run."""

import importlib
import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tread.analysis.kinds.outsole import KIND, descriptor, photos
from tread.analysis.kinds.outsole.heads import Model, fit_head
from tread.analysis.kinds.outsole.reading import is_restored
from tread.formats.errors import TreadError

torch = pytest.importorskip("torch", reason="the deep extra is not installed")
torch.set_num_threads(1)
mcncc, scanner, training = (
    importlib.import_module(f"tread.analysis.kinds.outsole.{name}")
    for name in ("mcncc", "scanner", "training")
)


def test_the_trained_network_is_the_one_that_describes():
    assert set(training.train(steps=1, designs=1)) == set(training.Network().weights())
    network, pixels = training.Network(), np.random.default_rng(0).integers(256, size=(48, 32))
    with torch.no_grad():
        weights = {name: tensor.numpy() for name, tensor in network.weights().items()}
        energy = torch.from_numpy(descriptor.energies(pixels) - descriptor.ENERGY_MEAN)
        expected = network(energy[None])[0].numpy()
    assert descriptor.describe(pixels, weights) == pytest.approx(expected, abs=0.03)


def test_mcncc_is_the_mean_of_each_channels_correlation():
    generator = torch.Generator().manual_seed(0)
    reference = torch.randn(3, 20, 9, generator=generator)
    mark = reference[:, 6:14, 1:7] * torch.tensor([1, 5, 0.2])[:, None, None] + 4
    mark = mark + 0.1 * torch.randn(3, 8, 6, generator=generator)
    each = [
        np.corrcoef(a.ravel(), b.ravel())[0, 1]
        for a, b in zip(mark, reference[:, 6:14, 1:7], strict=True)
    ]
    [found] = mcncc.correlations(mark[None], [reference])
    assert found == pytest.approx(np.mean(each), abs=0.01)


def test_the_published_methods_find_a_part_of_a_reference(tmp_path, run):
    KIND.simulate(tmp_path, groups=3, seed=1, marks=0)
    for file in tmp_path.glob("*.png"):  # small, to be quick
        Image.open(file).crop((40, 60, 200, 252)).save(file)
    Image.open(tmp_path / "design00002_reference.png").crop((8, 16, 152, 176)).save(
        tmp_path / "q.png"
    )
    gallery, model, index = (tmp_path / name for name in ("gallery.csv", "m.json", "index"))
    run("outsole", "train", gallery, "--out", model, "--steps", 1)
    assert np.any(json.loads(model.read_text())["arrays"]["attention"])
    for method in (["mcncc"], ["fusion", "--model", model]):
        run("index", gallery, "--kind", "outsole", "--out", index, "--method", *method)
        shown = run("search", index, tmp_path / "q.png", "--ppi", 50.8).stdout
        assert "design00002" in shown.splitlines()[1]
    model.write_text("{}")
    refused = run(
        "index", gallery, "--out", index, "--method", "fusion", "--model", model, status=2
    )
    assert "tread outsole train" in refused.output


def test_a_dark_frame_is_restored_and_its_sole_is_found(tmp_path, run):
    rng = np.random.default_rng(12)
    frame, where = photos.draw_frame([scanner._simulated_sole(rng)], rng, (420, 480), 330)
    dusk = photos.spoil(frame, rng, 0.8)
    Image.fromarray(dusk).save(tmp_path / "frame.png")
    run("outsole", "restore", tmp_path / "frame.png", "--out", tmp_path / "restored")
    restored = np.asarray(Image.open(tmp_path / "restored/0001-frame-restored.png"))
    before, after = (np.corrcoef(frame.ravel(), image.ravel())[0, 1] for image in (dusk, restored))
    assert 1 - after < 0.8 * (1 - before)

    run("outsole", "find", tmp_path / "restored/manifest.csv", "--out", tmp_path / "soles")
    [sole] = pd.read_csv(tmp_path / "soles/manifest.csv").itertuples()
    assert (sole.y, sole.x) == pytest.approx(np.argwhere(where).mean(0), abs=25)
    assert Image.open(tmp_path / "soles" / sole.file).height == pytest.approx(330, rel=0.1)
    assert is_restored((tmp_path / "soles" / sole.file).read_bytes())

    Image.new("L", (300, 200), 90).save(tmp_path / "empty.png")
    refused = run("outsole", "find", tmp_path / "empty.png", "--out", tmp_path / "x", status=2)
    assert "no whole sole" in refused.output


def tile(name, seed):
    rng = np.random.default_rng(seed)
    return photos.photograph(photos._repeated(name, rng, False), rng, 1.5)


def test_elements_are_named_mapped_and_counted(tmp_path, run):
    circles, lines = (cv2.resize(tile(name, 3), (128, 128)) for name in ("circle", "line"))
    sole = np.tile(np.hstack([circles] * 2), (2, 1, 1)), np.tile(lines, (2, 2, 1))
    Image.fromarray(np.minimum(np.hstack(sole), 240)[:, 64:-64]).save(tmp_path / "sole.png")
    table, report = tmp_path / "shoes.csv", tmp_path / "maps.html"
    run("elements", "soles", tmp_path / "sole.png", "--out", table, "--report", report)
    [shoe] = pd.read_csv(table).itertuples()
    assert 0.2 < shoe.share_circle < 0.8 and 0.2 < shoe.share_line < 0.8 and shoe.share_text == 0
    assert report.read_text().count("data:image/jpeg") == 11
    assert "circle" in run("frequency", table, "--of", "elements").stdout


def test_training_on_own_labels(tmp_path, run):
    names = ["circle", "line"] * 4
    for number, name in enumerate(names):
        Image.fromarray(tile(name, number)).save(tmp_path / f"{number}.png")
    labels = [{"circle": "Stud", "line": ""}[name] for name in names]
    files, manifest = [f"{n}.png" for n in range(8)], tmp_path / "crops.csv"
    pd.DataFrame({"file": files, "source": files, "elements": labels}).to_csv(manifest, index=False)
    result = run("elements", "train", manifest, "--out", tmp_path / "m.json", "--json").stdout
    assert json.loads(result)["auc"]["stud"]["value"] > 0.8
    shown = run("elements", "crops", tmp_path / "0.png", "--model", tmp_path / "m.json").stdout
    assert shown.split()[-2] == "stud"


@pytest.mark.parametrize("classifier", ["vgg16", "vgg16-forest"])
def test_folds_keep_a_source_on_one_side(classifier):
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(8), 3)
    features, present = rng.normal(size=(8, 1024))[sources], sources % 2 == 0
    head, unseen = fit_head(features, present, sources, classifier, 0)
    # Labels that can only be learned by heart are not found again in an unseen source.
    assert unseen[present].min() < unseen[~present].max()
    model = Model("vgg16", {"stud": head})
    assert Model.from_json(model.as_json()).chances(features) == pytest.approx(
        model.chances(features)
    )
    with pytest.raises(TreadError, match="tread elements train"):
        Model.from_json(model.as_json().replace(b'"slope"', b'"other"'))
