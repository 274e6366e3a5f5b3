"""Shell lines: what is read from them, and that words split as bash splits them."""

import random
import shutil
import subprocess
import sys

import pytest

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.jobs.read import read_line
from pytest_selectors.jobs.shell.parser import FOLD
from pytest_selectors.model.placeholder import placeholder, readable
from tests.jobs.shell.summary import summary

AT = Location("spec.selectors.yml", 7)


def read(text, **values):
    return summary(read_line(text, AT, values))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dbt deps && dbt run -s a; dbt test | tee log # dbt seed", "run -s a; test"),
        ("dbt run > log -s a 2>&1", "run -s a"),
        ("a | b | c\ndbt run\ne > f", "run"),
        ("dbt --log-level debug run", "--log-level debug run"),
        ("dbt -q deps; dbt --version; dbt docs generate; dbt retry", "retry"),
        ("dbt --target docs --debug run; dbt -t run deps", "--target docs --debug run"),
        ("dbt run; dbt --profile ls test", "run; --profile ls test"),
        (
            "dataform run --dry-run; dataform run --dry-run=$X",
            "run --dry-run (idle); run --dry-run=<X>",
        ),
        ("dataform run --dryRun $X; dbt run --dry-run", "run --dryRun <X>; run --dry-run"),
        ("dbt $VERB", "<VERB>"),
        ("dataform compile && npx -y @dataform/cli@3 run --tags a", "run --tags a"),
        ("uv run --with dbt-duckdb -- dbt run", "run"),
        ("time timeout 1h poetry run $VENV/bin/dbt run", "run"),
        ("python3 -m dbt.cli.main run", "run"),
        ("docker compose run --rm app dbt run -s a", "run -s a"),
        ("docker run -v a:b ghcr.io/dbt-labs/dbt-postgres run -s a", "run -s a"),
        ("docker run --entrypoint dbt image test", "test"),
        ("bash -euo pipefail -c 'dbt run -s $1' _ a", "run -s a"),
        ("bash <<'E'\ndbt run\nE\ndbt test", "run; test"),
        ("echo dbt test | sh", "test"),
        ("cat <<E\ndbt run\nE\ndbt test", "test"),
        ("echo dbt run; notify 'dbt run failed'; dbt test", "test"),
        ("curl -LsSf https://example.com/install.sh | sh; pip install dbt-core; dbt run", "run"),
        ("C='dbt run -s a'; eval $C", "run -s a"),
        ('eval "$(ssh-agent)"; . .venv/bin/activate; $(which dbt) run', "run"),
        ("dbt run -s tag:$X $(date) ${Y%.sql}", "run -s tag:<X> <$(date)> <${Y%.sql}>"),
        ("dbt run -s $(curl -u me:hunter2 x)", "run -s <$(curl...452>"),
        ("X=$(date); dbt run -s $X", "run -s <X>"),
        ("X=a; read X; dbt run -s $X", "run -s <X>"),
        ("X=a; (X=b); X=c | cat; dbt run -s $X", "run -s a"),
        ("X=a; X=b dbt run -s $X", "run -s a"),
        ("X=a/b.sql; dbt run -s ${X%.sql} ${X##*/} t:{a,b}", "run -s a/b b.sql t:a t:b"),
        ("IFS=,; X=a,b; dbt run -s $X", "run -s <$X split by IFS>"),
        ("f() { dbt run -s $2; }; f $X b", "run -s <X>"),
        ("X=; if [[ -n $X ]]; then dbt run; else dbt test; fi", "run (idle); test"),
        ("X=b; case $X in a) dbt run;; b|c) dbt test;; esac", "run (idle); test"),
        ("dbt run; exit; dbt test", "run"),
        ("for t in a b; do dbt run -s $t; done", "run -s a; run -s b"),
        ("for t in a b; do dbt run -s $t; break; done", "run -s a"),
        ('X=a; f() { local X=b; dbt "$@" $X; }; f run; dbt run $X', "run b; run a"),
        ("unused() { dbt run; }; dbt test", "test"),
        ("set -- a b; while [ $# -gt 0 ]; do dbt run $1; shift; done", "run a; run b"),
        ("(trap 'dbt test -s $X' EXIT; X=a)", "test -s a"),
    ],
)
def test_reads(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # An error that ends the job is plain to see, so what follows it is sure.
        ("check && dbt run", "run"),
        ("dbt run || exit 1; dbt test || true", "run; test"),
        ("dbt deps || exit $?; dbt run", "run"),
        ('if [ -z "$TOKEN" ]; then exit 1; fi; dbt run', "run"),
        ("dbt deps && dbt run && dbt test; echo done", "run; test"),
        # Every way has the call.
        ("if c; then dbt run; elif d; then dbt run; else dbt run; fi", "run"),
        ("if c; then X=a; fi; dbt run", "run"),
        ("for i in {1..3}; do dbt run && break; done; dbt test", "run; test"),
        ("until dbt run; do sleep 9; done", "run"),
        ("while true; do dbt run; sleep 9; done", "run"),
        # Some way has not.
        ("dbt seed; if c; then dbt run; fi", "seed; run?"),
        ('[ "$X" = a ] && dbt run', "run?"),
        ('if [ -n "${X:-}" ]; then dbt run; fi', "run?"),
        ("check && dbt run; echo done", "run?"),
        ("if c; then if d; then exit 0; fi; fi; dbt run", "run?"),
        ("[ -f x ] && dbt run || dbt test", "run?; test?"),
        ("dbt run -s a || dbt run", "run -s a; run?"),
        ("dbt run -s a && exit; dbt run", "run -s a; run?"),
        ("dbt run; if [ $? -ne 0 ]; then dbt seed; fi", "run; seed?"),
        ("if c; then exec dbt run; fi; exec dbt test", "run?; test?"),
        ("f() { if c; then return; fi; dbt test; }; f; dbt run", "test?; run"),
        ("bash -ec 'dbt run; dbt test' || true", "run; test?"),
        ("for s in a b; do dbt run -s $s && break; done", "run -s a; run -s b?"),
        ("for f in out/*; do dbt run -s $f; done", "run -s <f>?"),
        ("for ((i=0; i<2; i++)); do dbt run -s m$i; done", "run -s m<i>?"),
        ("trap 'dbt seed' ERR; dbt run", "run; seed?"),
        # A call for each branch, with the values that go together.
        ("X=a; c && X=b; dbt run -s $X", "run -s b?; run -s a?"),
        ("if c; then A=(-s a) B=1; else A=() B=2; fi; dbt run ${A[@]} $B", "run -s a 1?; run 2?"),
        ("X=a; while c; do dbt run -s $X; X=b; done", "run -s a?; run -s <X>?"),
        ("A=;" + "".join(f"c && A+={n};" for n in range(5)) + "dbt run $A", "run <A>"),
    ],
)
def test_tells_sure_from_possible(text, expected):
    assert read(text) == expected


