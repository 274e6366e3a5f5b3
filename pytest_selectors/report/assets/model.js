// One model: the jobs that build it, when and why, and the findings that name it.

function aboutNode(node) {
  if (!node) return "";
  const about = [node.kind, node.builtAs, ...node.tags.map((tag) => `tag:${tag}`), node.file];
  return [...new Set(about)].filter(Boolean).join(" · ");
}

// Several checks may describe one job. The description that has reasons stands for it.
function distinctJobs(jobs, key) {
  const same = grouped(jobs, (job) => JSON.stringify([job.name, job.at, job.targets]));
  const best = (all) => all.find((job) => job.members.get(key)) ?? all.find((job) => job.members.has(key));
  return [...same.values()].map((all) => best(all) ?? all[0]).sort(byName);
}

function jobLines(jobs, explain) {
  const lines = jobs.map((job) => {
    const facts = [job.schedule, job.targets.length && `target ${job.targets.join(", ")}`, job.at];
    return [
      html("dt", {}, wrapping(job.name), quiet(facts.filter(Boolean).join(" · "))),
      html("dd", {}, explain(job)),
    ];
  });
  return html("dl", { class: "pairs jobs" }, lines);
}

function jobSections({ key }, mentions, report) {
  const all = distinctJobs(report.jobs, key);
  const takers = all.filter((job) => job.members.has(key));
  const others = all.filter((job) => job.is_job && !job.members.has(key));
  const builders = takers.filter((job) => job.is_job);
  const selections = takers.filter((job) => !job.is_job);
  const unread = others.filter((job) => job.problem);
  const read = others.filter((job) => !job.problem);
  const lines = mentions.flatMap(({ offender }) => offender.perJob);
  const stated = (job) => lines.find(({ name }) => name === job.name)?.reason;
  const why = (job) => [
    html("p", {}, job.members.get(key) || stated(job)),
    definitionOf(job) || (job.label !== job.name && html("code", {}, job.label)),
  ];
  const section = (title, ...contents) => html("section", {}, html("h3", {}, title), contents);
  const none = unread.length ? "No job that could be read builds it." : "No job builds it.";
  const notBuilding = `Jobs that do not build it (${number(read.length)})`;
  return [
    (builders.length || others.length) &&
      section("Jobs that build it", builders.length ? jobLines(builders, why) : html("p", {}, none)),
    unread.length && section("Jobs that may build it", jobLines(unread, (job) => job.problem)),
    read.length && html("section", {}, disclosure({}, notBuilding, () => jobLines(read, why))),
    selections.length && section("Selections that take it", jobLines(selections, why)),
  ];
}

function findingsSection(mentions) {
  const lines = mentions.map(({ check, finding, offender, isKnown, part }) => {
    const href = addressOf({ check: check.address, part });
    const chip = html("span", { class: `chip ${isKnown ? "kept" : "failed"}` }, isKnown ? "known gap" : "fails");
    return [
      html("dt", {}, chip, " ", html("a", { href }, wrapping(check.name)), quiet(finding.summary)),
      html("dd", {}, offender.reason, isKnown && quiet("It passes because the lock has accepted it.")),
    ];
  });
  const list = lines.length ? html("dl", { class: "pairs jobs" }, lines) : html("p", {}, "None names it.");
  return html("section", {}, html("h3", {}, "Findings"), list);
}

// Fills the tab, and returns the function that shows a state of it.
function modelTab(tab, report) {
  return ({ model: name = "" }) => {
    const mentions = report.mentions.get(name) ?? [];
    const nodes = report.named.get(name) ?? []; // several, if projects share the name
    const isKnown = nodes.length || mentions.length;
    const about = (node) => {
      const wait = report.texts[report.waits[node.key]];
      return [
        html("p", { class: "facts" }, quiet(aboutNode(node))),
        wait && html("p", { class: "note" }, `Longest wait between builds: ${wait}`),
      ];
    };
    refill(
      tab,
      html("h2", { tabindex: -1 }, isKnown ? wrapping(name) : `This report has no node ${name}.`),
      nodes.map((node) => [about(node), jobSections(node, mentions, report)]),
      isKnown && findingsSection(mentions),
    );
    scrollTo(0, 0);
    tab.querySelector("h2").focus();
  };
}
