"""Seeded GitLab pipelines. Each dbt call selects a name of its own, so a run shows which ran.

`only`, `except` and `workflow` are left out, as gitlab-ci-local does not act on them.
"""

import random

import yaml

STAGES = ["load", "build", "check"]
TESTS = [
    '$CI_PIPELINE_SOURCE == "schedule"',
    '$CI_PIPELINE_SOURCE == "schedule"',
    '$CI_PIPELINE_SOURCE != "schedule"',
    '$CI_PIPELINE_SOURCE == "push"',
    "$CI_PIPELINE_SOURCE =~ /^(schedule|web)$/",
    "$CI_PIPELINE_SOURCE !~ /merge/",
    "$CI_MERGE_REQUEST_IID",
    "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH",
    "$CI_COMMIT_TAG",
    "$MODE",
    "$MODE == null",
    '$MODE == "full"',
    '$MODE != "full"',
    '$TEAM == "top"',
]


class Reference(list):
    """Is written as `!reference [...]`."""


class PipelineDumper(yaml.SafeDumper):
    """Writes shared values as anchors, and references with their tag."""


PipelineDumper.add_representer(
    Reference, lambda dumper, keys: dumper.represent_sequence("!reference", keys, flow_style=True)
)


class PipelineWriter:
    """Writes the files of one pipeline."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.calls = 0

    def files(self):
        root = {"stages": STAGES, "variables": {"TEAM": "top", "PICK": "tag:$TEAM"}}
        included = {}
        if self.chance(0.3):
            root["default"] = {"before_script": self.script()}
        for name in (".one", ".two"):
            self.random.choice([root, included])[name] = self.template(name)
        jobs = [("anchor", {"stage": "load", "rules": [{"if": TESTS[0]}], "script": ["true"]})]
        for number in range(self.random.randint(2, 4)):
            jobs.append((f"job{number}", self.job(jobs)))
        self.random.shuffle(jobs)  # so that the order of a run does not follow that of the file
        for name, job in jobs:
            (included if self.chance(0.25) else root)[name] = job
        if self.chance(0.3):
            included["variables"] = self.variables()
        files = {"ci/more.yml": dump(included), "dbt/keep": ""}
        root["include"] = [{"local": "ci/more.yml"}]
        if self.chance(0.3):
            root["include"].append(self.component(files))
        if self.chance(0.3):
            root["start"] = self.trigger(files)
        return files | {".gitlab-ci.yml": dump(root)}

    def chance(self, share):
        return self.random.random() < share

    def component(self, files):
        job = {"stage": "check", "script": [f"{self.call()} $[[ inputs.part ]]"]}
        header = {"spec": {"inputs": {"part": {"default": "usual"}}}}
        files["ci/part.yml"] = f"{dump(header)}---\n{dump({'part': job})}"
        include = {"local": "ci/part.yml"}
        if self.chance(0.5):
            include["inputs"] = {"part": "given"}
        if self.chance(0.5):
            include["rules"] = [{"if": self.random.choice(TESTS[:4] + TESTS[9:13])}]
        return include

    def trigger(self, files):
        child = {"variables": {"TEAM": "child"}}
        child["first"] = {"stage": "build", "script": self.script(), "rules": self.rules()}
        child["second"] = {"stage": "test", "script": self.script()}
        files["ci/child.yml"] = dump(child)
        trigger = {"include": [{"local": "ci/child.yml"}], "strategy": "depend"}
        return {"stage": "build", "variables": self.variables(), "trigger": trigger}

    def template(self, name):
        template = {"script": self.script(), "variables": self.variables()}
        if name == ".two" and self.chance(0.5):
            template["extends"] = ".one"
        if self.chance(0.3):
            template["rules"] = self.rules()
        if self.chance(0.2):
            template["before_script"] = self.script()
        return template

    def job(self, earlier):
        stage = self.random.choice(STAGES)
        job = {"stage": stage}
        if self.chance(0.4):
            job["extends"] = self.random.sample([".one", ".two"], self.random.randint(1, 2))
        if "extends" not in job or self.chance(0.6):
            job["script"] = self.script()
            if self.chance(0.2):
                job["script"].append(Reference([".one", "script"]))
        if self.chance(0.5):
            job["rules"] = self.rules()
        elif self.chance(0.2):
            # gitlab-ci-local never starts the stages after an on_failure job that has not run.
            last = "on_failure" if stage == STAGES[-1] else "on_success"
            job["when"] = self.random.choice(["manual", "always", last])
        if self.chance(0.4):
            job["variables"] = self.variables()
        if self.chance(0.15):
            job["after_script"] = self.script()
        if self.chance(0.15):
            job["parallel"] = {"matrix": [{"TEAM": ["left", "right"]}]}
        if self.chance(0.15):
            key, kept = self.random.choice([("default", "before_script"), ("variables", "PICK")])
            job["inherit"] = {key: self.random.choice([False, [kept]])}
        if self.chance(0.1) and "script" in job:
            job["script"].append("echo TEAM=reported >> build.env")
            job["artifacts"] = {"reports": {"dotenv": "build.env"}}
        if self.chance(0.3):
            before = [name for name, other in earlier if other["stage"] in ("load", stage)]
            needed = self.random.sample(before, self.random.randint(0, 1))
            job["needs"] = [{"job": name, "optional": True} for name in needed]
        return job

    def rules(self):
        rules = []
        for _ in range(self.random.randint(1, 3)):
            rule = {"if": self.test()}
            if self.chance(0.1):
                rule["exists"] = [self.random.choice(["dbt/keep", "absent"])]
            if self.chance(0.4):
                rule["when"] = self.random.choice(
                    ["never", "never", "manual", "always", "on_success"]
                )
            if self.chance(0.3):
                rule["variables"] = self.variables()
            rules.append(rule)
        if self.chance(0.4):
            rules.append({"when": "always"})
        return rules

    def test(self):
        first, second, third = self.random.choices(TESTS, k=3)
        forms = [first, first, f"{first} && {second}", f"{first} || {second}"]
        return self.random.choice([*forms, f"({first} || {second}) && {third}"])

    def variables(self):
        name = self.random.choice(["TEAM", "TEAM", "PICK", "DBT_TARGET"])
        value = f"v{self.random.randint(1, 9)}"
        if name == "PICK":
            value = self.random.choice([value, "${TEAM}_" + value])
        return {name: value}

    def script(self):
        lines = []
        for _ in range(self.random.randint(1, 2)):
            if self.chance(0.2):
                lines.append(self.random.choice(["export TEAM=shell", "export DBT_TARGET=shell"]))
            call = self.call()
            guarded = f'if [ "$MODE" = full ]; then {call}; fi'
            on_schedule = f'if [ "$CI_PIPELINE_SOURCE" = schedule ]; then\n  {call}\nfi\n'
            moved = f"(cd $CI_PROJECT_DIR/dbt && {call})"
            lines.append(self.random.choice([call, call, call, guarded, on_schedule, moved]))
        return lines

    def call(self):
        self.calls += 1
        more = self.random.choice(["", ' "x$TEAM"', ' "x$PICK"', ' "x$CI_JOB_STAGE"'])
        return f"dbt run -s m{self.calls}{more}"


def dump(document):
    return yaml.dump(document, Dumper=PipelineDumper, sort_keys=False)
