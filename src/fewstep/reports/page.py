"""Self-contained HTML pages, in which everything but our own markup is escaped.

A report's template lies in its package's ``templates`` folder and reads::

    {% extends "base.html" %}
    {% from "parts.html" import figure, table %}
    {% block body %}<h2>Results</h2>{{ table(frame) }}{{ figure(svg, "A caption.") }}{% endblock %}
"""

import math
from importlib.metadata import version
from numbers import Integral, Real

import jinja2


def render(package: str, template: str, *, title: str, **context: object) -> str:
    """Fill ``package``'s ``template``. A name that is missing from ``context`` is an error."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "fewstep.reports")]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = number
    page = templates.get_template(template)
    return page.render(title=title, version=version("fewstep"), **context)


def number(value: object, digits: int = 3) -> str:
    """Show a number to ``digits`` significant digits, or to the unit if it is larger.

    >>> [number(value) for value in (1234567.8, 0.012345, 12, float("nan"), "text")]
    ['1,234,568', '0.0123', '12', '–', 'text']
    """
    if value is None or value != value:
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    amount = float(value)
    if isinstance(value, Integral) or amount == 0 or math.isinf(amount):
        return f"{amount + 0.0:,.0f}"
    if abs(amount) < 1e-4:
        return f"{amount:.{digits - 1}e}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(amount))))
    return f"{amount:,.{decimals}f}"
