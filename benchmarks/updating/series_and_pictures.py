"""Training on from a model of a series or of pictures, against training afresh on the same data.

A parent learns from the first OLD rows. Then both ways learn from the first NEW rows, which hold
the parent's, or with --apart from those of them that the parent lacked. The rest are the test.

    a CSV file   a time, some columns and the label `anomaly`
    an IDX file  pictures. Those of the last class in --labels are the anomalies, and never train
    a folder     train/, and test/ with its good pictures in test/good. It gets --backbone resnet18

Times are CPU seconds, of the training loop and of the whole call. They leave out Python's imports.
The ELBOs of a series compare only if training afresh chooses the same parts of a window.
"""

import argparse
import gzip
import tempfile
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import vaeserve
from benchmarks import figures
from vaeserve._files.arrays import open_array
from vaeserve_training import trainer

TEST_PICTURES = 1000


def series(path, options):
    """A function that gives some rows to train on, flags, the test, and its labels or -1."""
    rows = pd.read_csv(path)
    labels = np.where(rows.index < options.new, -1, rows.pop("anomaly"))
    return rows.iloc.__getitem__, {"time": rows.columns[0]}, rows, labels


def pixels(path, options):
    pictures = open_array(path)()
    classes = np.frombuffer(gzip.decompress(options.labels.read_bytes()), np.uint8, offset=8)
    is_odd = classes == classes.max()
    return pictures[~is_odd].__getitem__, {}, pictures[-TEST_PICTURES:], is_odd[-TEST_PICTURES:]


def photographs(path, options):
    training, test = (sorted((path / part).rglob("*.jpg")) for part in ("train", "test"))
    training = np.random.default_rng(0).permutation(training)

    def linked(some):
        folder = Path(tempfile.mkdtemp(dir=options.scratch))
        for place, file in enumerate(training[some]):
            (folder / f"{place}.jpg").symlink_to(file.resolve())
        return folder

    return linked, {"backbone": "resnet18"}, test, [own.parent.name != "good" for own in test]


def timed(rows, **options):
    """The model, and the seconds of its loop and of it all."""
    fit, spent = trainer.fit, []

    def timed_fit(*given):
        started, progress = time.process_time(), fit(*given)
        spent.append(time.process_time() - started)
        return progress

    with patch.object(trainer, "fit", timed_fit):
        started, model = time.process_time(), vaeserve.train(rows, progress=False, **options)
    return model, spent[0], time.process_time() - started


def measured(model, test, labels):
    scores, labels = model.elbo(test), np.asarray(labels, int)
    alerts = [float(np.mean(scores.p_value[labels == 0] <= level)) for level in (0.01, 0.05)]
    auroc = roc_auc_score(labels[labels >= 0], scores.anomaly_score[labels >= 0])
    parent = model.describe().get("parent", {})
    fit = f"{np.median(scores.elbo[labels == 0]):.6g}"
    return [fit, *alerts, auroc, parent.get("embedding_correlation", "")]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("old", type=int)
    parser.add_argument("new", type=int)
    parser.add_argument("--apart", action="store_true")
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--architecture")
    options = parser.parse_args()
    warnings.simplefilter("ignore", vaeserve.DataWarning)
    read = photographs if options.data.is_dir() else pixels if options.labels else series
    with tempfile.TemporaryDirectory() as options.scratch:
        some, flags, *test = read(options.data, options)
        flags["architecture"] = options.architecture
        new = some(slice(options.old * options.apart, options.new))
        header = ["model", "loop", "whole", "median ELBO", "at 0.01", "at 0.05", "AUROC"]
        figures.table([*header, "embeddings"], [])
        parent, *seconds = timed(some(slice(options.old)), **flags)
        figures.line(["parent", *seconds, *measured(parent, *test)])
        for name, own in {"afresh": flags, "--start-from": {"start_from": parent}}.items():
            model, *seconds = timed(new, **own)
            figures.line([name, *seconds, *measured(model, *test)])


if __name__ == "__main__":
    main()
