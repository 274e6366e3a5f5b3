"""A script is read once for the jobs that start it alike, and never answers for another."""

import pytest

from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.read import read_job
from pytest_selectors.jobs.shell.interpreter import Shell
from tests.jobs.shell.summary import summary, write

FILES = {
    ".git/HEAD": "",
    "quiet/go.sh": "date",
    "loud/go.sh": "dbt run",
    "compose.yml": "services: {app: {command: '${PROGRAM} run'}}",
    "Makefile": "all:\n\t$(PROGRAM) run",
}


@pytest.mark.parametrize(
    ("helper", "first", "second"),
    [
        ("$PROGRAM run", "PROGRAM=echo ./h.sh", "PROGRAM=dbt ./h.sh"),
        ("$1 run", "./h.sh echo", "./h.sh dbt"),
        ('eval "\\$${N}_X run"', "N=A A_X=echo ./h.sh", "N=A A_X=dbt ./h.sh"),
        ("bash -c '$PROGRAM run'", "PROGRAM=echo ./h.sh", "PROGRAM=dbt ./h.sh"),
        ("make", "PROGRAM=echo ./h.sh", "PROGRAM=dbt ./h.sh"),
        ("docker compose run app", "PROGRAM=echo ./h.sh", "PROGRAM=dbt ./h.sh"),
        ("echo '$P run' | envsubst | bash", "P=echo ./h.sh", "P=dbt ./h.sh"),
        ("./go.sh", "(cd quiet; ../h.sh)", "cd loud; ../h.sh"),
        ("go.sh", "PATH=quiet ./h.sh", "PATH=loud ./h.sh"),
        ("bash made", "echo date > made; ./h.sh", "echo dbt run > made; ./h.sh"),
        ("", "f() { $P run; }; g() { (f); }; P=echo; g", "P=dbt; g"),
        ("${P:-echo} run", "f() { ./h.sh; }; g() { (f); }; P=dbt; g", "export P; g"),
        ("f", "f() { date; }; export -f f; ./h.sh", "f() { dbt run; }; ./h.sh"),
    ],
)
def test_a_script_is_read_again_when_what_it_rests_on_differs(tmp_path, helper, first, second):
    write(tmp_path, FILES | {"h.sh": helper, "job.sh": f"cd {tmp_path}; {first}; {second}"})
    assert summary(read_job(tmp_path / "job.sh").calls) == "run"


def test_jobs_share_a_script_and_each_has_its_unread_call(tmp_path, monkeypatch):
    jobs = {f"{name}.sh": f"cd {tmp_path}; JOB={name} ./h.sh; dbt run" for name in "abc"}
    write(tmp_path, FILES | jobs | {"h.sh": "ssh host ./elsewhere.sh"})
    texts, here = [], Shell.here
    monkeypatch.setattr(Shell, "here", lambda *given: texts.append(given[1]) or here(*given))

    found = find_jobs(tmp_path)

    assert [summary(job.calls) for job in found if job.file.name in jobs] == ["unread; run"] * 3
    assert texts.count("ssh host ./elsewhere.sh") == 1


def test_a_shared_script_is_an_input_of_every_job(tmp_path):
    jobs = {f"{name}.sh": f"cd {tmp_path}; ./h.sh; dbt test" for name in "ab"}
    write(tmp_path, FILES | jobs | {"h.sh": "./inner", "inner": "date"})
    find_jobs(tmp_path)
    write(tmp_path, {"inner": "dbt seed"})
    found = [summary(job.calls) for job in find_jobs(tmp_path) if job.file.name in jobs]
    assert found == ["seed; test"] * 2
