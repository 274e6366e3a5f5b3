// One check: its findings, its picture, and what a reviewer signs off.

const OPEN_FINDINGS = 3; // the rest start closed, so that the picture stays near
const FIRST_OFFENDERS = 5; // for each mark
const OPEN_LIST = 500; // nodes of one kind
const WHY_KNOWN = "The lock has accepted these, so they fail nothing. A new gap would fail.";

// A line for each job, those that build the node first.
function jobReasons(perJob) {
  const sorted = perJob.toSorted((one, other) => other.builds - one.builds || byName(one, other));
  const lines = sorted.map(({ name, reason, builds }) => [
    html("dt", {}, buildsChip(builds), " ", wrapping(name)),
    html("dd", {}, reason),
  ]);
  return lines.length && html("dl", { class: "pairs jobs" }, lines);
}

const buildsChip = (builds) =>
  html("span", { class: `chip ${builds ? "builds" : "kept"}` }, builds ? "builds it" : "does not");

// The clauses with which all of several reasons start.
function sharedClauses(offenders) {
  const [first, ...others] = offenders.map(({ reason }) => reason.split("; "));
  if (!others.length) return [];
  const end = first.findIndex((clause, i) => others.some((clauses) => clauses[i] !== clause));
  return (end < 0 ? first : first.slice(0, end)).filter(Boolean);
}

// One line for a node, with the clauses of its reason after the first `skipped`.
function offenderLine({ mark, name, reason, perJob }, skipped, report) {
  const line = [
    html("code", { class: mark }, `${report.signs[mark]}\u00a0`, wrapping(name)),
    html("span", {}, reason.split("; ").slice(skipped).join("; ")),
  ];
  return disclosure({ class: "offender" }, line, () => [
    jobReasons(perJob),
    modelLink(name, "All about this node"),
  ]);
}

function offenderLines(offenders, report) {
  const longest = offenders.reduce((most, { name }) => Math.max(most, name.length), 0);
  const block = html("div", { style: `--name: ${longest + 3}ch` });
  for (const mark of Object.keys(report.signs)) {
    const marked = offenders.filter((offender) => offender.mark === mark);
    const shared = sharedClauses(marked);
    const list = html("div");
    const line = (offender) => offenderLine(offender, shared.length, report);
    fill(block, {}, [
      shared.length && html("p", { class: "shared" }, quiet("Every reason starts: "), shared.join("; ")),
      list,
      paged(list, marked, FIRST_OFFENDERS, line),
    ]);
  }
  return block;
}

function findingView({ summary, at, offenders, notes }, isOpen, report, isKnown = false) {
  const contents = () => [
    offenderLines(offenders, report),
    notes.map((note) => html("p", { class: "note" }, note)),
  ];
  const heading = html("h3", {}, summary, " ", quiet(at));
  return disclosure({ class: isKnown ? "finding known" : "finding" }, heading, contents, isOpen);
}

function knownGapsSection(gaps, report) {
  const list = html("div");
  const more = paged(list, gaps, 10, (gap) => findingView(gap, gaps.length === 1, report, true));
  return html("section", {}, html("h3", {}, "Known gaps"), html("p", {}, WHY_KNOWN), list, more);
}

const definitionOf = ({ definition }) =>
  definition.length && html("pre", {}, html("code", {}, definition.join("\n")));

function definitionsSection(jobs) {
  const list = html("div");
  const more = paged(list, jobs.toSorted(byName), 5, (job) =>
    html(
      "div",
      { class: "definition" },
      html("p", { class: "facts" }, html("b", {}, job.name), [job.schedule, job.at].map(quiet)),
      job.problem && html("p", { class: "problem" }, job.problem),
      definitionOf(job),
    ),
  );
  return html("section", {}, html("h3", {}, "Definition"), list, more);
}

function pairsSection(title, pairs) {
  const lines = pairs.map(([term, text]) => [
    html("dt", {}, html("code", {}, wrapping(term))),
    html("dd", {}, text),
  ]);
  return html("section", {}, html("h3", {}, title), html("dl", { class: "pairs" }, lines));
}

function nodeList(nodes) {
  const items = nodes
    .sort(byName)
    .map(({ name, kind, builtAs }) =>
      html("li", {}, html("code", {}, modelLink(name)), " ", builtAs !== kind && quiet(builtAs)),
    );
  const longest = nodes.reduce((most, { name }) => Math.max(most, name.length), 0);
  return html("ul", { class: "nodes", style: `--name: ${longest + 14}ch` }, items);
}

