import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group
from sklearn.neighbors import NearestNeighbors

from oodleak_core import explore
from oodleak_core.explorer import scenes
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.scenes import bundle_scene, space_atlas, split_scene
from oodleak_core.explorer.spaces import Space
from oodleak_core.sets.demos import demos, open_bundle
from oodleak_core.sets.row_set import RowSet
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import make_split
from oodleak_core.views import frames, maps
from oodleak_core.views.umap_worker import make_umap, starting_places
from tests.toys import World, write_bundle


@pytest.fixture
def workers(monkeypatch):
    """The files that workers were asked for. Each worker fails at once."""
    asked = []

    def start(command, **_):
        asked.append(command[-1])
        return SimpleNamespace(poll=lambda: 1, terminate=lambda: None)

    monkeypatch.setattr(maps, "_workers", {})
    monkeypatch.setattr(maps, "subprocess", SimpleNamespace(Popen=start))
    return asked


def scene_of(bundle, *setting, **options):
    explorer = Explorer(bundle)
    return bundle_scene(explorer, Setting(*setting), None, **options)


def share_of_own_neighbours(points, is_ood, metric):
    near = NearestNeighbors(n_neighbors=11, metric=metric).fit(points).kneighbors(points[is_ood])[1]
    return is_ood[near[:, 1:]].mean()


@pytest.mark.parametrize("name", demos())
def test_a_demo_has_an_aligned_map_for_each_class(name):
    bundle = open_bundle(name)
    spaces = [Space(bundle, 0, "head", (each,)) for each in bundle.classes]
    spaces += [Space(bundle, 0, "fine-tuned", untrained) for untrained in bundle.variants if untrained]
    for space in spaces:
        atlas = space_atlas(space)
        points, before = atlas.saved(), atlas.anchor.atlas.saved()
        assert points is not None, "Run `python data/make.py --only maps`."
        is_id = bundle.labels != space.untrained[0]
        is_test = np.arange(len(is_id)) >= bundle.n_train
        has_place = ~np.isnan(points[:, 0])
        drawn = atlas.order[: frames.DRAWN_ROWS]
        assert has_place[drawn[is_id[drawn]]].all()
        assert (has_place[~is_id] == is_test[~is_id]).all()
        assert np.nanmedian(np.linalg.norm(points - before, axis=1)[is_id]) < 0.15


@pytest.mark.parametrize(("name", "held_out"), [("fashion-mnist", "Ankle boot"), ("cifar10-resnet50", "cat")])
def test_a_class_melts_on_the_map_as_far_as_its_features_do(name, held_out):
    bundle, shares = open_bundle(name), {}
    for condition in ("leaked", "retrained"):
        scene = scene_of(bundle, held_out, condition, umap=False)
        rows = np.concatenate(list(scene.rows.values()))
        is_ood = bundle.labels[rows] == held_out
        shares[condition] = share_of_own_neighbours(scene.map.points[rows], is_ood, "euclidean")
        in_features = share_of_own_neighbours(scene.scored(rows), is_ood, "cosine")
        assert shares[condition] == pytest.approx(in_features, abs=0.12)
    assert shares["retrained"] < shares["leaked"] - 0.1


def test_the_map_follows_the_model_and_not_the_fit_set():
    bundle = open_bundle("tobacco3482")
    leaked, excluded, retrained = (scene_of(bundle, "Memo", name) for name in ("leaked", "fit-excluded", "retrained"))
    backbone = scene_of(bundle, "Memo", "retrained", backbone=True)
    assert np.array_equal(leaked.map.points, excluded.map.points)
    assert np.array_equal(backbone.map.points, np.load(bundle.folder / "map.npy"))
    assert [scene.map_title for scene in (leaked, retrained, backbone)] == [
        "UMAP of the trained head",
        "UMAP of the retrained head",
        "UMAP of the frozen backbone",
    ]


def test_a_stored_map_goes_stale_with_the_features_the_seed_or_the_head(tmp_path, monkeypatch):
    def stored(seed=0):
        return space_atlas(Space(open_bundle(folder), seed, "head", ("cat",))).saved()

    folder = shutil.copytree(demos()["cifar10-resnet50"], tmp_path / "copy")
    monkeypatch.setattr(Space, "embedded", None)  # so no rounding in a head's training can matter
    assert stored() is not None
    assert stored(seed=1) is None
    with monkeypatch.context() as patch:
        patch.setattr(scenes, "_head_code", lambda: "HIDDEN_UNITS = 64")
        assert stored() is None
    features = np.load(folder / "features.npy")
    features[0, 0] += 1
    np.save(folder / "features.npy", features)
    assert stored() is None


def test_a_damaged_map_is_as_good_as_none(tmp_path):
    bundle = write_bundle(tmp_path / "bundle")
    for file in ("map.npy", "maps.npz"):
        (bundle.folder / file).write_bytes(b"PK\x03\x04 cut short")
    for backbone in (False, True):
        assert scene_of(bundle, "ant", umap=False, backbone=backbone).map.method == "PCA"


