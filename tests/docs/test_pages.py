"""Each page's Python blocks, run in order as one script in an empty folder.

A block that needs what a test cannot have follows a line like `<!-- not run: it needs a GPU -->`.
"""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

import actorflow as af

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = {page.name: page.read_text() for page in sorted(DOCS.glob("*.md"))}
BLOCK = re.compile(r"^(?P<excuse><!-- not run: .+ -->\n+)?```python\n(?P<code>(?s:.*?))^```$", re.MULTILINE)


def script_of(text):
    """The blocks that run, each on the lines that it has in the page."""
    script = ""
    for block in BLOCK.finditer(text):
        if not block["excuse"]:
            script += "\n" * (text.count("\n", 0, block.start("code")) - script.count("\n")) + block["code"]
    return script


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if script_of(text)])
def test_the_blocks_run(name, tmp_path):
    script = tmp_path / name
    script.write_text(script_of(PAGES[name]))
    command = [sys.executable, "-W", "error", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def test_no_block_is_missed_and_those_that_cannot_run_compile():
    for name, text in PAGES.items():
        blocks = list(BLOCK.finditer(text))
        assert len(blocks) == text.count("```py"), name
        for block in blocks:
            compile(block["code"], name, "exec")


def test_the_files_that_pages_name_exist():
    named = re.findall(r"`((?:actorflow|benchmarks|examples|tests)/[\w/.]+)`", "".join(PAGES.values()))
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_guide_has_every_option():
    policies = [*af.DevicePlacementPolicy, *af.ResourceCleanupStrategy]
    for item in (*dataclasses.fields(af.EagerSession.Options), *policies):
        assert f"| `{item.name}` |" in PAGES["eager.md"]


def test_the_reference_has_every_public_class():
    listed = {
        name.rpartition(".")[2] for name in re.findall(r"^::: (.+)", PAGES["reference.md"], re.MULTILINE)
    }
    classes = [name for name in dir(af) if name[0].isupper()]
    assert {name for name in classes if not hasattr(getattr(af, name), "DESCRIPTOR")} <= listed
