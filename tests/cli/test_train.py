import importlib.util
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

import cnna
from cnna.train.checkpoint import Checkpoint
from tests.train import toys

EARLIER = b"the earlier output"
QUICK = ("--epochs", 3, "--batch-size", 8, "--learning-rate", 0.01, "--validation", 0.25)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    toys.model(norm=True, activation="softmax").save(folder / "model.keras")
    toys.model().save(folder / "bare.keras")
    toys.model(scores=1, activation="sigmoid").save(folder / "binary.keras")
    toys.write_images(folder / "images", 240)
    x, y = toys.samples(240)
    np.save(folder / "unlabelled.npy", x)
    for name, classes in {"good": y, "shifted": y + 1, "gap": y // 2 * 2}.items():
        np.savez(folder / name, x=x, y=classes)
    for name in ("empty", "broken", "extra"):
        shutil.copytree(folder / "images", folder / name)
    (folder / "empty" / "dog").mkdir()
    (folder / "broken" / "cat" / "cut.png").write_bytes(b"\x89PNG")
    shutil.copytree(folder / "images" / "cat", folder / "extra" / "dog")
    (folder / "two.txt").write_text("apple\nboot\n")
    return folder


@pytest.fixture
def train(cli, files, tmp_path, monkeypatch):
    monkeypatch.chdir(files)

    def run(*args, model="model.keras", data="good.npz", output="net.cnna"):
        return cli("train", model, "--data", data, "-o", tmp_path / output, *args)

    return run


def test_a_folder_of_images_becomes_a_file_that_eval_agrees_with(train, cli, tmp_path):
    result = train(*QUICK, "--format", "q2.6", "--test", "images", "--json", data="images").json
    assert result["source_top1"] < 0.7 < min(result["float_top1"], result["top1"])
    assert cli("eval", tmp_path / "net.cnna", "images", "--json").json["top1"] == result["top1"]
    assert cnna.load(tmp_path / "net.cnna").labels == toys.CLASSES
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.cnna", "net.curves.png"]
    with Image.open(result["plot"]) as plot:
        assert len(plot.getcolors(1 << 16)) > 10


def test_a_new_head_suits_the_data(train, tmp_path):
    done = train(*QUICK, "--new-head", "--freeze", "first", model="binary.keras", data="images")
    assert "warning: No preprocessing was given" in done.err
    assert "100.00%  the exported file, at q2.14 (source: ref)" in done.out
    assert "float, with the trained weights" in done.out
    assert cnna.load(tmp_path / "net.cnna").graph.outputs[0].shape == (3,)


@pytest.mark.parametrize(
    ("flags", "rate", "widths"),
    [
        ("--format q2.6 --dense-bits 4 --first-core", 3e-4, [None, None, 4]),
        ("--format q2.2", 1.5e-3, [None] * 3),
        ("--weight-bits 4 --dense-bits 2", 1.5e-3, [4, 4, 2]),
    ],
)
def test_coarse_weights_are_tuned_at_a_higher_rate(train, tmp_path, flags, rate, widths):
    assert train("--epochs", 1, "--new-head", *flags.split()).status == 0
    net = cnna.load(tmp_path / "net.cnna")
    assert net.provenance["training"]["learning_rate"] == rate
    assert [layer.weight_bits for layer in net.graph.weighted_layers] == widths


def test_a_single_score_learns_two_classes(train, cli, files, tmp_path):
    two = shutil.copytree(files / "images", tmp_path / "two", ignore=shutil.ignore_patterns("cat"))
    (two / "apple").rename(two / "coat")
    result = train(*QUICK, "--test", two, "--json", model="binary.keras", data=two).json
    assert result["source_top1"] < 0.7 < 0.95 < min(result["top1"], result["history"][-1]["top1"])
    assert cli("eval", tmp_path / "net.cnna", two, "--json").json["top1"] == result["top1"]
    assert cnna.load(tmp_path / "net.cnna").graph.outputs[0].shape == (1,)
    for number, name in enumerate(("boot", "coat")):
        answers = cli("run", tmp_path / "net.cnna", two / name, "--json").json["predictions"]
        tops = [(top["class"], top["label"]) for answer in answers for top in answer["top"]]
        assert tops.count((number, name)) > 0.9 * len(answers)


def test_a_checkpoint_of_a_newer_format_is_refused(train, tmp_path):
    np.savez(tmp_path / "net.checkpoint.npz", header='{"format_version": 4}')
    assert "from a newer cnna" in train().refusal


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--format q2.6 --weight-bits 4 --new-head --freeze first"])
def test_an_interrupted_run_resumes_to_the_same_file(train, tmp_path, monkeypatch, flags):
    train = partial(train, *flags.split(), model="bare.keras" if flags else "model.keras")
    whole = train(*QUICK, "--json", output="whole.cnna").json
    save = Checkpoint.save

    def interrupted(state, path):
        if len(state.history) > 2:
            raise KeyboardInterrupt
        save(state, path)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", interrupted)
        assert train(*QUICK).status == 130
    assert not (tmp_path / "net.cnna").exists()
    assert "differs in its seed. Add --restart" in train(*QUICK, "--seed", 1).refusal
    for flag, *value in (("--weight-bits", 8), ("--dense-bits", 8), ("--first-core",)):
        assert f"differs in its {flag}. Add --restart" in train(*QUICK, flag, *value).refusal
    resumed = train(*QUICK, "--json")
    assert "resuming after epoch 1" in resumed.err
    assert "epoch 1 of 3" not in resumed.err
    assert resumed.json["history"] == whole["history"]
    assert (tmp_path / "net.cnna").read_bytes() == (tmp_path / "whole.cnna").read_bytes()


def test_the_best_epoch_is_kept_and_not_the_last(train, cli, tmp_path, monkeypatch):
    from cnna.train.trainer import Trainer

    run_epoch = Trainer.run_epoch

    def forgetting(trainer, epoch, *args):
        result = run_epoch(trainer, epoch, *args)
        for variable in trainer.variables if epoch == 3 else ():
            if variable.path.endswith("head/kernel"):
                variable.assign(-variable)
        return result

    monkeypatch.setattr(Trainer, "run_epoch", forgetting)
    (tmp_path / "net.checkpoint.npz").write_bytes(b"PK")
    assert "is damaged" in train(*QUICK).refusal
    result = train(*QUICK, "--restart", "--json").json
    assert result["history"][3]["validation_top1"] < 0.5
    assert result["best_epoch"] in (1, 2)
    assert cli("eval", tmp_path / "net.cnna", "good.npz", "--json").json["top1"] > 0.9


@pytest.mark.parametrize(
    ("data", "args", "message"),
    [
        ("shifted.npz", (), "has the class 3, but the network's classes are 0 to 2"),
        ("extra", (), "which of the network's 3 classes the 4 in extra are"),
        ("extra", (), "add --new-head"),
        ("images", ("--labels", "two.txt"), "2 labels, but the model has 3 classes"),
        ("unlabelled.npy", (), "does not give every sample a class"),
        ("empty", (), "the class 'dog' is empty"),
        ("gap.npz", (), "the class 1 is empty"),
        ("broken", (), "cut.png"),
        ("good.npz", ("--learning-rate", "1e30", "--batch-size", 4), "the loss turned NaN"),
        ("good.npz", ("--learning-rate", "nan"), "--learning-rate is nan"),
        ("good.npz", ("--epochs", 0), "--epochs is 0"),
        ("good.npz", ("--seed", -1), "the seed is -1"),
        ("good.npz", ("--validation", 240), "too few to hold 240 out"),
        ("good.npz", ("--freeze", "*"), "no layer is left to train"),
        ("good.npz", ("--format", "q2.15"), "q2.15 is not possible"),
        ("good.npz", ("--dense-bits", 1), "--dense-bits is 1"),
        ("good.npz", ("--format", "q2.6", "--weight-bits", 9), "--weight-bits is 9"),
        ("good.npz", ("--weight-bits", 8, "--no-auto-scale"), "Leave out --no-auto-scale"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(train, tmp_path, data, args, message):
    (tmp_path / "net.cnna").write_bytes(EARLIER)
    assert message in train(*args, data=data).refusal
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [EARLIER]


def test_a_missing_tensorflow_is_named(train, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "tensorflow" else find(name)
    )
    assert "needs TensorFlow. In a clone, run: pip install '.[all]'" in train().refusal
