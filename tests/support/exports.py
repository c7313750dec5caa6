from unittest import mock


def without_refinement():
    """Tracing the gradient takes half of a small run, and most tests never ask for `refine`."""
    return mock.patch(
        "vaeserve_training.export.graphs.Converter.refinement_graphs", return_value={}
    )