def test_the_anchor_is_made_first_and_the_pca_is_aligned_with_it_meanwhile(tmp_path, workers):
    atlas = scene_of(write_bundle(tmp_path / "bundle"), ("ant", "bee"), "retrained").atlas
    first, is_id = atlas.anchor.atlas, atlas.anchor.is_id
    before = atlas.map().points
    assert workers == [str(first.file)]
    assert np.array_equal(~np.isnan(before[:, 0]), atlas.anchor.has_features)

    mirrored = 1 - first.map().points
    np.save(first.file, mirrored)
    after = atlas.map()
    assert workers == [str(first.file), str(atlas.file)]
    assert (after.state, after.method) == ("waiting", "PCA")
    assert after.points[is_id] == pytest.approx(1 - before[is_id], abs=1e-3)


def test_a_failed_worker_leaves_the_pca_and_is_not_restarted(tmp_path, workers):
    bundle = write_bundle(tmp_path / "bundle")
    assert scene_of(bundle, "ant").map.state == "waiting"
    for condition in ("leaked", "retrained"):
        layout = scene_of(bundle, "ant", condition).map
        assert (layout.state, layout.method) == ("failed", "PCA")
    assert len(workers) == 1


def test_stopping_ends_a_running_worker(tmp_path, monkeypatch):
    worker = subprocess.Popen(["sleep", "60"])
    monkeypatch.setattr(maps, "_workers", {tmp_path: worker})
    maps.stop_workers()
    assert worker.wait() < 0


def test_a_visitors_maps_stay_in_their_own_folder(tmp_path, workers):
    shown = explore(*World().draw([150] * 3))
    bundle = shown.explorer.bundle
    scenes_shown = [scene_of(bundle, "0", "retrained"), scene_of(bundle, "0"), scene_of(bundle, "0", backbone=True)]
    for scene in scenes_shown:
        assert scene.map.method == "PCA"
        assert scene.atlas.file.parent == bundle.folder
    assert not maps.shared_maps().exists()


def test_the_notebook_shows_the_stored_map_of_the_scored_features():
    shown = explore("cifar10-resnet50")
    scored = shown.view.value
    shown.backbone.value = True
    assert "UMAP 1" in scored
    assert shown.view.value != scored


@given(st.integers(0, 10_000), st.floats(0.01, 100))
def test_alignment_undoes_a_turn_and_keeps_the_shape(seed, scale):
    rng = np.random.default_rng(seed)
    targets = rng.uniform(0.1, 0.9, (200, 2))
    layout = targets @ ortho_group.rvs(2, random_state=seed) * scale + rng.normal(size=2)
    known = np.where(np.arange(200)[:, None] < 150, targets, np.nan)
    assert maps.placed(np.ones(200, bool), layout, known) == pytest.approx(targets, abs=0.03)

    unrelated = rng.uniform(0.4, 0.6, (200, 2))
    ratios = pdist(maps.placed(np.ones(200, bool), targets, unrelated)) / pdist(targets)
    assert ratios == pytest.approx(np.median(ratios), rel=0.01)


def test_a_held_out_row_starts_at_its_nearest_id_row():
    rows = np.array([[1, 0], [0, 1], [0.1, 1], [1, 0.1]], np.float32)
    targets = np.array([[0.2, 0.3], [0.8, 0.9], [np.nan] * 2, [np.nan] * 2])
    assert np.array_equal(starting_places(rows, targets), targets[[0, 1, 1, 0]])


def test_a_small_ood_set_is_on_the_map_beside_a_huge_one(tmp_path):
    rng = np.random.default_rng(0)
    sets = {role: RowSet(rng.normal(size=(20_000, 2))) for role in ("fit", "id_test", "ood_test")}
    sets["ood_test"] = replace(sets["ood_test"], sets=np.repeat(["small", "huge"], [30, 19_970]))
    split = make_split(sets)
    scene = split_scene(split, None, split.ood_sets["small"], tmp_path)
    assert np.isin(scene.rows["ood_test"], scene.atlas.order[: frames.DRAWN_ROWS]).all()

    other = make_split({**sets, "fit": RowSet(rng.normal(size=(20_000, 2)))})
    assert split_scene(other, None, split.ood_sets["small"], tmp_path).atlas.content_key != scene.atlas.content_key


def test_a_tables_map_sees_every_column_and_a_rows_length(tmp_path):
    rng = np.random.default_rng(0)
    columns = {role: rng.normal(size=(150, 3)) for role in ("fit", "id_test", "ood_test")}
    columns["ood_test"] *= 6 / np.linalg.norm(columns["ood_test"], axis=1, keepdims=True)  # a shell around the rest
    split = make_split({role: RowSet(rows * [1e4, 1, 1]) for role, rows in columns.items()})
    atlas = split_scene(split, None, np.arange(150), tmp_path).atlas
    make_umap(atlas)
    assert share_of_own_neighbours(atlas.saved(), np.arange(450) >= 300, "euclidean") > 0.85
