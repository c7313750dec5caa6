import sys

import pytest

from vaeserve._cli import main


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """The command line, in this process and in an empty folder: its exit value and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["vaeserve", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capfd.readouterr()

    return run
