// Starts the page. A tab is built when it is first opened.

// The data gives nodes, texts and jobs by their positions in its tables.
function unpacked(report) {
  const { texts } = report;
  const nodes = report.nodes.map(([key, name, kind, builtAs, tags, file]) => {
    return { key, name, kind, builtAs, tags, file };
  });
  const models = [...grouped(nodes, ({ key }) => key).values()].map(([first]) => first);
  const jobs = report.jobs.map((job) => {
    const members = new Map(job.members.map((key, i) => [key, texts[job.reasons[i]] ?? ""]));
    return { ...job, members };
  });
  const perJob = report.jobReasons.map((lines) =>
    lines.map(([name, reason, builds]) => ({ name: texts[name], reason: texts[reason], builds })),
  );
  const mentions = [];
  for (const check of report.checks) {
    check.findings ??= [];
    check.knownGaps ??= [];
    check.jobs = (check.jobs ?? []).map((position) => jobs[position]);
    [...check.findings, ...check.knownGaps].forEach((finding, index) => {
      const isKnown = index >= check.findings.length;
      const part = isKnown ? "gaps" : `finding-${index + 1}`;
      finding.offenders = finding.offenders.map(([mark, name, reason, lines]) => {
        const offender = { mark, name, reason: texts[reason], perJob: perJob[lines] };
        mentions.push({ check, finding, offender, isKnown, part });
        return offender;
      });
    });
    if (!check.picture) continue;
    check.picture.boxes = check.picture.boxes.map(([name, role, reasons, lines]) => {
      return { name: texts[name], role, reasons: reasons.map((i) => texts[i]), perJob: perJob[lines] };
    });
  }
  for (const view of report.views) {
    view.rows = view.rows.map((position) => nodes[position]).sort(byName);
    view.columns = view.columns.map((column) => ({ ...column, job: jobs[column.job] })).sort(byName);
  }
  return {
    ...report,
    nodes,
    jobs,
    models: models.filter(({ key }) => key in report.parents).sort(byName),
    named: grouped(models, ({ name }) => name),
    mentions: grouped(mentions, ({ offender }) => offender.name),
  };
}

const report = unpacked(JSON.parse(document.getElementById("data").textContent));
const BUILDERS = { checks: checksTab, matrix: matrixTab, model: modelTab };
const built = {};

function showAddress() {
  const state = readAddress();
  const current = Object.hasOwn(BUILDERS, state.tab) ? state.tab : "checks";
  for (const name of Object.keys(BUILDERS)) {
    document.getElementById(`${name}-tab`).hidden = name !== current;
    document.getElementById(`${name}-link`)?.setAttribute("aria-current", name === current);
  }
  built[current] ??= BUILDERS[current](document.getElementById(`${current}-tab`), report);
  built[current](state);
  // Coming back to a tab finds it as it was left.
  document.getElementById(`${current}-link`)?.setAttribute("href", location.hash || "#tab=checks");
}

function showGaps() {
  const list = html("ul");
  const more = paged(list, report.gaps, 5, (gap) => html("li", {}, gap));
  refill(document.getElementById("warning"), html("b", {}, report.incomplete), list, more);
}

refill(document.getElementById("about"), report.about.map(quiet));
if (report.gaps.length) showGaps();
document.getElementById("skip").addEventListener("click", () => {
  document.querySelector("main:not([hidden]) :is(h2, .sheet)")?.focus();
});
history.scrollRestoration = "manual";
addEventListener("hashchange", () => keepingPlaces(showAddress));
keepingPlaces(showAddress);
