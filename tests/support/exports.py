"""Ways to train that leave out what a test has no use for."""

from contextlib import contextmanager
from unittest import mock


def without_refinement():
    """Tracing the gradient takes half of a small run, and most tests never ask for `refine`."""
    return mock.patch(
        "vaeserve_training.export.graphs.Converter.refinement_graphs", return_value={}
    )


def without_report():
    """Its evidence takes time to gather, and most tests never open the page."""
    return mock.patch("vaeserve_training.report.page.reported", lambda bundle, *_: bundle)


@contextmanager
def without_long_side_fits():
    """The small networks for fills, for samples' gaps and for the report take only a few steps."""
    from vaeserve_training.fit import independent
    from vaeserve_training.fit.maximising import maximise
    from vaeserve_training.recipes.table import completion

    def briefly(objective, learner, steps, rate):
        maximise(objective, learner, min(steps, 10), rate)

    with (
        mock.patch.object(completion, "maximise", briefly),
        mock.patch.object(independent, "maximise", briefly),
    ):
        yield


@contextmanager
def only_the_model():
    with without_refinement(), without_report(), without_long_side_fits():
        yield
