// Starts the page. A tab is built when it is first opened.

const report = JSON.parse(document.getElementById("data").textContent);
const TABS = { checks: () => checksTab(report), matrix: () => matrixTab(report.matrix) };

function showTab() {
  const current = location.hash === "#matrix" ? "matrix" : "checks";
  for (const [name, build] of Object.entries(TABS)) {
    const tab = document.getElementById(`${name}-tab`);
    tab.hidden = name !== current;
    document.querySelector(`nav [href="#${name}"]`).setAttribute("aria-current", !tab.hidden);
    if (!tab.hidden && !tab.firstChild) tab.append(...build());
  }
}

document.getElementById("about").textContent = report.about.join(" · ");
addEventListener("hashchange", showTab);
showTab();
