"""A result as HTML and as pictures: the pieces that the page shows, and the report made of them.

The templates escape everything, so a class name or a document's text stays text.
"""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from oodleak_core.result import Result
from oodleak_core.views import charts, frames, statement, tables, text
from oodleak_core.views.glossary import TERMS

STYLE = files("oodleak_core.views").joinpath("templates/style.css").read_text(encoding="utf-8")
MOST_DRAWN_SETS = 8
PNG_SCALE = 2

_templates = jinja2.Environment(loader=jinja2.PackageLoader("oodleak_core.views"), autoescape=True)
_templates.globals |= {
    "text": text,
    "tables": tables,
    "statement": statement,
    "TERMS": TERMS,
}
html: Any = _templates.get_template("parts.html").module


def template(package: str, file: str, **names: Any) -> jinja2.Template:
    """A feature's own template, which may import from parts.html and use `names`."""
    return _templates.from_string(files(package).joinpath(file).read_text(encoding="utf-8"), names)


def macros(package: str, file: str, **names: Any) -> Any:
    return template(package, file, **names).module


def picture(table: pd.DataFrame, chart: Callable[..., charts.Chart], *options: Any, png: bool = False) -> Any:
    """A chart as SVG text, or as PNG bytes."""
    import vl_convert

    values = table.astype(object).where(table.notna(), None).to_dict("records")
    spec = {**charts.spec(chart, *options), "data": {"values": values}}
    return vl_convert.vegalite_to_png(spec, scale=PNG_SCALE) if png else vl_convert.vegalite_to_svg(spec)


def roc_picture(result: Result, png: bool = False) -> Any:
    return picture(frames.roc_frame(result), charts.roc, False, png=png)


def scores_picture(result: Result, png: bool = False) -> Any:
    return picture(frames.histogram_frame(result), charts.histograms, png=png)


PICTURES = {"roc": roc_picture, "scores": scores_picture}


def report_body(result: Result) -> str:
    return html.summary(result, STYLE, [roc_picture(result), scores_picture(result)])


def report_page(result: Result, about: str = "") -> str:
    clean_sets_last = sorted(result.ood_sets.items(), key=lambda entry: entry[1].verdict == "no_leak_found")
    drawn = [("", result), *clean_sets_last[:MOST_DRAWN_SETS]]
    pictures = {name: [roc_picture(each), scores_picture(each)] for name, each in drawn}
    page = _templates.get_template("report.html")
    return page.render(result=result, about=about or result.origin.about, style=STYLE, pictures=pictures)
