"""Random scripts and Makefiles, made of what is followed and of what is not.

`$MODE` comes from outside, `flaky N` fails on some runs, and `mystery` prints what no file says.
"""

import random

FILES = {
    "dbt_project.yml": "name: shop\n",
    "models/a.sql": "",
    "models/b.sql": "",
    "sub/keep": "",
    "sub/inner/keep": "",
    "prod.env": "# for production\nDBT_TARGET=prod\nA=from_file\n",
    "picks.txt": "p1\np2\n",
    "present": "",
}

WORDS = [
    *["a", "tag:b+", "$A", '"$A"', "$B", '"$B"', "x$A", "${A:-d}", "${B:+-x $B}", "$A", '"$B"'],
    *['"${L[@]}"', '"$@"', "${1:-none}", "$#", "${A%b}", "${A#t*:}", "'q r'", "tag:*"],
    *["models/*", "'models/*'", "m{1,2}", "$(echo e $A)", "`echo t`", "${#L[@]}", '"${L[*]}"'],
]
RARE_WORDS = ["$MODE", "$(mystery)", "${A^^}", "$((1+1))", "${A/a/z}", "*", "${#A}", "$?"]
RARE_WORDS += [
    "${PIPESTATUS[0]:-p}",
    "$'e'",
    "$( { echo e >&2; } 2>&1 )",
    "$(seq 2)",
    "*/",
    "${_:-u}",
]
VALUES = ["a", "b", "tag:ab", "'c d'", "''", "$B", '"$A z"', "$(echo v)", "1", "2"]
TESTS = [
    *['[ "$A" = a ]', '[ -z "$B" ]', '[ -n "$A" ]', "[[ $A == t* ]]", "true", "false"],
    *['[ "$MODE" = x ]', '[ -n "${MODE:-}" ]', "flaky 1", "flaky 2", "! flaky 1", "flaky 3"],
    *["[ -f present ]", "[ -f absent ]", "[ -d sub ]", "[ $# -gt 0 ]", "[ $A = a ]", "[ $B ]"],
    *["[[ -n $A && $B != b || $MODE == y ]]", "(( ${#A} > 1 ))", "[[ $A =~ ^t ]]", "[ a == a ]"],
    *['[ "$A" = a -o "$B" = b ]', 'echo "$A" | grep -q a', "test -e $ROOT/made"],
    *['echo "$A" | grep a >/dev/null', "cd sub", "[ $? -eq 0 ]", '[ "$A" -eq 1 ]', "(exit 1)"],
]
SIMPLE = [
    *["A={value}", "B={value}", "A={value}", "A+=x", "L=(l1 'l 2')", "L+=({value})", "unset B"],
    *["export DBT_TARGET={value}", "DBT_TARGET={value}", "export DBT_X={value} A={value}"],
    *["unset DBT_TARGET", "export -n DBT_TARGET", "export A", "set -a", "set +a", "set -e"],
    *["set +e", "set -o pipefail", "set -f", "set -u", "set -- s1 's 2'", "shift", ": ${{B:=n}}"],
    *["cd sub", "cd ..", "cd $ROOT", "cd $ROOT/sub", "cd inner", "cd - >/dev/null", "echo hello"],
    *["pushd sub >/dev/null", "popd >/dev/null", ". $ROOT/prod.env", "source $ROOT/prod.env"],
    *["export $(grep -v '^#' $ROOT/prod.env | xargs)", "B=$(cat $ROOT/picks.txt)", "flaky 2"],
    *[
        "touch $ROOT/made",
        "rm -f $ROOT/made",
        "{test} || exit 0",
        "{test} && exit 0",
        "{test} || exit 1",
    ],
    *["{test} || exit", "{test}", "echo A=w > $ROOT/w.env; . $ROOT/w.env", "declare -x DBT_X=dx"],
]
RARE = [
    *["read A <<< r", "IFS=:", "IFS=$'\\n\\t'", "declare -i A=1+1", "declare -n B=A", "L[1]=z"],
    *["readonly B", "let A=3", "printf -v A %s p", "((B=4))", "shopt -s nullglob", "exit"],
    *["alias dbt=true", "set -n", 'eval "$(echo A=e)"', "A=$(mystery)", ": ${{B:?}}", "exit 3"],
    *["declare -u B", "mapfile -t L < $ROOT/picks.txt", "exec >/dev/null", "set -k", "kill $$"],
    *["echo a | xargs dbt run -s", "find $ROOT/present -exec dbt test -s {{}} +", "return"],
    *["trap 'A=t' DEBUG", 'dbt() {{ command dbt "$@" w; }}', "break", "eval $(mystery)"],
    *["echo a | xargs -n1 $ROOT/other.sh", "flock $ROOT/lock $ROOT/other.sh", "hash -r"],
    *["dbt seed > absent/log", "dbt seed < absent", "((dbt seed); :)", ": ${{A:B++:1}}", "local -"],
    *["perl -pi -e s/p1/z/ $ROOT/picks.txt", "truncate -s 0 $ROOT/prod.env", "rm -rf $ROOT/sub"],
    *["find $ROOT -name present -delete", "awk 'BEGIN {{ system(\"dbt seed\") }}'"],
    *["case $A in a) A=b;& b) B=c;; esac", "case $A in a) A=b;;& *) B=c;; esac"],
    *["flock -n $ROOT/lock dbt seed", "sh -c 'A+=x; dbt seed -s $A'", "cp -r $ROOT/sub/. $ROOT"],
]
STARTERS = [
    *["", "", "", "", "", "DBT_TARGET={value} ", "env DBT_X={value} ", "env -u DBT_TARGET "],
    *["timeout 9 ", "command ", "nice -n 1 ", "env -C $ROOT/sub ", "time ", "eval ", "A=tmp "],
]
COMPOUND = [
    *["if {test}; then {block}; fi", "if {test}; then {block}; else {block}; fi"] * 2,
    "if {test}; then {block}; elif {test}; then {block}; else {block}; fi",
    *["{test} && {one}", "{test} || {one}", "{test} && {one} || {one}", "{one} && {one}"],
    *["{{ {block}; }} || true", "( {block} )", "( {block} ) || {one}", "{{ {block}; }} | cat"],
    *["dbt run -s bad || {one}", "if dbt run -s bad; then {block}; else {block}; fi"],
    *["{{ {block}; }} >/dev/null", "B=$( {block} )", "{{ {block}; }} & wait", "! {{ {block}; }}"],
    *["for A in i j; do {loop}; done", "for B in $A {word}; do {loop}; done"],
    *["for i in 1 2; do for j in 1; do {test} && break 2; {loop}; done; done"],
    *["while [ $# -gt 0 ]; do shift; {loop}; break; done", "for i in $(mystery); do {loop}; done"],
    *["while read A; do {loop}; done < $ROOT/picks.txt", "until {test}; do {block}; break; done"],
    *["cat $ROOT/picks.txt | while read B; do {loop}; done"],
    *[
        "for ((i{n}=0; i{n}<2; i{n}++)); do {loop}; done",
        "for i in $ROOT/models/*; do {loop}; done",
    ],
    *["case $A in a|b) {block};; t*) {block};; *) {block};; esac"],
    *["case $MODE in x) {block};; y) {block};; esac", "case $B in '') {block};; *) {one};; esac"],
    *["f{n}() {{ {function}; }}; f{n} {word}", "f{n}() {{ {function}; }}; f{n} || {one}"],
    *["f{n}() {{ {function}; }}; A=pre f{n}; f{n} z", "if {test}; then g() {{ {call}; }}; fi; g"],
    *["trap '{plain}' EXIT", "trap '{plain}' ERR", "trap - EXIT", "bash -c '{plain}' _ c1"],
    *["sh -ec '{plain}'", "echo '{plain}' | bash", "eval '{plain}'", "bash <<< '{plain}'"],
    *["echo '{plain}' > $ROOT/made{n}.sh; bash $ROOT/made{n}.sh"],
]
ELSEWHERE = [
    *["$ROOT/other.sh {word}", "bash $ROOT/other.sh", ". $ROOT/other.sh", "$ROOT/other.sh || true"],
    *["for s in $ROOT/oth*.sh; do $s; done", "timeout 9 bash -e $ROOT/other.sh o1"],
    *["cat $ROOT/other.sh | bash", "bash < $ROOT/other.sh", "if $ROOT/other.sh; then A=ok; fi"],
    *["$ROOT/other.sh; A={value}; $ROOT/other.sh", "for B in '' b ''; do $ROOT/other.sh; done"],
    *["r() {{ . $ROOT/other.sh; }}; for A in a b a; do B=$(r) || {one}; done"],
    *["trap $ROOT/other.sh EXIT", ". $ROOT/other.sh o1", "PATH=$ROOT:$PATH other.sh"],
    *["env DBT_X=wrapped nice $ROOT/other.sh", 'run() {{ "$@"; }}; run $ROOT/other.sh'],
]
PLAIN = [
    *["dbt seed -s p{n} $A", "cd sub; dbt seed -s p{n}", "A=in; dbt seed -s p{n} $A", "exit 0"],
    *["flaky 1; dbt seed -s p{n}", "flaky 2 && dbt seed -s p{n}", "export DBT_X=in"],
]

