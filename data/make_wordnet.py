"""Make wordnet/nouns.parquet: `python data/make_wordnet.py DICT`, where DICT holds WordNet 3.0's database files."""

import sys
from pathlib import Path

import pandas as pd

from oodleak_tools.wordnet import FILE


def entries(file: Path) -> list[list[str]]:
    return [line.partition("|")[0].split() for line in file.read_text().splitlines() if not line.startswith(" ")]


def make(folder: Path) -> None:
    senses = {words[0]: words[-int(words[2]) :] for words in entries(folder / "index.noun")}
    rows = []
    for offset, _, _, count, *rest in entries(folder / "data.noun"):
        names, pointers = rest[: 2 * int(count, 16) : 2], rest[2 * int(count, 16) + 1 :]
        if "@i" not in pointers[::4]:  # proper names are not classes
            parents = [int(target) for kind, target in zip(pointers[::4], pointers[1::4], strict=True) if kind == "@"]
            ranks = [senses[name.lower()].index(offset) for name in names]
            rows.append((int(offset), "|".join(names).replace("_", " "), ranks, parents))
    table = pd.DataFrame(rows, columns=["offset", "names", "ranks", "parents"])
    options = {"use_dictionary": False, "column_encoding": {"offset": "DELTA_BINARY_PACKED"}}
    table.to_parquet(FILE, compression="zstd", compression_level=19, **options)
    notice = [
        line.strip().partition(" ")[2] for line in (folder / "data.noun").read_text().splitlines() if line[0] == " "
    ]
    FILE.with_name("LICENSE").write_text("\n".join(notice) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
