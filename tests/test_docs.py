"""The manual: its examples run, its links lead somewhere, and its references are complete."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
import typer.main

import fewstep as fs
from fewstep.cli.app import app
from fewstep.core import limits

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def examples_in(name):
    return re.findall(r"^```python\n(.*?)^```", text_of(name), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in PAGES if examples_in(name)])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    for number, example in enumerate(examples_in(name), start=1):
        exec(compile(example, f"<example {number} of {name}>", "exec"), vars(module))


@pytest.mark.parametrize("name", PAGES)
def test_the_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [name for name in [*PAGES][1:] if f"docs/{name}" not in text_of("README.md")] == []


def test_every_public_name_is_in_the_reference():
    names = [*fs.__all__, *(name for name in vars(fs.Run) if not name.startswith(("_", "from_")))]
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", text_of("api.md")))))
    assert set(names) - listed == set()


def test_every_option_is_in_the_reference():
    def options(command):
        own = [option for param in command.params for option in param.opts if option[:2] == "--"]
        return set(own).union(*map(options, getattr(command, "commands", {}).values()))

    listed = set(re.findall(r"--[\w-]+", text_of("commands.md")))
    assert options(typer.main.get_command(app)) - listed == set()


def test_every_limit_is_stated():
    stated = text_of("limits.md")
    values = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert [name for name, value in values.items() if f"{value:,}" not in stated] == []
