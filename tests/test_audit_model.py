"""audit_model, on models and loaders as people really write them."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils import data

from oodleak_core import InputError, audit, audit_model, repair
from oodleak_core.readers.from_model import opened
from tests.toys import HOSTILE, World


def extracted(model, fit, id_test=None, ood_test=None, layer=None):
    """The split that audit_model would audit."""
    others = (fit if loader is None else loader for loader in (id_test, ood_test))
    with opened(model, fit, *others, layer, 0) as session:
        return session.read({}, {})[0]


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(8, 3))


class Returning(nn.Module):
    def __init__(self, pack):
        super().__init__()
        self.body, self.head, self.pack = network()[:3], network()[3], pack

    def forward(self, x):
        features = self.body(x)
        return self.pack(features, self.head(features))


ROWS = torch.randn(23, 4, generator=torch.Generator().manual_seed(0))
LABELS = torch.arange(23) % 3
DATA = data.TensorDataset(ROWS, LABELS)
with torch.no_grad():
    FEATURES, LOGITS = network().eval()[:3](ROWS).numpy(), network().eval()(ROWS).numpy()


def test_a_leak_is_found_named_by_index_and_repaired():
    world = World()
    train, test = (
        data.TensorDataset(*map(torch.tensor, world.draw([count] * 6))) for count in (120, 60)
    )  # class 0 comes first
    model = nn.Sequential(nn.Dropout(), nn.Linear(32, 6))
    model[1].load_state_dict({"weight": torch.tensor(world.centres), "bias": torch.zeros(6)})
    tests = data.Subset(test, range(60, 360)), data.Subset(test, range(60))
    backwards = data.Subset(train, range(719, 9, -1))
    result = audit_model(model, data.DataLoader(backwards, 64, shuffle=True, drop_last=True), *tests)
    assert (result.verdict, result.counts["fit"], model.training) == ("leak", 710, True)
    assert sorted(map(int, result.to_dict()["suspect_ids"])) == list(range(10, 120))
    assert not result
    with pytest.raises(AssertionError, match="LEAK"):
        result.assert_no_leak()
    repaired = repair(result)
    assert sorted(repaired.removed["id"].astype(int)) == list(range(10, 120))
    assert len(repaired.split.logits("fit")) == 600


def test_only_a_cleared_result_is_true():
    clean = audit(**World().split()[0])
    clean.assert_no_leak()
    assert bool(clean) and clean.verdict == "no_leak_found"
    small = audit(**World().split(train=3, test=5)[0])
    assert not small and small.verdict == "inconclusive"
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        small.assert_no_leak()


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"batch_size": 5, "shuffle": True, "drop_last": True}, range(23)),
        ({"batch_size": 4, "sampler": data.SubsetRandomSampler([20, 3, 4, 9, 11, 7])}, [3, 4, 7, 9, 11, 20]),
        ({"sampler": data.WeightedRandomSampler([0] * 13 + [1] * 10, 3)}, range(13, 23)),
        ({"sampler": data.RandomSampler(DATA, replacement=True, num_samples=2)}, range(23)),
        ({"sampler": data.DistributedSampler(DATA, num_replicas=4, rank=1)}, range(23)),
        ({"batch_sampler": [[8, 2], [5], [1, 2, 0, 19]]}, [0, 1, 2, 5, 8, 19]),
    ],
)
def test_every_row_that_a_loader_can_yield_is_read_once_under_its_own_index(options, rows):
    split = extracted(network(), data.DataLoader(DATA, **options))
    assert split.sets["fit"].ids.tolist() == list(map(str, rows))
    assert split.sets["fit"].labels.tolist() == [str(row % 3) for row in rows]
    assert split.fit == pytest.approx(FEATURES[list(rows)], abs=1e-6)


def test_loaders_whose_rows_cannot_be_known_are_refused():
    class Draws(data.Sampler):
        def __iter__(self):
            return iter(torch.randint(23, (8,)).tolist())

    with pytest.raises(InputError, match="draws other rows"):
        extracted(network(), data.DataLoader(DATA, 4, sampler=Draws()))
    with pytest.raises(InputError, match="gave 20 rows for 23"):
        extracted(network(), data.DataLoader(DATA, 8, collate_fn=lambda rows: data.default_collate(rows[1:])))
    with pytest.raises(InputError, match="single examples"):
        extracted(network(), list(DATA))
    with pytest.raises(InputError, match="bare arrays"):
        extracted(network(), (ROWS, LABELS))
    with pytest.raises(InputError, match="no batches"):
        extracted(network(), DATA, [])
    with pytest.raises(InputError, match="not a OrderedDict"):
        extracted(network().state_dict(), DATA)


def test_a_loader_that_changes_its_batches_is_read_as_it_is():
    class Doubling(data.DataLoader):
        def __iter__(self):
            return ((2 * rows, labels) for rows, labels in super().__iter__())

    assert extracted(network(), Doubling(data.TensorDataset(ROWS / 2, LABELS), 5)).fit == pytest.approx(
        FEATURES, abs=1e-6
    )
    with pytest.raises(InputError, match="drop_last=False"):
        extracted(network(), Doubling(DATA, 5, drop_last=True))


def test_batches_of_every_usual_form_give_the_same_split():
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(DATA)

    halves = (slice(10), slice(10, None))
    for fit in (
        data.DataLoader(Stream(), 5, drop_last=True),
        ((ROWS[half], LABELS[half]) for half in halves),
        [(ROWS[half].double(), LABELS[half], torch.arange(23)[half]) for half in halves],
        [{"data": ROWS, "data_aux": -ROWS, "label": LABELS, "image_name": ["a"] * 23}],
        [(ROWS.numpy(), LABELS.numpy())],
        [{"input": ROWS, "labels": LABELS}],
        [(ROWS, nn.functional.one_hot(LABELS))],
        data.ConcatDataset([data.Subset(DATA, range(10)), data.Subset(DATA, range(10, 23))]),
    ):
        split = extracted(network(), fit, DATA, [ROWS])
        assert split.fit == pytest.approx(FEATURES, abs=1e-6)
        assert split.sets["fit"].labels.tolist() == list(map(str, LABELS.tolist()))
        assert (split.sets["ood_test"].labels, split.one_dataset) == (None, False)


@pytest.mark.parametrize(
    "pack",
    [
        lambda features, logits: (features, logits),
        lambda features, logits: (logits, features),
        lambda features, logits: (logits, logits + 1),
        lambda features, logits: {"hidden": features * 2, "logits": logits},
        lambda features, logits: namedtuple("Output", "aux logits")(features * 2, logits),
        lambda features, logits: logits.softmax(1),
        lambda features, logits: logits.log_softmax(1),
    ],
)
def test_the_logits_are_found_whatever_the_model_returns(pack):
    split = extracted(nn.DataParallel(Returning(pack)), DATA)
    assert split.sets["fit"].logits == pytest.approx(LOGITS, abs=1e-6)
    assert split.fit @ split.layer[:, :-1].T + split.layer[:, -1] == pytest.approx(LOGITS, abs=1e-5)


def test_the_last_layer_is_kept_under_a_temperature_but_not_as_one_part_of_the_head():
    assert extracted(Returning(lambda features, logits: logits / 2), DATA).layer is not None
    assert extracted(Returning(lambda features, logits: logits + features[:, :3]), DATA).layer is None


def test_outputs_that_could_each_be_the_logits_are_a_question():
    with pytest.raises(InputError, match=r"returns \(23, 8\), \(23, 3\)"):
        extracted(Returning(lambda features, logits: (features * 2, logits)), DATA)


def test_a_chosen_layer_is_pooled_and_takes_the_last_layer_only_if_it_feeds_it():
    model = network()
    early = extracted(model, DATA, layer="0")
    assert early.fit == pytest.approx(model[0](ROWS).detach().numpy(), abs=1e-6)  # from before the in-place ReLU
    assert early.layer is None and extracted(model, DATA, layer=model[1]).layer is not None
    with pytest.raises(InputError, match=r"no layer called 'pool'\. It has: 0, 1, 2, 3"):
        extracted(model, DATA, layer="pool")

    pictures = [(torch.randn(9, 2, 5, 5), LABELS[:9])]
    pooling = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    convolutional = nn.Sequential(nn.Conv2d(2, 5, 3), nn.ReLU(), nn.Conv2d(5, 3, 1), *pooling)
    expected = convolutional[:2](pictures[0][0]).mean((2, 3)).detach().numpy()
    for layer in (None, "1"):
        assert extracted(convolutional, pictures, layer=layer).fit == pytest.approx(expected, abs=1e-6)


def test_padding_does_not_count_in_a_text_models_tokens():
    class Text(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.head = nn.Embedding(9, 6), nn.Linear(6, 3)

        def forward(self, input_ids, attention_mask):
            return {"logits": self.head(self.words(input_ids)[:, 0])}

    model, tokens = Text(), torch.randint(1, 9, (23, 4)) * torch.tensor([1, 1, 0, 0])
    batch = {"input_ids": tokens, "attention_mask": (tokens > 0).long(), "labels": LABELS, "text": ["a"] * 23}
    expected = model.words(tokens[:, :2]).detach().numpy()
    assert extracted(model, [batch], layer="words").fit == pytest.approx(expected.mean(1), abs=1e-6)
    assert extracted(model, [(tokens, tokens > 0, LABELS)]).fit == pytest.approx(expected[:, 0])


def test_image_folders_give_their_files_and_class_names_and_no_local_path(tmp_path):
    from torchvision import datasets, transforms

    rng = np.random.default_rng(0)
    for folder in ("train/cat", "train/dog", "test/cat", "test/dog", "ood/dog"):
        (tmp_path / folder).mkdir(parents=True)
        for number in range(6):
            Image.fromarray(rng.integers(255, size=(2, 2, 3), dtype=np.uint8)).save(tmp_path / folder / f"{number}.png")
    train, test, ood = (
        datasets.ImageFolder(tmp_path / part, transforms.ToTensor()) for part in ("train", "test", "ood")
    )
    model = nn.Sequential(nn.Flatten(), nn.Linear(12, 2))
    loader = data.DataLoader(data.Subset(train, [11, 0, 7, 2, 3]), 2, shuffle=True)
    split = extracted(model, loader, test, {"pets": ood, "noise": [torch.rand(5, 3, 2, 2)]})
    assert split.sets["fit"].ids.tolist() == ["dog/5.png", "cat/0.png", "dog/1.png", "cat/2.png", "cat/3.png"]
    assert split.fit[0] == pytest.approx(train[11][0].flatten().numpy())
    assert list(split.classes("ood_test")) == ["dog"]  # its number is 0, which is the fit set's cat
    assert (list(split.ood_sets), split.one_dataset) == (["pets", "noise"], False)

    train.transform = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    with pytest.warns(UserWarning, match="fit loader gives other inputs on each pass"):
        assert "augmentation" in extracted(model, train, test, ood).origin.inputs[0].reason


def test_class_names_that_no_longer_match_the_targets_are_not_used():
    class Edited(data.TensorDataset):
        classes, targets = ("ant", "bee", "cat", "dog"), LABELS

    assert list(extracted(network(), Edited(ROWS, LABELS)).classes("fit")) == ["0", "1", "2"]


def test_a_repair_shows_its_sentences_and_keeps_labels_as_text():
    sets, labels = World().split(leaked=100)
    names = np.array([HOSTILE, *"bcdef"])
    repaired = repair(audit(**sets, **{key: names[values] for key, values in labels.items()}))
    assert repr(repaired).startswith("Removed 100 fit rows") and "AUROC after" in repr(repaired)
    assert "&lt;b&gt;x" in repaired._repr_html_() and "<b>x" not in repaired._repr_html_()


def test_the_command_prints_its_version(run):
    code, out, _ = run("--version")
    assert (code, out.split()[0], out.count(".")) == (0, "oodleak", 2)
