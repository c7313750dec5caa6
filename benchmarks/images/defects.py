"""Finding defects from good pictures alone, with only --backbone, beside anomalib's PatchCore.

DIR has train/, test/good/ and other folders of defective pictures in test/. A mask in masks/ has
its picture's name, as a PNG, in a folder of the same name or directly. Pixels are ranked at each
picture's own size, and those of the good pictures count too.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

import vaeserve
from vaeserve_model.operations.detection import PixelRanking
from vaeserve_training.backbones import open_backbone

LEVEL = 0.05  # the p_value up to which a picture alerts
SIZE = (224, 224)


def pictures_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


class Trial:
    def __init__(self, folder: Path, good: int | None, mixed: float) -> None:
        """Train on so many `good` pictures, and a `mixed` share of defective ones from the test."""
        self.folder, test = folder, pictures_in(folder / "test")
        self.train = pictures_in(folder / "train")[:good]
        defective = [path for path in test if path.parent.name != "good"]
        order = np.random.default_rng(0).permutation(len(defective))
        self.train += [defective[i] for i in order[: round(mixed * len(self.train))]]
        self.test = [path for path in test if path not in self.train]
        self.defective = np.array([path in defective for path in self.test])

    def ranking(self, scores: np.ndarray) -> str:
        return f"{100 * roc_auc_score(self.defective, scores):.1f}"

    def pixel_ranking(self, maps: np.ndarray) -> str:
        if not (masks := self.folder / "masks").exists():
            return "no masks"
        ranking = PixelRanking()
        for path, is_defective, own in zip(self.test, self.defective, maps, strict=True):
            marked = np.zeros(Image.open(path).size[::-1], bool)
            if is_defective:
                folder = masks / path.parent.name if (masks / path.parent.name).exists() else masks
                marked = np.asarray(Image.open(folder / f"{path.stem}.png").convert("L")) > 127
            ranking.add(own, marked)
        return f"{100 * ranking.auroc():.1f}"


def ours(trial: Trial, backbone: str, work: Path) -> None:
    (work / "good").mkdir(parents=True)
    for number, path in enumerate(trial.train):
        (work / "good" / f"{number:05}{path.suffix}").write_bytes(path.read_bytes())
    started, clock = time.process_time(), time.perf_counter()
    model = vaeserve.train(work / "good", work / "model", backbone=backbone, progress=False)
    seconds, clock = time.process_time() - started, time.perf_counter() - clock
    scores = model.elbo(trial.test, explain=True)
    alerts = scores.p_value <= LEVEL
    print(
        f"vaeserve: AUROC {trial.ranking(scores.anomaly_score)}, "
        f"of pixels {trial.pixel_ranking(scores.surprise)}; at p_value {LEVEL}, "
        f"{alerts[~trial.defective].mean():.1%} of good pictures alert and "
        f"{alerts[trial.defective].mean():.1%} of defective ones; "
        f"trained in {seconds:.0f} CPU seconds, {clock:.0f} by the clock",
        flush=True,
    )


def patchcore(trial: Trial, backbone: str, work: Path, python: Path, kept: int) -> None:
    """On the same pictures at the same size. For ResNet-18 it loads the same weights itself."""
    size = SIZE
    if backbone != "resnet18":
        opened = open_backbone(backbone, SIZE)
        (work / "backbone.onnx").write_bytes(opened.model.SerializeToString())
        size = opened.size
    for name, paths in (("train", trial.train), ("test", trial.test)):
        pictures = (Image.open(path).convert("RGB") for path in paths)
        np.save(
            work / name, [own.resize(size[::-1], Image.Resampling.BILINEAR) for own in pictures]
        )
    subprocess.run([python, Path(__file__).with_name("patchcore.py"), work, str(kept)], check=True)
    answers = np.load(work / "answers.npz")
    print(
        f"PatchCore with {kept:,} patches: AUROC {trial.ranking(answers['own'])} by its own score "
        f"and {trial.ranking(answers['worst'])} by the worst 1% of patches, "
        f"of pixels {trial.pixel_ranking(answers['maps'])}; "
        f"trained in {answers['seconds']:.0f} CPU seconds"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--backbone", default="resnet18")
    parser.add_argument("--good", type=int, help="train on only so many good pictures")
    parser.add_argument("--mixed", type=float, default=0, help="add this share of defective ones")
    parser.add_argument("--peer", type=Path, help="run PatchCore instead, with this Python")
    parser.add_argument("--kept", type=int, default=3000, help="patches in PatchCore's coreset")
    parser.add_argument("--work", type=Path, help="a new folder in which to leave what is made")
    given = parser.parse_args()
    trial = Trial(given.folder, given.good, given.mixed)
    print(f"{given.backbone}: {len(trial.train)} pictures train and {len(trial.test)} are scored")
    with tempfile.TemporaryDirectory() as temporary:
        (work := given.work or Path(temporary)).mkdir(exist_ok=True)
        if given.peer:
            patchcore(trial, given.backbone, work, given.peer, given.kept)
        else:
            ours(trial, given.backbone, work)


if __name__ == "__main__":
    main()
