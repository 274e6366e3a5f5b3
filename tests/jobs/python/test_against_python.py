"""Random scripts: what real Python runs lies between the sure and the possible calls."""

from pytest_selectors.jobs.python.evaluator import unfollowed
from tests.jobs.python.script_cases import HEAD, compare, verdict


def test_no_script_is_misread(tmp_path):
    verdicts = list(compare(range(150), tmp_path).values())

    assert set(verdicts) == {"same", "refused"}
    assert verdicts.count("same") >= 50


def test_trusting_a_library_with_a_list_is_noticed(tmp_path, monkeypatch):
    script = HEAD + "outside.change(tags)\ndbt(*tags)"
    assert verdict(script, tmp_path) == "refused"

    monkeypatch.setattr(unfollowed, "forget", lambda *given: None)

    assert verdict(script, tmp_path).startswith("it also ran")


def test_finally_after_an_exit_sees_the_values_of_that_moment(tmp_path):
    script = "@contextlib.contextmanager\ndef quiet():\n yield\n"
    script += 'try:\n with quiet():\n  sys.exit(0)\n x = "late"\nfinally:\n dbt(x)'

    assert verdict(HEAD + script, tmp_path) == "same"
