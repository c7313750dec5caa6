"""A bundle, in this process."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from vaeserve._api.call import Call, R, Rows
from vaeserve._api.methods import Blocking
from vaeserve_model.bundle.folder import read_bundle, unpacked, write_bundle
from vaeserve_model.errors import warn
from vaeserve_model.operations import Validate
from vaeserve_model.operations.calibration import RecentRows, recalibrated
from vaeserve_model.operations.description import describe
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime

Device = Literal["auto", "cuda", "cpu"]


class Model(Blocking):
    """Made by `load`, `train` or `export`. It runs on onnxruntime, and has no size limits."""

    def __init__(self, bundle: Bundle, device: Device = "auto", threads: int | None = None) -> None:
        self._bundle, self._placement = bundle, (device, threads)
        self._runtime = Runtime(bundle, DeviceSettings.checked(device=device, threads=threads))

    def describe(self) -> dict[str, Any]:
        """What GET /model would say, but for the limits."""
        return describe(self._runtime).model_dump(mode="json", exclude_none=True)

    def calibrated(self, x: Rows) -> "Model":
        """The same networks, with `p_value` and drift measured against these rows.

        They should be recent and ordinary, and not those that it was trained on. It warns if they
        have moved too far for this to be enough. This model stays as it is.
        """
        call, recent = Call(Validate(), x), RecentRows(self._runtime)
        for rows in call.lots(self._runtime):
            recent.add(rows, call.notes)
        done = recalibrated(self._bundle, recent)
        for warning in done.warnings:
            warn(warning)
        return Model(done.bundle, *self._placement)

    def save(self, path: str | PathLike[str]) -> None:
        write_bundle(Path(path), self._bundle)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the whole bundle. Where it is unpickled, the device is chosen anew."""
        return _unpickled, (self._bundle.stored, dict(self._bundle.files), *self._placement)

    def __repr__(self) -> str:
        runtime = self._runtime
        return f"<vaeserve.Model {runtime.manifest.id}: {runtime.schema.kind}, on {runtime.device}>"

    def _perform(self, call: Call[R]) -> R:
        runtime = self._runtime
        call.operation.check(runtime)
        answers = [call.operation.run(runtime, rows) for rows in call.lots(runtime)]
        return call.result(runtime, call.joined(runtime, answers))


def _unpickled(
    stored: Mapping[str, Any], files: Mapping[str, bytes], device: Device, threads: int | None
) -> Model:
    return Model(unpacked(stored, files), device, threads)


def load(
    path: str | PathLike[str], *, device: Device = "auto", threads: int | None = None
) -> Model:
    """Open a bundle, and check it on the device against its own reference answers."""
    return Model(read_bundle(Path(path)), device, threads)
