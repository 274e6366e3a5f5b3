// Models by job. Where jobs share the work, a row in none is a gap, and one in several an overlap.

const FILTERS = { "": "All", gap: "In no job", overlap: "In several" };
const CELLS_PER_PAGE = 5000;
const FLAT_HEADING = 130; // pixels of window for each job, below which their names stand on end
const MANY_JOBS = 20;
const VERDICTS = ["fails", "known gap", "no finding"];

function coverage(view, count) {
  if (!view.is_partition || count === 1) return "once";
  return count ? "overlap" : "gap";
}

// Whether a check fails on a row, or else why it does not.
function verdictOn({ name }, state, report) {
  const mentions = (report.mentions.get(name) ?? []).filter(
    ({ offender }) => (offender.mark === "unexpected") === (state === "overlap"),
  );
  if (mentions.some(({ isKnown }) => !isKnown)) return "fails";
  return mentions.length ? "known gap" : "no finding";
}

// The rows of a view that match a search, each with the number of its jobs.
function rowsOf(view, search, report) {
  return search.nodes(view.rows).map((node) => {
    const count = view.columns.filter(({ job }) => job.members.has(node.key)).length;
    const state = coverage(view, count);
    return { node, count, state, verdict: state !== "once" && verdictOn(node, state, report) };
  });
}

function matrixHead(view, columns) {
  const plain = ["Model", "Built as", view.is_partition && "Jobs"].filter(Boolean);
  const jobs = columns.map(({ name, facts, job }) => {
    const title = [job.at, job.label, ...job.definition].filter(Boolean).join("\n");
    const heading = html("div", {}, html("b", {}, wrapping(name)), facts.map(quiet));
    return html("th", { class: "job", scope: "col", title }, heading);
  });
  const heads = plain.map((words) => html("th", { scope: "col" }, words));
  return html("thead", {}, html("tr", {}, heads, jobs));
}

function matrixRow(view, { node, count, state, verdict }, columns) {
  const cells = columns.map(({ name, job }) =>
    job.members.has(node.key)
      ? html("td", { class: "job in", title: name }, "●")
      : html("td", { class: "job" }),
  );
  const tone = verdict === "fails" ? "failed" : "kept";
  const chip = html("span", { class: `chip ${tone}` }, `${count || "none"}`);
  const title = [node.name, ...node.tags].join("\ntag:");
  return html(
    "tr",
    { class: `${state} ${tone}` },
    html("th", { scope: "row", title }, html("div", {}, modelLink(node.name))),
    html("td", { class: "quiet" }, node.builtAs),
    view.is_partition && html("td", {}, chip, " ", quiet(verdict)),
    cells,
  );
}

function matrixTable(view, rows, isSearch) {
  let { columns } = view;
  // Among many jobs, a search leaves those that build a match, so they need no scrolling.
  if (isSearch && columns.length > MANY_JOBS) {
    columns = columns.filter(({ job }) => rows.some(({ node }) => job.members.has(node.key)));
  }
  const left = view.columns.length - columns.length;
  const body = html("tbody");
  const size = Math.ceil(Math.min(200, CELLS_PER_PAGE / columns.length));
  const more = paged(body, rows, size, (row) => matrixRow(view, row, columns));
  const width = columns.length * FLAT_HEADING > innerWidth ? "wide" : "";
  return [
    left && html("p", {}, quiet(`${number(left)} jobs that build none of these are left out.`)),
    html("table", { class: width }, matrixHead(view, columns), body),
    more,
  ];
}

// What a search finds that the view has no row for.
function otherMatches(view, search, hasRows, report) {
  const here = new Set(view.rows.map(({ key }) => key));
  const others = search.nodes(report.models.filter(({ key }) => !here.has(key)));
  const words = search.problem || (!hasRows && !others.length && "No model matches.");
  return html("div", { role: "status" }, quiet(words), matchLinks("Not in this view:", others));
}

function aboutView(view) {
  const problems = html("div");
  const purpose = view.is_partition
    ? "Models in no job come first, then those in several. They are red where a check fails on " +
      "them. A known gap passes because the lock has accepted it."
    : "What each check selects. Checks may select the same models, so nothing is marked.";
  return [
    html("p", { class: "facts" }, [...view.contexts, purpose].map(quiet)),
    problems,
    paged(problems, view.problems, 2, (problem) => html("p", { class: "problem" }, problem)),
  ];
}

// Fills the tab, and returns the function that shows a state of it.
function matrixTab(tab, report) {
  const { views } = report;
  if (!views.length) {
    tab.append(quiet("No check selected any models."));
    return () => {};
  }
  function go(change) {
    location.hash = addressOf({ ...readAddress(), tab: "matrix", ...change });
  }
  const search = searchBox("Find a model, a job or a selector term");
  const picker = html(
    "select",
    { "aria-label": "View", onchange: () => go({ view: views[picker.selectedIndex].address }) },
    views.map((view) => html("option", {}, view.name)),
  );
  const buttons = Object.keys(FILTERS).map((only) =>
    html("button", { onclick: () => go({ only }) }),
  );
  const filters = html("div", { class: "filters" }, buttons);
  const about = html("div");
  const sheet = html("div", { class: "sheet", tabindex: 0, role: "region", "aria-label": "Matrix" });
  const others = html("div");
  tab.append(html("div", { class: "tools" }, picker, search, filters), about, others, sheet);

  let shown;
  return ({ view: address, find, only }) => {
    const wanted = addressOf({ address, find, only });
    if (wanted === shown) return; // so that Back finds the rows that were asked for
    shown = wanted;
    const index = address ? views.findIndex((one) => isSameAddress(one.address, address)) : 0;
    const view = views[index];
    picker.selectedIndex = index;
    search.value = find ?? "";
    filters.hidden = !view?.is_partition;
    if (!view) {
      refill(about);
      refill(others);
      refill(sheet, quiet(`This report has no view ${address}.`));
      return;
    }
    if (filters.hidden || !Object.hasOwn(FILTERS, only)) only = "";

    const query = searchFor(find, report);
    const found = rowsOf(view, query, report);
    const worstFirst = (one, other) => VERDICTS.indexOf(one.verdict) - VERDICTS.indexOf(other.verdict);
    const having = (state) => found.filter((row) => row.state === state).sort(worstFirst);
    const lists = { gap: having("gap"), overlap: having("overlap") };
    lists[""] = [...lists.gap, ...lists.overlap, ...having("once")];
    Object.entries(FILTERS).forEach(([key, words], position) => {
      buttons[position].textContent = `${words} (${number(lists[key].length)})`;
      buttons[position].setAttribute("aria-pressed", key === only);
    });
    refill(about, aboutView(view));
    const rows = lists[only].sort((one, other) => query.exactFirst(one.node, other.node));
    refill(others, (find || !rows.length) && otherMatches(view, query, rows.length, report));
    refill(sheet, rows.length && matrixTable(view, rows, find));
    sheet.scrollTo(0, 0);
  };
}
