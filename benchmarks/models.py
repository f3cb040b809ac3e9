"""Time the jobs that run a model, on a small and a ten times larger set: python -m benchmarks.models IMAGES.parquet

It needs 1,500 labelled images. Commands include their imports; downloads are paid for by an untimed first round.
"""

import io
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch

from benchmarks.interfaces import Jobs, command, print_times
from benchmarks.speed import timed
from oodleak_core import compare_live
from oodleak_tools.sources.pictures import open_image

IMAGES, MODEL, SIZE = 150, "resnet18.a1_in1k", 64


def jobs(images: pd.DataFrame, folder: Path) -> Jobs:
    images.to_parquet(folder / "images.parquet")
    images[: len(images) // 10].to_parquet(folder / "tenth.parquet")
    embed = f"embed images.parquet --model timm/{MODEL} --size {SIZE}"
    for name, words in {
        "`oodleak embed`": f"{embed} --out frozen",
        "`oodleak embed --train-blocks 2`": f"{embed} --train-blocks 2 --out tuned",
        "`oodleak previews`": "previews frozen images.parquet",
        "`oodleak screen`, on a tenth of them": "screen tenth.parquet --out manifest.csv",
    }.items():
        yield name, partial(command, folder, words)

    pictures = [open_image(io.BytesIO(each["bytes"])).resize((SIZE, SIZE)) for each in images["image"]]
    inputs = torch.tensor(np.array(pictures)).permute(0, 3, 1, 2) / 255
    labels = torch.tensor(pd.factorize(images["label"])[0])
    is_test = torch.arange(len(labels)) % 3 == 0
    loaders = [
        list(zip(inputs[rows].split(64), (labels[rows] - 1).split(64), strict=True))
        for rows in (~is_test & (labels > 0), is_test & (labels > 0), labels == 0)
    ]
    torch.manual_seed(0)
    model = timm.create_model(MODEL, pretrained=True, num_classes=int(labels.max()))
    yield "`compare_live()`", partial(compare_live, model, *loaders, progress=False)


def main() -> None:
    images, seconds = pd.read_parquet(sys.argv[1]).sample(10 * IMAGES, random_state=0), defaultdict(list)
    for count in (IMAGES, IMAGES, 10 * IMAGES):
        with tempfile.TemporaryDirectory() as folder:
            for name, job in jobs(images[:count], Path(folder)):
                seconds[name].append(timed(job)[0])
    print_times({name: times[1:] for name, times in seconds.items()}, IMAGES, "images")


if __name__ == "__main__":
    main()
