import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.release.observations import FIXTURES
from vaeserve_model.bundle import folder as bundles
from vaeserve_model.bundle.folder import read_bundle, write_bundle
from vaeserve_model.errors import BundleError
from vaeserve_model.manifest import FORMAT_VERSION, MANIFEST

PINNED = FIXTURES / "format2/image"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PINNED, tmp_path / "model")


@pytest.fixture
def versions():
    """Small bundles that differ in every file."""
    bundle = read_bundle(PINNED)
    return [replace(bundle, files=dict.fromkeys("abc", bytes([n]))) for n in range(30)]


def test_a_bundle_comes_back_as_written_and_its_id_is_its_content(folder, tmp_path, versions):
    bundle = read_bundle(folder)
    assert write_bundle(tmp_path / "new" / "copy", bundle) == bundle.manifest
    assert read_bundle(tmp_path / "new" / "copy") == bundle
    assert len({write_bundle(folder, b).id for b in (bundle, *versions[:2])}) == 3


@pytest.mark.parametrize("can_exchange", [True, False])
def test_replacing_leaves_nothing_of_the_old(folder, versions, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(bundles, "_exchange", lambda *paths: False)
    write_bundle(folder, versions[0])

    assert {path.name for path in folder.iterdir()} == {MANIFEST, *"abc"}
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="only Linux exchanges two folders")
def test_a_reader_sees_one_whole_bundle_while_it_is_replaced(folder, versions):
    write_bundle(folder, versions[0])
    with ThreadPoolExecutor(1) as pool:
        writes = [pool.submit(write_bundle, folder, version) for version in versions]
        for write in writes:
            while not write.done():
                assert read_bundle(folder).files in [version.files for version in versions]
            write.result()


def test_a_failed_write_keeps_the_old_bundle(folder, versions, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = read_bundle(folder)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BundleError, match="No space left"):
        write_bundle(folder, versions[0])
    assert read_bundle(folder) == before
    assert list(folder.parent.iterdir()) == [folder]


def test_a_link_to_a_bundle_stays_a_link(folder, versions):
    link = folder.with_name("current")
    link.symlink_to(folder)
    write_bundle(link, versions[0])
    assert link.is_symlink()
    assert read_bundle(folder).files == versions[0].files


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("place/thesis.tex", "", "is not a bundle"),
        ("place/manifest.json", '{"name": "an app", "files": []}', "is not a bundle"),
        ("place/manifest.json", "[1]", "is not a bundle"),
        ("place/weights.safetensors", "mine", "is not a bundle"),
        ("place/encode.onnx", "mine", "is not a bundle"),
        ("place", "a file", "is not a bundle"),
        ("model/notes.txt", "", "holds notes.txt"),
    ],
)
def test_nothing_but_a_bundle_is_overwritten(folder, versions, path, content, message):
    own = folder.parent / path
    own.parent.mkdir(exist_ok=True)
    own.write_text(content)
    with pytest.raises(BundleError, match=message):
        write_bundle(folder.parent / path.split("/")[0], versions[0])
    assert own.read_text() == content


def test_an_empty_folder_is_filled_unless_it_is_the_working_one(tmp_path, versions, monkeypatch):
    write_bundle(tmp_path, versions[0])
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BundleError, match="name a folder inside it"):
        write_bundle(tmp_path, versions[1])


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "emptied": lambda path: path.write_bytes(b""),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"1", b"0")),
    "removed": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [MANIFEST, "score.onnx", "reference.npz", "weights.safetensors"])
def test_a_damaged_bundle_is_refused_by_name_and_can_be_replaced(folder, versions, name, damage):
    DAMAGE[damage](folder / name)
    with pytest.raises(BundleError, match=f"damaged.*{name}.*train it again"):
        read_bundle(folder)

    (folder / "notes.txt").touch()
    with pytest.raises(BundleError, match=r"holds notes\.txt"):
        write_bundle(folder, versions[0])
    (folder / "notes.txt").unlink()
    write_bundle(folder, versions[0])
    assert read_bundle(folder).files == versions[0].files


def test_a_newer_format_is_refused_as_such(folder):
    (folder / MANIFEST).write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(BundleError, match=rf"newer format {FORMAT_VERSION + 1}.*upgrade"):
        read_bundle(folder)


def test_an_absent_bundle_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(BundleError, match="vaeserve train"):
        read_bundle(tmp_path / "absent")