def test_a_variable_that_differs_by_branch_can_be_given():
    assert read("X=a; c && X=b; dbt run -s $X", X="z") == "run -s z"


def test_a_guard_names_its_place_and_keys_but_no_value():
    [call] = read_line('T=hunter2; if [ "$MODE" = $T ]; then dbt run; fi', AT)
    assert in_words(call.conditions) == "the test of MODE is true"


@pytest.mark.parametrize(
    ("text", "cause", "has_sign"),
    [
        ("dbt run -s 'a", "a quote is open", True),
        ("dbt run &&", "a command is missing", True),
        ("$DBT run", "depends on DBT", True),
        ('eval "$MORE"', "`eval` is given text that is not known", False),
        ("TOKEN=hunter2 ssh host 'dbt test -s a'", "through `ssh`", True),
        ("ls | xargs dbt", "through `xargs`", True),
        ("curl https://example.com/job | bash", "cannot be seen", False),
        ("docker compose up dbt", "through `docker`", True),
        ("python <<E\nrun(['dbt', *words])\nE", "through `python`", True),
        ("echo 'dbt run' > made; runner made", "through `runner`", True),
        ("./run_dbt.sh", "was not found", True),
        ("./ci/export.sh", "was not found", False),
        ("python export.py", "was not found", False),
        ("make all", "Makefile was not found", False),
        ("declare -n A=B", "this use of `declare`", False),
        ("alias d='dbt run'", "an alias", True),
        ("set -k", "`set`", False),
        ("echo " + "$(" * 99, "past the limit of 30 levels", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_is_unread(text, cause, has_sign):
    [call] = read_line(text, AT)
    assert cause in call.cause
    assert "hunter2" not in call.label
    assert (call.at, call.has_sign) == (AT, has_sign)


def test_nothing_is_sure_after_what_could_change_the_shell():
    assert read('dbt seed; eval "$MORE"; dbt run') == "seed; unread; run?"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f() { f; }; f", "past the limit of 60 levels"),
        ("X=ab; " + "X=$X$X; " * 30, "past the limit of 100,000 characters"),
        ("for a in 1 2 3 4 5 6 7 8 9; do " * 9 + ":" + "; done" * 9, "limit of 50,000 steps"),
    ],
    ids=["depth", "size", "steps"],
)
def test_limits(text, cause):
    with pytest.raises(SelectorsError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "env", "folder"),
    [
        ("dbt run", {}, None),
        ("A=1 dbt run", {"A": "1"}, None),
        ("A=1 true; B=2; dbt run", {}, None),
        ("GIVEN=new; dbt run", {"GIVEN": "new"}, None),
        ("export A=1 B; unset A; B=2; env C=3 dbt run", {"B": "2", "C": "3"}, None),
        ("set -a; A=1; set +a; B=2; dbt run", {"A": "1"}, None),
        ("A=1 eval dbt run", {"A": "1"}, None),
        ("if c; then export A=1; fi; dbt run", {"A": "<A>"}, None),
        ("export A=1 B=2; cd x; docker run -e A image dbt run", {"A": "1"}, None),
        ("docker run -w /app image dbt run", {}, "/app"),
        ("cd a/b && cd .. && dbt run", {}, "a"),
        ("pip install x && cd a\ndbt run", {}, "a"),
        ("(cd a); pushd b; popd; cd c; cd d; cd -; dbt run", {}, "c"),
        ("uv run --directory a dbt run", {}, "a"),
        ("cd $D/..; dbt run", {}, "<D>/.."),
        ("if c; then cd a; fi; dbt run", {}, "<PWD>"),
    ],
)
def test_surroundings(text, env, folder):
    [call] = classify(read_line(text, AT, {"GIVEN": "old"}))
    assert {name: readable(value) for name, value in call.command.env.items()} == env
    assert (call.command.folder and readable(call.command.folder.as_posix())) == folder


