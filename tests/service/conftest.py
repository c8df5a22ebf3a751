import sys

import pytest

from sortline.service.cli import main


@pytest.fixture
def sortline(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, which saves seconds of imports, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["sortline", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run
