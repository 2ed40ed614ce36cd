import pytest

import gatesim


def test_a_size_for_a_drop_in_a_slice_matches_the_size_at_holms_first_level():
    size = gatesim.size(drop=0.1, slice_share=0.1, discordance=0.18, rule="mcnemar")
    # With the other slices harmless, Holm tests the harmed one at about alpha / 10.
    single_slice_size = gatesim.size(gain=0.1, discordance=0.18, alpha=0.005, rule="mcnemar")
    assert size.slice_rows == pytest.approx(single_slice_size.rows, rel=0.03)
