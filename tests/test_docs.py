"""The manual's examples that read examples/ are run, and its links and options are checked."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from recordreaders.cli.main import make_parser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "examples/" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_examples_run(page, cli, tmp_path):
    for folder in ("examples", "conf", "jobs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    scripts = [block for block in blocks(page, "sh") if "examples/" in block]
    commands = [line for block in scripts for line in block.splitlines() if line.startswith("recordreaders ")]
    programs = [block for block in blocks(page, "python") if "examples/" in block]
    assert commands or programs
    for command in commands:
        cli(*shlex.split(command, comments=True)[1:])
    for program in programs:
        done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0 and done.stdout, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text("utf-8")


def test_every_command_and_option_is_in_the_manual():
    commands = make_parser()[1]
    options = {
        action.option_strings[-1]
        for command in commands.values()
        for action in command._actions
        if action.option_strings
    }
    words = [*(f"recordreaders {name}" for name in commands), *sorted(options - {"--output", "--help"})]
    assert [word for word in words if word not in MANUAL] == []
