import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from fewstep.core.errors import DataError, SettingError
from fewstep.reports.figures import drawing, inline_svg, save_figure
from fewstep.reports.folder import MANIFEST, check_folder, claim_folder
from fewstep.reports.page import render

HOSTILE = r"<script>alert(1)</script> $\frac{$ & 5$"


def texts(figure):
    return [text.strip() for text in ElementTree.fromstring(inline_svg(figure)).itertext()]


def test_names_in_a_figure_stay_text():
    with drawing() as figure:
        axes = figure.subplots()
        axes.bar([HOSTILE], [1], label=HOSTILE)
        axes.set_title(HOSTILE)
        axes.legend()
    assert texts(figure).count(HOSTILE) == 3


def test_log_axes_show_plain_numbers():
    with drawing() as figure:
        figure.subplots().loglog([1, 10_000], [0.2, 0.6])
    assert {"1,000", "0.4"} <= set(texts(figure))
    assert not any("$" in text for text in texts(figure))


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<?xml"), ("a.PDF", b"%PDF")])
def test_a_figure_is_saved_in_the_format_of_its_name(tmp_path, name, start):
    with drawing() as figure:
        figure.subplots()
    save_figure(figure, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(SettingError, match=r"\.svg"):
        save_figure(figure, tmp_path / "a.doc")


def test_names_and_cells_in_a_page_stay_text(tmp_path, monkeypatch):
    templates = tmp_path / "some_report" / "templates"
    templates.mkdir(parents=True)
    (templates.parent / "__init__.py").touch()
    (templates / "page.html").write_text(
        '{% extends "base.html" %}{% from "parts.html" import table %}'
        "{% block body %}{{ table(frame) }}{% endblock %}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    frame = pd.DataFrame({HOSTILE: [HOSTILE], "value": [1234.56]})
    page = render("some_report", "page.html", title=HOSTILE, frame=frame)
    del sys.modules["some_report"]
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 4
    assert '<td class="number">1,235</td>' in page


def test_a_folder_can_be_written_again_beside_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for _ in range(2):
        (claim_folder(tmp_path, "study", ["report.html"]) / "report.html").write_text("ours")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_users_file_or_another_commands_is_never_claimed(tmp_path):
    (claim_folder(tmp_path, "study", ["report.html"]) / "report.html").touch()
    (tmp_path / "rule.csv").touch()
    with pytest.raises(DataError, match=r"rule\.csv"):
        claim_folder(tmp_path, "study", ["report.html", "rule.csv"])
    with pytest.raises(DataError, match=r"report\.html"):
        claim_folder(tmp_path, "comparison", ["report.html"])
    with pytest.raises(DataError, match="is a file"):
        claim_folder(tmp_path / "rule.csv", "study", [])


def test_nothing_is_written_through_a_link(tmp_path):
    folder = claim_folder(tmp_path / "out", "study", ["report.html"])
    try:
        (folder / "report.html").symlink_to(tmp_path / "thesis.html")
    except OSError:
        pytest.skip("this user may not make links")
    with pytest.raises(DataError, match=r"report\.html"):
        claim_folder(folder, "study", ["report.html"])


def test_checking_writes_nothing(tmp_path):
    check_folder(tmp_path / "new", "study", ["report.html"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "files": {}}', '{"format": 1}'])
def test_a_damaged_manifest_is_a_clear_error(tmp_path, text):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(DataError, match="whose files"):
        check_folder(tmp_path, "study", [])
