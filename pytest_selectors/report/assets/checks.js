// The list of checks, beside the one that is open. Only that one is built and drawn.

function checkLink(check, isRepeated) {
  return html(
    "a",
    { class: check.verdict },
    html("b", {}, wrapping(check.name)),
    html("span", { class: "unseen" }, check.verdict),
    isRepeated && html("span", { class: "quiet file" }, wrapping(check.file)),
    quiet(check.summary),
    check.knownGaps.length && quiet("has known gaps"),
  );
}

// Fills the tab, and returns the function that shows a state of it.
function checksTab(tab, report) {
  const { checks } = report;
  if (!checks.length) {
    tab.append(quiet("There is nothing to show."));
    return () => {};
  }
  const uses = new Map();
  for (const { name } of checks) uses.set(name, (uses.get(name) ?? 0) + 1);
  const links = checks.map((check) => checkLink(check, uses.get(check.name) > 1));
  const search = searchBox("Find a check or a model");
  const status = html("p", { class: "quiet", role: "status" });
  const list = html("nav", { "aria-label": "Checks" }, links);
  const landOn = oneTabStop(list, links);
  const article = html("article");
  const models = html("div", { class: "models" });
  tab.append(html("aside", {}, search, status, list, models), article);

  const views = new Map(); // each check that was opened, as it was left
  let openIndex, openPart, parts, searched;

  function showList(find, index) {
    search.value = find ?? "";
    const words = (find ?? "").toLowerCase().split(/\s+/);
    const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
    if (find !== searched) {
      list.scrollTop = 0;
      refill(models, find && matchLinks("Models:", searchFor(find, report).nodes(report.models)));
    }
    searched = find;
    checks.forEach((check, other) => {
      links[other].href = addressOf({ check: check.address, find });
      links[other].hidden = !matches(`${check.address} ${check.verdict}`);
      links[other].setAttribute("aria-current", other === index);
    });
    const shown = links.filter((link) => !link.hidden);
    status.textContent = shown.length ? "" : "No check matches.";
    landOn(shown.includes(links[index]) ? links[index] : shown[0]);
  }

  function open(index, address) {
    const isFirst = openIndex === undefined;
    openIndex = index;
    if (index < 0) {
      parts = [];
      refill(article, html("h2", { tabindex: -1 }, `This report has no check ${address}.`));
    } else {
      if (!views.has(index)) {
        const own = partsOf(checks[index], report);
        views.set(index, { parts: own, elements: checkView(checks[index], own, report) });
      }
      parts = views.get(index).parts;
      refill(article, views.get(index).elements);
      const above = links[index].offsetTop - list.offsetTop;
      const isInView = above >= list.scrollTop && above < list.scrollTop + list.clientHeight - 20;
      if (!isInView) list.scrollTop = above;
    }
    if (isFirst) return;
    scrollTo(0, 0);
    article.querySelector("h2").focus();
  }

  return ({ check, part, find }) => {
    const index = check ? checks.findIndex(({ address }) => isSameAddress(address, check)) : 0;
    showList(find, index);
    const isOtherCheck = index !== openIndex;
    if (isOtherCheck) open(index, check);
    const wanted = parts.find(({ key }) => key === part);
    if (wanted && (isOtherCheck || part !== openPart)) jumpTo(wanted);
    openPart = part;
  };
}
