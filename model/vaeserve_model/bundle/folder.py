"""A bundle on disk: a folder that is read whole and checked, and appears whole or not at all."""

import ctypes
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vaeserve_model.bundle import older
from vaeserve_model.errors import BundleError, InputError
from vaeserve_model.kinds import KINDS
from vaeserve_model.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    REFERENCE,
    REPORT,
    ROLES,
    WEIGHTS,
    Manifest,
)
from vaeserve_model.runtime.bundle import Bundle

_GRAPHS = (
    "encode",
    "decode",
    "sample",
    "elbo",
    "score",
    "impute",
    "gaps",
    "anomaly",
    "surprise",
    "rescore",
    "refine",
)
_DISTINCTIVE = {REFERENCE, *(f"{graph}.onnx" for graph in _GRAPHS)}  # they mark a bundle
_ONE_GRAPH = ("elbo.onnx", REFERENCE)  # and these mark one with a backbone
_CLUTTER = {".DS_Store", "Thumbs.db"}


def read_bundle(folder: Path) -> Bundle:
    manifest, stored = _read_manifest(folder)
    try:
        files = {name: _read(folder, name, manifest) for name in manifest.files}
        return Bundle(manifest, files, stored, older.adapter_for(manifest.format_version))
    except BundleError:
        if _read_manifest(folder)[1] == stored:
            raise
    return read_bundle(folder)  # it was replaced while it was being read


def unpacked(stored: Mapping[str, Any], files: Mapping[str, bytes]) -> Bundle:
    """A bundle that was read before, from its plain parts."""
    return Bundle(_parsed(stored), files, stored, older.adapter_for(stored["format_version"]))


def _parsed(stored: Mapping[str, Any]) -> Manifest:
    fields = older.upgraded(stored)
    return Manifest.model_validate(fields | {"data": KINDS.validate_python(fields["data"])})


def _read_manifest(folder: Path) -> tuple[Manifest, dict[str, Any]]:
    if not folder.is_dir():
        raise BundleError(f"there is no bundle folder at {folder}; `vaeserve train` makes one")
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"the bundle {folder} has the newer format {fields['format_version']}, and this "
                f"release reads up to {FORMAT_VERSION}; upgrade vaeserve"
            )
        if fields["id"] != _identify(fields):
            raise _damaged(folder, f"{MANIFEST} does not match its own hash")
        return _parsed(fields), fields
    except FileNotFoundError:
        raise BundleError(
            f"{folder} is not a bundle, or is damaged: it has no {MANIFEST}; "
            "name the folder that `vaeserve train` wrote, or copy or train it again"
        ) from None
    except OSError as error:
        raise BundleError(f"cannot read the bundle {folder}: {error.strerror}") from None
    except (ValidationError, ValueError, KeyError, TypeError, AttributeError):
        raise _damaged(folder, f"{MANIFEST} is truncated or is not a vaeserve manifest") from None


def check_destination(folder: Path) -> None:
    """Refuse, before any long work, a place where a bundle must not or cannot be written."""
    folder = folder.resolve()
    parent = next(path for path in folder.parents if path.exists()) if folder.parents else folder
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise BundleError(f"cannot write {folder}: {parent} is not a folder that you may write to")
    if not folder.exists():
        return
    if os.path.ismount(folder) or folder == Path.cwd():
        raise BundleError(f"{folder} cannot be replaced in one step; name a folder inside it")
    try:
        entries = [path for path in folder.iterdir() if path.name not in _CLUTTER]
    except NotADirectoryError:
        raise BundleError(f"{folder} exists and is not a bundle; choose another path") from None
    except OSError as error:
        raise BundleError(f"cannot write {folder}: {error.strerror}") from None
    own = _own_files(folder)
    if entries and not own:
        raise BundleError(f"{folder} exists and is not a bundle; choose another path, or remove it")
    if others := sorted(path.name for path in entries if path.name not in own or path.is_dir()):
        raise BundleError(f"{folder} holds {others[0]}, which is not part of a bundle; move it")


