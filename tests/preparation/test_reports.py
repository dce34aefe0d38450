"""What a report says of the depth, the batches and the factors that were removed."""

import numpy as np
import pytest

import controls
from controls import frame
from support import sweep, text_of

GENES = [f"g{row:04}" for row in range(400)]
OPTIONS = {
    "aracne": {"regulators": GENES[:5], "resampling": "none"},
    "forest": {"regulators": GENES[:30], "trees": 4},
    "cmi": {"regulators": GENES[:2], "targets": GENES[:9], "modulators": GENES[:9], "factors": 2},
    "activity": {"regulon": [(f"r{row // 40}", gene) for row, gene in enumerate(GENES)]},
}


@pytest.fixture
def page(run):
    def page(algorithm, values, **options):
        report = run(algorithm, frame(values), **OPTIONS[algorithm], **options).report()
        assert 'class="failure"' not in report.html
        return text_of(report)

    return page


@pytest.mark.parametrize("algorithm", sweep(OPTIONS, "cmi", "activity"))
def test_depth_and_batches_are_shown_and_in_the_methods(page, algorithm, without_pdf):
    text = page(algorithm, controls.simulated_bulk(), annotations=["a"] * 100 + ["b"] * 30, batch="class")
    assert "Each sample's depth (total count), and the size factor" in text
    assert "recognised as counts. Sequencing depth was removed" in text
    assert "size factor (median of ratios)" in text
    assert "the same class (2 in all, with 30 to 100 samples each)" in text
    assert ("the leading 2 of the principal components" in text) == (algorithm == "cmi")


@pytest.mark.parametrize(
    ("values", "options"),
    [(controls.simulated_bulk(), {"normalise": False}), (controls.log_cpm(controls.simulated_bulk()), {})],
)
def test_no_removal_is_claimed_where_none_was_made(page, values, options, blank_figures):
    text = page("aracne", values, **options)
    assert "used as given, with no correction for sequencing depth" in text
    assert "size factor" not in text


def test_the_methods_count_the_samples_that_were_kept(page, blank_figures):
    ages = np.arange(130).tolist()
    assert "from 100 samples" in page(
        "aracne", controls.simulated_bulk(), annotations=ages, where=["class<100"]
    )
