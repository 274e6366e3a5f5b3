// The list of checks, beside the one that is open. Only that one is built and drawn.

function findingView({ summary, at, offenders, notes }, signs) {
  const causes = new Map();
  for (const [mark, name, reason] of offenders) {
    const key = `${mark} ${reason}`;
    if (!causes.has(key)) causes.set(key, { mark, reason, names: [] });
    causes.get(key).names.push(name);
  }
  const table = html("table", { class: "offenders" });
  const largestFirst = [...causes.values()].sort((a, b) => b.names.length - a.names.length);
  const more = paged(table, largestFirst, 8, ({ mark, reason, names }) => {
    const list = html("div");
    const line = (name) => html("code", { class: mark }, `${signs[mark]} ${name}`);
    const rest = paged(list, names, 5, line);
    return html("tr", {}, html("td", {}, list, rest), html("td", {}, reason));
  });
  return html(
    "section",
    { class: "finding" },
    html("h3", {}, summary, at && html("span", { class: "quiet" }, at)),
    table,
    more,
    notes.map((note) => html("p", { class: "note" }, note)),
  );
}

function checkView(check, signs) {
  const verdict = check.findings.length ? "failed" : "passed";
  const findings = html("div");
  return [
    html("h2", {}, check.name, html("span", { class: `chip ${verdict}` }, verdict)),
    html(
      "p",
      { class: "quiet facts" },
      check.selection && html("code", {}, check.selection),
      [check.tally, check.at].map((fact) => fact && html("span", {}, fact)),
    ),
    check.description && html("p", { class: "note" }, check.description),
    findings,
    paged(findings, check.findings, 10, (finding) => findingView(finding, signs)),
    check.picture.boxes.length && lineage(check.picture, signs),
  ].filter(Boolean);
}

function checksTab({ checks, signs }) {
  if (!checks.length) return [html("p", { class: "quiet" }, "There is nothing to show.")];
  const article = html("article");
  const buttons = checks.map((check, i) =>
    html(
      "button",
      { class: check.findings.length ? "failed" : "passed", onclick: () => open(i) },
      html("b", {}, check.name),
      html("span", { class: "quiet" }, check.findings.length ? check.summary : check.tally),
    ),
  );
  function open(i) {
    buttons.forEach((button, other) => button.setAttribute("aria-current", other === i));
    article.replaceChildren(...checkView(checks[i], signs));
    scrollTo(0, 0);
  }
  function filter() {
    const matches = matcher(search);
    buttons.forEach((button, i) => (button.hidden = !matches(checks[i].name)));
  }
  const label = "Find a check";
  const search = html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: filter,
  });
  open(0);
  return [html("aside", {}, search, buttons), article];
}
