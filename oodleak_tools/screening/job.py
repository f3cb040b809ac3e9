"""Screen a corpus into a manifest: streaming, resumable, and on one machine or through Ray Data."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing, save
from oodleak_core.views.text import spreadsheet_csv
from oodleak_tools.screening.corpus import Candidate, Corpus
from oodleak_tools.screening.manifest import COLUMNS, about_file
from oodleak_tools.screening.screener import Screener, Settings

RAY_BATCH, RAY_WAVE = 16, 4096  # images; a wave is what the driver holds at once
WRITTEN_AT_ONCE = 10_000


def screen(place: Path, out: Path, settings: Settings, ray_address: str | None = None) -> None:
    """Each result is added to a journal beside `out` as it comes. The same call takes up from there."""
    corpus, journal = Corpus(place), out.with_name(f"{out.name}.unfinished")
    ticket = xxhash.xxh3_128_hexdigest(repr((corpus.stamp, settings)).encode())
    if not journal.exists() and (taken := [file for file in (out, about_file(out)) if file.exists()]):
        raise InputError(f"{taken[0]} exists, and screen never overwrites a file. Choose another --out.")
    places = _read_journal(journal, ticket) if journal.exists() else {}
    missing = set(range(len(corpus.labels))) - places.keys()
    screener = Screener.of(settings, set(corpus.labels))
    if not journal.exists():
        save(journal, ticket + "\n")
    candidates = corpus.read(missing)
    rows = _on_ray(screener, candidates, ray_address) if ray_address else (screener.judge(each) for each in candidates)
    with journal.open("ab", buffering=0) as file:
        for _, row in zip(track(range(len(missing)), "Screening"), rows, strict=True):
            places[row["row"]], line = file.tell(), json.dumps(row).encode() + b"\n"
            if file.write(line) < len(line):
                raise OSError(f"{journal} could not be written: the disk is full. Make room and repeat the command.")

    about = {
        "format_version": 1,
        "images": os.path.relpath(place.resolve(), out.resolve().parent),
        **settings.described,
    }
    save(about_file(out), json.dumps(about, indent=2, ensure_ascii=False))
    _write_manifest(journal, [places[row] for row in range(len(places))], out)
    journal.unlink()


def _write_manifest(journal: Path, places: list[int], out: Path) -> None:
    def row_at(place: int) -> Any:
        lines.seek(place)
        return json.loads(lines.readline())

    with replacing(out) as draft, journal.open("rb") as lines, draft.open("w", encoding="utf-8", newline="") as file:
        for start in range(0, max(len(places), 1), WRITTEN_AT_ONCE):
            rows = list(map(row_at, places[start : start + WRITTEN_AT_ONCE]))
            text = spreadsheet_csv(pd.DataFrame(rows, columns=COLUMNS))
            file.write(text.partition("\n")[2] if start else text)


def _read_journal(journal: Path, ticket: str) -> dict[int, int]:
    """Where each finished row's line begins. A line that a crash cut short is dropped."""
    places = {}
    with journal.open("r+b") as file:
        if file.readline().strip() != ticket.encode():
            raise InputError(
                f"{journal} is an unfinished run on other images or options. "
                "Repeat that command to finish it, or choose another --out."
            )
        while (place := file.tell()) and (line := file.readline()).endswith(b"\n"):
            places[json.loads(line)["row"]] = place
        file.truncate(place)
    return places


def screen_batch(batch: dict[str, Any], screener: Screener) -> dict[str, list[str]]:
    candidates = map(Candidate, batch["row"].tolist(), map(str, batch["path"]), map(str, batch["label"]), batch["data"])
    return {"result": [json.dumps(screener.judge(candidate)) for candidate in candidates]}


def _on_ray(screener: Screener, candidates: Iterable[Candidate], address: str) -> Iterator[dict[str, Any]]:
    """Workers need oodleak and the models, but not the images: the driver streams those to them."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":  # Ray reads this on import, on Linux too. Without it, it swaps loopback for the network
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray.data
    except ImportError:
        raise InputError("--ray needs the Ray extra: pip install '.[ray]' in oodleak's folder.") from None
    with ray.init(address, log_to_driver=False, logging_level="error", include_dashboard=False):
        ray.data.DataContext.get_current().enable_progress_bars = False
        gpus = {"num_gpus": 1} if ray.cluster_resources().get("GPU") else {}
        stream = map(vars, candidates)
        while wave := list(islice(stream, RAY_WAVE)):
            images = ray.data.from_items(wave, override_num_blocks=-(-len(wave) // RAY_BATCH))
            done = images.map_batches(screen_batch, batch_size=None, fn_kwargs={"screener": screener}, **gpus)
            yield from (json.loads(row["result"]) for row in done.iter_rows())