MAKE_WORDS = [
    *["a", "$(A)", "$(B)", "${A}", "$@", "$<", "$^", "$(A:a=z)", "$(if $(B),yes,no)", "$$DBT_X"],
    *["$(subst a,b,$(A))", "$(foreach x,$(A) k,m_$(x))", "$(call f,c1)", "$(shell echo s)"],
    *["$(wildcard models/*.sql)", "$(notdir $(CURDIR)/n)", "$(or $(B),dflt)", "models/*", "'$(A)'"],
    *["$(filter a b,$(A))", "$(addprefix t:,$(B))", "$(words $(A))", "$(strip $(A) )", "$(A)"],
]
RARE_MAKE_WORDS = ["$(MODE)", "$(if $(MODE),m)", "$(shell mystery)", "$(join a,b)", "$?", "$(@F)"]
MAKE_SETTINGS = [
    *["A = {value}", "A := {value}", "A ?= {value}", "A += {value}", "B = b $(C)", "B := {value}"],
    *["B += x", "C = late", "override A = forced", "export DBT_TARGET = {value}", "B ="],
    *["DBT_X := {value}", "export DBT_X", "unexport DBT_TARGET", "export", "include prod.env"],
    *["-include prod.env", "export $(shell sed 's/=.*//' prod.env | grep -v '^#')"],
    *["B != echo bang", "$(eval A := evaluated)", "A = a # comment", "B = one \\\n  two"],
    *["{target}: A = own", "{target}: export DBT_TARGET = own", "{target}: B += more"],
    *["{target}: B := $(A)", "{target}: C ?= weak", "t%: C = pattern", ".PHONY: {target}"],
    *[".PHONY: present sub", ".ONESHELL:", "SHELL := /bin/bash", ".SHELLFLAGS := -ec"],
    *[".EXPORT_ALL_VARIABLES:", ".DEFAULT_GOAL := {target}", "MAKEFLAGS += --no-print-directory"],
]
RARE_MAKE_SETTINGS = [
    *["-include local.mk", ".SECONDEXPANSION:", ".IGNORE:", "MAKEFLAGS += -n", "vpath %.x sub"],
    *["$(error stop)", "Z := $(shell dbt seed -s early)", "{target}: private A = p", "$(info i)"],
    *["MAKEFLAGS += -i", ".DEFAULT:\n\tdbt seed -s default", "%:\n\t@dbt seed -s any $@"],
    *["{target}: models/*.sql", "{target}: absent.txt", ".SECONDARY:", ".PHONY: *", "p-% q-%:"],
    *[".INTERMEDIATE: {target}", ".PHONY: $(shell mystery)", "-include *.env", "undefine C"],
]
MAKE_CONDITIONS = [
    *["ifdef MODE", "ifndef MODE", "ifeq ($(MODE),x)", "ifneq ($(MODE),)", "ifeq ($(A),a)"],
    *["ifdef B", 'ifeq "$(B)" ""', "ifneq ($(wildcard present),)", "ifneq ($(wildcard absent),)"],
    *["ifeq ($(shell flaky 1 && echo y),y)", "ifeq ($(origin A),file)", "ifeq (a, $(A))"],
    *["ifneq ($(findstring x,$(MODE)),)", "ifeq ($(filter y,$(MODE)),)"],
]
RECIPE_LINES = [
    *["{call}", "{call}", "@{call}", "-{call}", "cd sub && {call}", "cd sub", "DBT_X=r {call}"],
    *["flaky 1", "-flaky 2", "flaky 2 && {call}; true", "if flaky 3; then {call}; fi", "exit 0"],
    *["export DBT_X=line", "{call} \\\n\t  more", "for x in 1 2; do {call} $$x; done", "# note"],
    *["$(twice)", "$(eval B := recipe)", "touch $@", "+{call}", ". ./prod.env; {call} $$A"],
    *['[ "$(A)" = a ] || exit 0; {call}', "source ./prod.env; {call} $$A", "[[ a ]] && {call}; :"],
]
SUB_MAKES = ["$(MAKE) {later}", "$(MAKE) {later} A=sub", "-$(MAKE) {later}", "make -n {later}"]
SUB_MAKES += ["MAKEFLAGS= $(MAKE) {later}"]
TARGETS = ["t0", "t1", "present", "t2", "sub", "t3", "p-x"]
MAKE_LINES = [
    *["make t0", "make", "make t0 t2", "make t0 A=cli", "A=env make t0", "make -k t0 || true"],
    *["make -B t0", "make -e t0", "DBT_TARGET=env make t0", "cd sub; make -C .. t0", "make -i t0"],
    *["make t0 DBT_X=cli", "make t0; make t1", "make -n t0", "make -s -j1 t1", "make t0 || true"],
]


