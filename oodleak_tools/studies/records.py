"""A study's results file: running the study into one, and reading the one that ships."""

import json
import platform
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import APP_FOLDER
from oodleak_core.support.progress import report
from oodleak_core.support.saving import save
from oodleak_core.views.statement import versions
from oodleak_tools.studies.plan import SEED, Scale

STORED = APP_FOLDER / "data" / "studies"
# These only size the progress bar. A study runs as many settings as its data allows.
PLANNED_SETTINGS = {"battery": 52, "pairs": 36, "protocol": 105, "perturbation": 6, "openood": 1}
Record = dict[str, Any]


def stored(study: str) -> Record:
    try:
        return {**json.loads((STORED / f"{study}.json").read_text(encoding="utf-8")), "stored": True}
    except FileNotFoundError:
        raise InputError(f"No result of the {study} study is stored. Run it with --data.") from None


def run(study: str, data: Path, work: Path, scale: Scale) -> Record:
    """Models and features are kept in `work`, so that a second call takes up where the first stopped."""
    from oodleak_tools.studies.definitions import STUDIES
    from oodleak_tools.studies.model_cache import ModelCache

    cache = ModelCache(data, work, scale)
    settings = []
    for row in STUDIES[study](cache):
        settings.append(row)
        report("Settings", len(settings), max(PLANNED_SETTINGS[study], len(settings)))
    return {"study": study, "stored": False, "provenance": provenance(cache), "settings": settings}


def provenance(cache: Any) -> dict[str, Any]:
    from oodleak_tools.backbones.loading import best_device, describe, fast_dtype

    return {
        "date": date.today().isoformat(),
        "versions": versions("torch", "timm", "transformers"),
        "device": f"{describe(best_device())} ({platform.machine()})",
        "precision": str(fast_dtype(best_device())).removeprefix("torch."),
        "seed": SEED,
        "options": {name: value for name, value in asdict(cache.scale).items() if value},
        "models": cache.recipes,
        "rows": cache.counts,
        "masked_heads": cache.scale.heads,
    }


def write(record: Record, file: Path) -> None:
    def rounded(number: str) -> float:
        return round(float(number), 4)

    kept = json.loads(json.dumps({key: record[key] for key in record if key != "stored"}), parse_float=rounded)
    file.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(kept, ensure_ascii=False, separators=(",", ":"))
    save(file, text.replace('{"model"', '\n{"model"') + "\n")  # one setting a line keeps a diff readable
