"""A short part of the differential test of edits."""

import pytest

from tests.edits.sequences import run


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.7", "1.11", "1.12"])
def test_every_shortcut_gives_the_graph_of_a_full_parse(release):
    routes, differences = run(release, 12, seed="ci")

    assert not differences
    assert routes["excerpt"] > routes["full parse"]
