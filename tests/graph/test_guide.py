import re
from pathlib import Path

from actorflow._eager import config

GUIDE = (Path(__file__).parents[2] / "docs" / "graphs.md").read_text()


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)), names)
    assert names["total"].shape == (5,)


def test_every_accepted_config_field_is_listed():
    assert [path for path in config._HONOURED | config.HINTS if path.rpartition(".")[2] not in GUIDE] == []