class Generator:
    """Fills the templates above at random."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.count = 0

    def pick(self, usual, rare=(), chance=0.05):
        return self.rng.choice(rare if rare and self.rng.random() < chance else usual)

    def fill(self, template, **makers):
        """Each field is made anew wherever it stands, but for `n`."""
        self.count += 1
        fields = {name: Fresh(make) for name, make in makers.items()}
        return template.format(n=self.count, **fields)


class Fresh:
    def __init__(self, make):
        self.make = make

    def __format__(self, _):
        return self.make()


class Scripts(Generator):
    def files(self):
        start = 'ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)\n'
        job = "#!/bin/bash\n" + start + "cd $ROOT\nexport ROOT A=a B=; L=(); set -- s\n"
        job += self.pick(["", "", "set -e\n", "set -euo pipefail\n"])
        lines = [self.statement(2, ELSEWHERE) for _ in range(self.rng.randint(2, 5))]
        other = [self.statement(1) for _ in range(self.rng.randint(1, 2))]
        return {
            "job.sh": job + "\n".join([*lines, self.call(), ""]),
            "other.sh": "#!/bin/bash\nL=()\n" + "\n".join([*other, ""]),
        }

    def call(self):
        words = [self.pick(WORDS, RARE_WORDS) for _ in range(self.rng.randint(0, 2))]
        starter = self.shell(self.pick(STARTERS), 0)
        return " ".join([f"{starter}dbt run -s c{self.rng.randint(1, 20)}", *words])

    def statement(self, depth, more=()):
        roll = self.rng.random()
        if roll < 0.1 and more:
            return self.shell(self.pick(more), depth)
        if roll < 0.5 and depth:
            return self.shell(self.pick(COMPOUND), depth - 1)
        if roll < 0.75:
            return self.shell(self.pick(SIMPLE, RARE, 0.08), depth)
        return self.call()

    def block(self, depth, *extras):
        lines = [self.statement(depth) for _ in range(self.rng.randint(1, 2))]
        if extras and self.rng.random() < 0.6:
            lines.insert(self.rng.randint(0, len(lines)), self.shell(self.pick(extras), 0))
        return "; ".join(lines)

    def shell(self, template, depth):
        leaving = ["{test} && return", "{test} || return 1", "{test} && return 0"]
        locals_ = ["local A=mine", "local B", "local DBT_TARGET=mine", "local -x DBT_X=$1"]
        return self.fill(
            template,
            value=lambda: self.pick(VALUES),
            word=lambda: self.pick(WORDS, RARE_WORDS),
            test=lambda: self.pick(TESTS),
            call=self.call,
            plain=lambda: self.fill(self.pick(PLAIN)),
            one=lambda: "{ " + self.statement(0) + "; }",
            block=lambda: self.block(depth),
            loop=lambda: self.block(depth, "{test} && break", "{test} || continue"),
            function=lambda: self.block(depth, *leaving, *locals_),
        )


class Makefiles(Generator):
    def files(self):
        parts = ["A ?= a", "B ?=", "C ?= c", "f = f_$(1)", "t0:"]
        parts.append("define twice\ndbt seed -s $@\n@cd sub; dbt test -s $(A)\nendef")
        for index, target in enumerate(TARGETS):
            for _ in range(self.pick([0, 0, 1, 2])):
                parts.append(self.maybe_conditional(self.setting))
            parts.append(self.rule(target, TARGETS[index + 1 :]))
        job = f'cd "$(dirname "$0")"\n{self.pick(MAKE_LINES)}\n'
        return {"Makefile": "\n".join([*parts, ""]), "job.sh": job}

    def maybe_conditional(self, make):
        if self.rng.random() < 0.8:
            return make()
        otherwise = self.pick(["", "else\n", f"else {self.pick(MAKE_CONDITIONS)}\n"])
        rest = otherwise + make() + "\n" if otherwise else ""
        return f"{self.pick(MAKE_CONDITIONS)}\n{make()}\n{rest}endif"

    def setting(self):
        return self.fill(
            self.pick(MAKE_SETTINGS, RARE_MAKE_SETTINGS, 0.04),
            value=lambda: self.pick(["a", "b", "a b", "$(C)", "$(C)x"]),
            target=lambda: self.pick(TARGETS),
        )

    def rule(self, target, later):
        needs = self.rng.sample(later, min(len(later), self.rng.randint(0, 2)))
        if needs and self.rng.random() < 0.2:
            needs.insert(-1, self.pick(["|", "models/a.sql", "$(wildcard models/*)"]))
        head = f"{target}: {' '.join(needs)}"
        if target == "p-x":
            head = self.pick(["p-%:", "p-x: p-%:", "p-%: present"], ["p-x::"])
        if self.rng.random() < 0.1:
            return f"{head} ; {self.call()}"
        count = self.rng.randint(1, 2)
        return "\n".join([head, *(self.recipe_line(later) for _ in range(count))])

    def recipe_line(self, later):
        def line():
            template = self.pick(RECIPE_LINES, SUB_MAKES if later else (), 0.08)
            return "\t" + self.fill(template, call=self.call, later=lambda: self.pick(later))

        return self.maybe_conditional(line)

    def call(self):
        words = [
            self.pick(MAKE_WORDS, RARE_MAKE_WORDS, 0.03) for _ in range(self.rng.randint(0, 2))
        ]
        return " ".join([f"dbt run -s c{self.rng.randint(1, 20)}", *words])


def case(seed):
    """The files of one case, whose job is job.sh. Every third one runs make."""
    kind = Makefiles if seed % 3 == 0 else Scripts
    return FILES | kind(seed).files()
