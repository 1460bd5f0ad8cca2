import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from fewstep.reports.figures import drawing, encode, inline_svg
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


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_the_same_figure_is_the_same_file(kind, start):
    with drawing() as figure:
        figure.subplots()
    assert encode(figure, kind).startswith(start)
    assert encode(figure, kind) == encode(figure, kind)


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
