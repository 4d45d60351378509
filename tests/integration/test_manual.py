"""Runs the manual's commands as a student would, and looks for the output that it shows."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", [pytest.param("README.md", marks=pytest.mark.qemu), "docs/lab.md"])
def test_commands_give_the_output_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("BROWSER", "true")
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```(sh|text)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert len(blocks) >= 4
    folder, output = tmp_path, ""
    for kind, line in ((kind, line) for kind, block in blocks for line in block.splitlines()):
        if kind == "text":
            assert line in output
            continue
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            folder /= arguments[0]
            continue
        if program == "pip":  # test_wheel.py installs it.
            continue
        assert program == "bento-pack"
        if "--screen" in arguments:  # It would run until Ctrl-C.
            arguments += ["--for", "0.5"]
        done = subprocess.run(
            [sys.executable, "-m", "packager", *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        output = done.stdout + done.stderr
        assert done.returncode == line.endswith("# This fails."), output


def test_every_page_is_listed_and_every_link_leads_somewhere():
    readme, pages = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))
    for page in readme, *pages:
        assert page is readme or f"(docs/{page.name})" in readme.read_text(encoding="utf-8")
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_troubleshooting_headings_are_the_errors_own_words():
    sources = [*ROOT.glob("packager/**/*.py"), *ROOT.glob("helia_aot/**/*.py")]
    nodes = (node for source in sources for node in ast.walk(ast.parse(source.read_bytes())))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    parts = [
        part for heading in re.findall(r"^### (.*)", page, re.M) for part in heading.split("…")
    ]
    assert parts
    assert [part for part in parts if part.strip() not in texts] == []
