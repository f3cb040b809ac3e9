import numpy as np
import pytest

from oodleak_core import audit
from oodleak_core.views import charts
from tests.toys import World


@pytest.mark.parametrize(
    ("chart", "options"),
    [(charts.scatter, (colour, "image", "UMAP")) for colour in ("set", "label", "score")]
    + [(chart, ()) for chart in (charts.roc, charts.histograms, charts.plane, charts.dose_auroc, charts.dose_estimate)],
)
def test_charts_are_valid_vega_lite(chart, options):
    assert chart(*options).to_dict(validate=True)["data"] == {"name": "table"}


def test_a_report_of_many_rows_is_small_and_keeps_labels_as_text(tmp_path):
    sets, labels = World().split(100, test=1200)
    hostile = "<script>x</script>\x1b[2J"
    fit_labels = np.where(labels["fit_labels"] == 0, hostile, "other")
    result = audit(**sets, fit_labels=fit_labels, ood_test_labels=[hostile] * 1200)
    result.save_report(tmp_path / "report.html", about=hostile)
    for html in ((tmp_path / "report.html").read_text(), result._repr_html_()):
        assert "<script" not in html
        assert "&lt;script&gt;x" in html
        assert html.count("<svg") == 2
        assert len(html) < 200_000
        assert f"{result.metrics['knn'].auroc:.3f}" in html
    assert "\x1b" not in repr(result)