// Every selected node, by target and kind.
function nodesSection(selected, report) {
  const hasTargets = new Set(selected.map(({ target }) => target)).size > 1;
  const groups = new Map();
  for (const { target, nodes } of selected) {
    for (const position of nodes) {
      const kind = report.nodes[position].kind.replaceAll("_", " ");
      const title = hasTargets ? `${kind} on ${target}` : kind;
      if (!groups.has(title)) groups.set(title, new Set());
      groups.get(title).add(report.nodes[position]);
    }
  }
  const lists = [...groups].map(([title, nodes]) => {
    const isOpen = nodes.size <= OPEN_LIST && (groups.size === 1 || !/test|assertion/.test(title));
    const heading = `${title} (${number(nodes.size)})`;
    return disclosure({ class: "kind" }, heading, () => nodeList([...nodes]), isOpen);
  });
  return html("section", {}, html("h3", {}, "Selected nodes"), lists);
}

// Findings that say the same of different places share one link, and only the first starts open.
function findingParts(findings, report) {
  const counts = new Map();
  for (const { summary } of findings) counts.set(summary, (counts.get(summary) ?? 0) + 1);
  const seen = new Set();
  return findings.map((finding, index) => {
    const { summary } = finding;
    const isFirst = !seen.has(summary);
    seen.add(summary);
    const times = counts.get(summary) > 1 ? `${counts.get(summary)} × ` : "";
    return {
      key: `finding-${index + 1}`,
      title: isFirst && times + summary,
      tone: "failed",
      element: findingView(finding, isFirst && seen.size <= OPEN_FINDINGS, report),
    };
  });
}

// The parts of a check that a link can jump to, in their order on the page.
function partsOf(check, report) {
  const { findings, knownGaps, jobs, picture, rules = [], waivers = [], selected = [] } = check;
  const parts = findingParts(findings, report);
  if (knownGaps.length) {
    parts.push({ key: "gaps", title: "Known gaps", element: knownGapsSection(knownGaps, report) });
  }
  const drawn = [];
  if (picture?.boxes.length) {
    drawn.push({ key: "lineage", title: "Lineage", element: lineage(picture, report) });
  }
  const terms = [];
  const defined = jobs.filter((job) => job.definition.length || job.problem);
  if (defined.length) {
    terms.push({ key: "definition", title: "Definition", element: definitionsSection(defined) });
  }
  if (rules.length) {
    const pairs = rules.map(({ key, value }) => [key, value]);
    terms.push({ key: "rules", title: "Rules", element: pairsSection("Rules", pairs) });
  }
  if (waivers.length) {
    const pairs = waivers.map(({ rule, select, reason }) => [`${rule}: ${select}`, reason]);
    terms.push({ key: "waivers", title: "Waivers", element: pairsSection("Waivers", pairs) });
  }
  parts.push(...(findings.length ? [...drawn, ...terms] : [...terms, ...drawn]));
  if (selected.some(({ nodes }) => nodes.length)) {
    parts.push({ key: "nodes", title: "Selected nodes", element: nodesSection(selected, report) });
  }
  return parts;
}

function jumpTo({ element }) {
  if (element.tagName === "DETAILS") element.open = true;
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

function checkView(check, parts, report) {
  const { name, verdict, selection, targets = [], tally, at, description } = check;
  const linked = parts.filter((part) => part.title);
  const links = linked.map((part) => {
    const href = addressOf({ check: check.address, part: part.key });
    return html("a", { class: part.tone ?? "", href, onclick: () => jumpTo(part) }, part.title);
  });
  if (report.views.some((view) => view.address === check.address)) {
    links.push(html("a", { href: addressOf({ tab: "matrix", view: check.address }) }, "Its jobs"));
  }
  const chip = html("span", { class: `chip ${verdict}` }, verdict);
  const facts = [targets.length && `target ${targets.join(", ")}`, tally, at];
  return [
    html("h2", { tabindex: -1 }, wrapping(name), " ", chip),
    html("p", { class: "facts" }, selection && html("code", {}, selection), facts.map(quiet)),
    description && html("p", { class: "note" }, description),
    links.length > 1 && html("nav", { class: "parts", "aria-label": "In this check" }, links),
    parts.map((part) => part.element),
  ];
}
