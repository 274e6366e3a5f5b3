// Models by job: a row in no job is a gap, and one in several is an overlap.

const coverage = (count) => (count === 0 ? "gap" : count > 1 ? "overlap" : "once");
const COVERAGES = { all: "All", gap: "In no job", overlap: "In several" };
const CELLS_PER_PAGE = 5000;
const FEW_JOBS = 5; // whose names fit side by side

function matrixHead(columns) {
  const heads = columns.map(({ name, check }) =>
    html("th", { class: "job", title: `${name}\nin ${check}` }, html("span", {}, name)),
  );
  const plain = ["Model", "Built as", "Jobs"].map((words) => html("th", {}, words));
  return html("thead", {}, html("tr", {}, plain, heads));
}

function matrixRow({ row, index, count }, columns) {
  const cells = columns.map(({ name, members }) =>
    members.has(index) ? html("td", { class: "in", title: name }, "●") : html("td"),
  );
  return html(
    "tr",
    { class: coverage(count) },
    html("th", { scope: "row", title: [row.name, ...row.tags].join("\ntag:") }, row.name),
    html("td", { class: "quiet" }, row.kind),
    html("td", {}, html("span", { class: `chip ${coverage(count)}` }, `${count || "none"}`)),
    cells,
  );
}

function matrixTab({ rows, jobs, views }) {
  if (!views.length) return [html("p", { class: "quiet" }, "No check selected any models.")];
  const allColumns = jobs.map((job) => ({ ...job, members: new Set(job.members) }));
  const label = "Find a model, tag or materialization";
  const search = html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: draw,
  });
  const picker = html(
    "select",
    { "aria-label": "Jobs to compare", onchange: draw },
    views.map((view) => html("option", {}, clip(view.name, 60))),
  );
  const filters = html("div", { class: "filters" });
  const sheet = html("div", { class: "sheet" });
  let wanted = "all";
  const buttons = Object.keys(COVERAGES).map((key) => {
    const onclick = () => {
      wanted = key;
      draw();
    };
    return [key, filters.appendChild(html("button", { onclick }))];
  });

  function draw() {
    const view = views[picker.selectedIndex];
    const columns = view.jobs.map((i) => allColumns[i]);
    const counts = new Uint32Array(rows.length);
    for (const { members } of columns) for (const index of members) counts[index]++;
    const matches = matcher(search);
    const found = view.rows
      .map((index) => ({ row: rows[index], index, count: counts[index] }))
      .filter(({ row }) => matches(`${row.name} ${row.kind} ${row.tags.map((t) => `tag:${t}`)}`));
    const having = (key) => found.filter(({ count }) => coverage(count) === key);
    const lists = { gap: having("gap"), overlap: having("overlap") };
    lists.all = [...lists.gap, ...lists.overlap, ...having("once")];
    for (const [key, button] of buttons) {
      button.textContent = `${COVERAGES[key]} (${number(lists[key].length)})`;
      button.setAttribute("aria-pressed", key === wanted);
    }
    // Among many jobs, a search leaves those that build a match, so they need no scrolling.
    const builds = ({ members }) => found.some(({ index }) => members.has(index));
    const shown = search.value && columns.length > FEW_JOBS ? columns.filter(builds) : columns;
    const body = html("tbody");
    const size = Math.ceil(Math.min(200, CELLS_PER_PAGE / shown.length));
    const more = paged(body, lists[wanted], size, (entry) => matrixRow(entry, shown));
    const none = html("p", { class: "quiet", role: "status" }, "No model matches.");
    const table = html("table", { class: shown.length > FEW_JOBS ? "wide" : "" });
    table.append(matrixHead(shown), body);
    sheet.replaceChildren(table, lists[wanted].length ? more : none);
  }
  draw();
  return [html("div", { class: "tools" }, picker, search, filters), sheet];
}
