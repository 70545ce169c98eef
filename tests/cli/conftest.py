import json
from types import SimpleNamespace

import pytest

from cytoreview.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder. With --json, all of standard output must be one document."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        assert "Traceback" not in out + err
        document = json.loads(out, parse_constant=pytest.fail) if "--json" in line else None
        return SimpleNamespace(status=stop.value.code, out=out, err=err, json=document)

    return command
