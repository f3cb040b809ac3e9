"""Real kills and real write failures, in processes of their own."""

import resource
import subprocess
import time

import numpy as np
import pytest

from oodleak_core import open_bundle
from tests.tiny import coloured_images, screening_models, timm_folder
from tests.toys import World


def with_full_disk(size, *words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    done = subprocess.run(["oodleak", *map(str, words)], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, "could not be written" in done.stderr) == (2, True), done.stderr


def killed_once(begun, *words):
    with subprocess.Popen(["oodleak", *map(str, words)]) as process:
        while not begun():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert process.returncode < 0


@pytest.fixture(autouse=True)
def own_cache_for_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_embed_survives_a_kill_and_a_full_disk(run, tmp_path):
    command = ["embed", coloured_images(tmp_path / "images", count=300), "--model", timm_folder(tmp_path / "model")]
    command += ["--size", 32, "--full-precision", "--out"]
    first = tmp_path / "out" / "unfinished" / "0.npz"
    killed_once(first.exists, *command, tmp_path / "out")
    written = first.stat().st_mtime_ns
    with_full_disk(100_000, *command, tmp_path / "out")
    assert first.stat().st_mtime_ns == written
    assert [run(*command, tmp_path / name)[0] for name in ("out", "whole")] == [0, 0]
    assert np.allclose(*(open_bundle(tmp_path / name).features for name in ("out", "whole")), atol=1e-5)
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [
        "features.npy",
        "manifest.json",
        "pixel-hashes.npy",
        "rows.parquet",
    ]


def test_screen_survives_a_kill_and_a_full_disk(run, tmp_path):
    (tmp_path / "classes.txt").write_text("dog\nzebra")
    command = ["screen", coloured_images(tmp_path / "images", count=60), *screening_models(tmp_path)]
    command += ["--id-classes", tmp_path / "classes.txt", "--out"]
    journal = tmp_path / "m.csv.unfinished"
    killed_once(lambda: journal.exists() and journal.stat().st_size > 1000, *command, tmp_path / "m.csv")
    begun = journal.read_bytes()[:1000]
    with_full_disk(journal.stat().st_size + 3000, *command, tmp_path / "m.csv")
    assert journal.read_bytes().startswith(begun)
    assert [run(*command, tmp_path / name)[0] for name in ("m.csv", "whole.csv")] == [0, 0]
    assert (tmp_path / "m.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_a_full_disk_spares_the_earlier_file_and_leaves_no_half_of_a_new_one(tmp_path):
    np.savez(tmp_path / "a.npz", **World().split(200)[0])
    (tmp_path / "scores.csv").write_text("earlier")
    with_full_disk(5000, "audit", tmp_path / "a.npz", "--save-scores", tmp_path / "scores.csv")
    with_full_disk(5000, "repair", tmp_path / "a.npz", "--out", tmp_path / "b.npz")
    assert (tmp_path / "scores.csv").read_text() == "earlier"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.npz", "scores.csv"]
