"""A user's own `filterwarnings = error` changes nothing that is read from their code."""

import warnings

from pytest_selectors.dbt.parse.influence.macros import parse_template
from pytest_selectors.errors import Location
from pytest_selectors.jobs import templates
from pytest_selectors.jobs.digest import digest_of_code
from tests.repo import write


def test_an_odd_escape_is_no_error(tmp_path):
    plain = write(tmp_path / "plain.py", 'run("\\\\d")\n')
    odd = write(tmp_path / "odd.py", 'run("\\d")  # digits\n')

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert parse_template("{{ var('a', '\\d') }}")
        assert templates.parse("{{ '\\d' }}", Location(""))
        assert digest_of_code([Location(str(odd), 1)]) == digest_of_code([Location(str(plain), 1)])
