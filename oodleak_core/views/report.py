"""A result as HTML: the pieces that the page shows, and the report made of them.

The templates escape everything, so a class name or a document's text stays text.
"""

from importlib.resources import files
from typing import Any

import jinja2

from oodleak_core.checks.result import Result
from oodleak_core.checks.verdict import CHECKS
from oodleak_core.views import charts, frames, text

STYLE = files("oodleak_core.views").joinpath("templates/style.css").read_text(encoding="utf-8")
_templates = jinja2.Environment(loader=jinja2.PackageLoader("oodleak_core.views"), autoescape=True)
html: Any = _templates.get_template("parts.html", globals={"text": text, "CHECKS": CHECKS}).module


def report_body(result: Result) -> str:
    from vl_convert import vegalite_to_svg

    drawn = (
        (charts.spec(charts.roc, False), frames.roc_frame(result, "this split", {})),
        (charts.spec(charts.histograms), frames.histogram_frame(result)),
    )
    pictures = [vegalite_to_svg({**spec, "data": {"values": table.to_dict("records")}}) for spec, table in drawn]
    return html.report(result, STYLE, pictures)


def report_page(result: Result, about: str) -> str:
    return html.page(about, report_body(result))