@pytest.mark.parametrize(
    "text", ["unset A; dbt run", "env -u A dbt run", "unset A; sh -c 'dbt run'"]
)
def test_notes_what_is_unset(text):
    [call] = read_line(text, AT)
    assert call.command.unset == {"A"}


def test_values_come_from_the_caller_and_not_the_process(monkeypatch):
    monkeypatch.setenv("B", "leaked")
    assert read("dbt run -s $A $B", A="x y") == "run -s x y <B>"


def test_nothing_is_run(tmp_path):
    read(f"dbt run -s $(touch {tmp_path}/a) `touch {tmp_path}/b` > {tmp_path}/c")
    assert not list(tmp_path.iterdir())


PRELUDE = "A='x  y'; E=; unset U; Q=\"'q r'\"; L=(1 '2 3'); N=(); set -- p 'q r'\n"
PIECES = [
    *["a", "tag:b+", "@c", "d,e", "x=y", "a#b", "%", "==", "é", " ", " ", " ", "\t", "\\\n"],
    *["''", '""', "'a b'", '"a b"', "'$A'", "'\"'", '"\'"', "\\ ", "\\$A", "\\\\", "\\a", "\\'"],
    *['"\\a"', '"\\""', '"\\$"', '"a\\\nb"', "'a\\\nb'", '"a\nb"', "$'a\\tb'", '"$"', "'{a: 1}'"],
    *["${A}", '"$A"', "$A/", "${E}", '"$E"', "${U}", "${Q}", '"${Q}"', "$2", '"$2"', '"$#"'],
    *["${U:-d e}", '"${U:-d e}"', '${U:-"d e"}', "${E-d}", "${E:-$A}", "${U:-'d e'}"],
    *['"${U:-"d e"}"', '${A:+-s "$A"}', "${E:+z}", '"${E:+z}"', "\"${U:-'d'}\""],
    *['"${L[@]}"', "${L[@]}", '"${L[*]}"', '"${L[1]}"', '"${N[@]}"', '"$@"', "$@", '"a$@b"'],
]


@pytest.mark.skipif(not shutil.which("bash") or sys.platform == "win32", reason="needs bash")
def test_words_split_as_in_bash():
    rng = random.Random(1)
    lines = PIECES + ["".join(rng.choices(PIECES, k=rng.randint(2, 6))) for _ in range(600)]
    lines = [f"dbt run {line} end" for line in lines]
    script = "dbt() { printf '%s\\0' \"$@\"; printf '\\1'; }\n" + PRELUDE + "\n".join(lines)
    output = subprocess.run(["bash"], input=script.encode(), capture_output=True, check=True)
    for line, printed in zip(lines, output.stdout.decode().split("\1")[:-1], strict=True):
        [call] = read_line(PRELUDE + line, AT)
        assert list(call.command.arguments) == printed.split("\0")[:-1], line


def test_only_our_own_error_escapes():
    words = "if then elif else fi for in do done while case esac function local export set shift"
    words += " cd popd eval source bash -c make env uv run docker dbt dbt test [ ] [[ ]] X= X+= f"
    soup = [*PIECES, *(f"{word} " for word in words.split()), *"(){}<>|&;`$'\"\\\n!\0"]
    soup += ["$(", "${", "((", "<<", ";;", "&&", "||", "; ", "f() ", FOLD, "$²", "X[", "./"]
    soup += [*placeholder("X"), "trap ", "cp ", "cat ", "python ", "printf ", "source ", "cut "]
    rng = random.Random(2)
    for _ in range(2000):
        try:
            calls = read_line("".join(rng.choices(soup, k=rng.randint(1, 12))), AT)
        except SelectorsError:
            continue
        assert all(call.command or call.cause for call in calls)
