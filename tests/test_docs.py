"""The manual: its examples run, its links lead somewhere, and its references are complete."""

import ast
import importlib
import re
import sys
from collections import Counter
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


def bounds_in(tree):
    """The expressions that a module refuses an input for passing."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name("refuse_past") | ast.Attribute(attr="refuse_past")):
                yield node.args[0]
            case ast.keyword(arg="most" | "max_bytes"):
                yield from constants_in(node.value)
            case ast.FunctionDef() if "max_bytes" in ast.unparse(node.args):
                yield from constants_in(node.args)
            case ast.If(body=[*_, ast.Raise() as last]) if "LimitError" in ast.unparse(last):
                yield from constants_in(node.test)


def constants_in(tree):
    named = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
    return [node for node in named if ast.unparse(node).rpartition(".")[2].isupper()]


def enforced_limits():
    """The name and value of every limit, wherever it is defined."""
    found = {(name, value) for name, value in vars(limits).items() if name.isupper()}
    source = Path(fs.__file__).parent
    for file in source.rglob("*.py"):
        module = ".".join(file.relative_to(source.parent).with_suffix("").parts)
        for bound in map(ast.unparse, bounds_in(ast.parse(file.read_bytes()))):
            value = eval(bound, vars(importlib.import_module(module)))
            found.add((bound.rpartition(".")[2], value))
    return found


def test_every_limit_is_stated():
    """Many limits are equal, so each must have a row of its own, and each row a limit."""
    stated = Counter(re.findall(r"^\|.*\| ([\d,]+) \|$", text_of("limits.md"), re.MULTILINE))
    found = enforced_limits()
    enforced = Counter(f"{value:,}" for _, value in found)
    assert sorted(limit for limit in found if f"{limit[1]:,}" in enforced - stated) == []
    assert stated - enforced == Counter()