def require_apart(parent: Path, output: Path) -> None:
    """A bundle that is made from another is written neither over it nor into it."""
    place = output.resolve()
    if any(path.exists() and path.samefile(parent) for path in (place, *place.parents)):
        raise InputError(
            f"writing {output} would change {parent}, which is to stay as it is; "
            "name another folder"
        )


def _own_files(folder: Path) -> set[str]:
    """The names that belong to the bundle in a folder, even a damaged one; none if it is none."""
    try:
        return {MANIFEST, *_read_manifest(folder)[0].files}
    except BundleError:
        # A user may have an encode.onnx and a decode.onnx too, but rarely three of these.
        is_bundle = sum((folder / name).is_file() for name in _DISTINCTIVE) >= 3
        is_bundle |= all((folder / name).is_file() for name in _ONE_GRAPH)
        return {MANIFEST, WEIGHTS, REPORT, ROLES, *_DISTINCTIVE} if is_bundle else set()


def revised(bundle: Bundle, **changes: Any) -> Bundle:
    """With other values in some of its manifest's fields, and so with a new id.

    It keeps its format, which its graphs have. It loses its report, which would be out of date.
    """
    changed = bundle.manifest.changed(**changes).model_dump(mode="json", include=set(changes))
    files = {name: data for name, data in bundle.files.items() if name != REPORT}
    return unpacked(_sealed(_fields_of(bundle) | changed, files), files)


def _fields_of(bundle: Bundle) -> dict[str, Any]:
    return dict(bundle.stored or bundle.manifest.model_dump(mode="json"))


def _sealed(fields: dict[str, Any], files: Mapping[str, bytes]) -> dict[str, Any]:
    """With the hashes of the files, and of the whole."""
    fields = fields | {"files": {name: _digest(data) for name, data in sorted(files.items())}}
    return fields | {"id": _identify(fields)}


def write_bundle(folder: Path, bundle: Bundle) -> Manifest:
    check_destination(folder)
    folder = folder.resolve()
    fields = _sealed(_fields_of(bundle), bundle.files)
    staging = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}")
    try:
        staging.mkdir(parents=True)
        for name, data in {**bundle.files, MANIFEST: json.dumps(fields, indent=1).encode()}.items():
            with (staging / name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        _put_in_place(staging, folder)
    except OSError as error:
        raise BundleError(
            f"cannot write the bundle {folder}: {error.strerror}; "
            "make room for it there, or choose another path"
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return _parsed(fields)


def _put_in_place(staging: Path, folder: Path) -> None:
    if not folder.exists():
        staging.rename(folder)
    elif not _exchange(staging, folder):
        # Without an atomic exchange the path is empty for an instant, but never half written.
        old = folder.rename(staging.with_name(f"{staging.name}.old"))
        staging.rename(folder)
        shutil.rmtree(old)


def _exchange(first: Path, second: Path) -> bool:
    """Linux's renameat2(RENAME_EXCHANGE), which Python does not wrap."""
    at_cwd, exchange = -100, 2
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(rename and rename(at_cwd, bytes(first), at_cwd, bytes(second), exchange) == 0)


def _read(folder: Path, name: str, manifest: Manifest) -> bytes:
    if Path(name).name != name:
        raise _damaged(folder, "its manifest lists a file outside it")
    try:
        data = (folder / name).read_bytes()
    except OSError as error:
        raise _damaged(folder, f"{name} cannot be read ({error.strerror})") from None
    if _digest(data) != manifest.files[name]:
        raise _damaged(folder, f"{name} is truncated or altered")
    return data


def _identify(fields: Mapping[str, Any]) -> str:
    content = {name: value for name, value in fields.items() if name != "id"}
    content["files"] = older.hashed_files(fields)
    return _digest(json.dumps(content, sort_keys=True).encode())[:16]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"the bundle {folder} is damaged: {cause}; copy or train it again")
