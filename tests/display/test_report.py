import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import raostat as rs
from raostat.cli import main
from tests.common import COUNTS, NULL, recipe

LABELS = [
    "<script>window.ran=1</script>",
    "cost_$5_to_$10",
    "{{ 7 * 7 }}",
    "木",
    "<b>e",
    "f & g",
    "h",
]


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_map_draws_every_row_on_the_given_axes(dim):
    manifold, ax = recipe(rs.spherical().sample(60, rng=0), dim=dim), Figure().subplots()
    region = rs.confidence_region(COUNTS, within=manifold, method=rs.MonteCarlo(99), rng=0)
    assert rs.plots.manifold_map(manifold, null=NULL, samples=COUNTS, region=region, ax=ax) is ax
    assert np.array_equal(ax.collections[0].get_offsets()[:, 0], manifold.embedding[:, 0])
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {
        "reference rows",
        "95% region",
        "sample",
        "null",
    }


def test_notebook_output_keeps_labels_as_text():
    shown = rs.one_sample_test(
        dict(zip(LABELS, [40, 1, 1, 1, 1, 1, 1], strict=True)), NULL
    )._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "<script>" not in shown


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("report"), rs.spherical()
    samples = model.sample(7, total=60, rng=1) + np.diag(np.arange(7) * 9)
    pd.DataFrame(samples, LABELS, LABELS).to_csv(folder / "samples.csv")
    pd.DataFrame(model.sample(50, rng=0), columns=LABELS).to_csv(folder / "reference.csv")
    words = [
        "test",
        folder / "samples.csv",
        "--null",
        ",".join(map(str, NULL)),
        "--reference",
        folder / "reference.csv",
    ]
    result = CliRunner().invoke(main, [*map(str, words), "--report", str(folder / "out.html")])
    assert result.exit_code == 0, result.output
    return folder / "out.html", result.stdout


@pytest.mark.parametrize("width", [360, 1280])
def test_the_report_in_a_browser(report, width):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, fetched = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(report[0].as_uri())
        assert fetched == [report[0].as_uri()]
        assert report[1].startswith(page.inner_text("#verdict"))
        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 5
        assert sorted(page.locator("td:first-child").all_text_contents()) == sorted(LABELS)
        for backwards in (False, True):
            page.get_by_role("button", name="n", exact=True).click()
            sizes = list(map(int, page.locator("td:nth-child(2)").all_text_contents()))
            assert sizes == sorted(60 + 9 * np.arange(7), reverse=backwards)
        command = page.locator("dt:text('Command') + dd").text_content()
    assert CliRunner().invoke(main, shlex.split(command)[1:]).stdout == report[1]
