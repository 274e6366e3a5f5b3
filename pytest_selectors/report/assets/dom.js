// Users' text reaches the page only through these, as text nodes and attribute values.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const quiet = (text) => text && html("span", { class: "quiet" }, text);

const number = (count) => count.toLocaleString("en");

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

// Orders names as people do, with 2 before 10.
const byName = (one, other) => COLLATOR.compare(one.name, other.name);
const COLLATOR = new Intl.Collator("en", { numeric: true });

// The pieces of a name, cut after each separator.
const wordsOf = (name) => name.split(/(?<=[_./ -])(?!_)/);

// A name that wraps between its words. Long names often differ only at the end, so none is cut.
const wrapping = (name) => wordsOf(name).map((word) => [word, html("wbr")]);

// Builds items a page at a time, so that thousands cost nothing until they are asked for.
// Returns the buttons that ask.
function paged(parent, items, size, build) {
  const step = Math.max(size * 2, 20);
  let shown = 0;
  const more = html("button", { onclick: () => showAndFocus(step) }, `Show ${step} more`);
  const all = html("button", { onclick: () => showAndFocus(items.length) });
  const buttons = html("div", { class: "more" }, more, all);
  function show(count) {
    for (const item of items.slice(shown, shown + count)) parent.append(build(item));
    shown += count;
    buttons.hidden = shown >= items.length;
    more.hidden = items.length - shown <= step;
    all.textContent = `Show all ${number(items.length)}`;
  }
  // The button may be gone by now, so the first new item takes the focus.
  function showAndFocus(count) {
    const before = parent.children.length;
    show(count);
    const first = parent.children[before];
    const target = first.querySelector("summary, a") ?? Object.assign(first, { tabIndex: -1 });
    target.focus();
  }
  show(size);
  return buttons;
}

// A line that opens. Its contents are built when it first does.
function disclosure(attributes, summary, build, isOpen = false) {
  const details = html("details", attributes, html("summary", {}, summary));
  function ensureBuilt() {
    if (details.children.length === 1) details.append(html("div", {}, build()));
  }
  details.addEventListener("toggle", ensureBuilt);
  details.open = isOpen;
  if (isOpen) ensureBuilt();
  return details;
}

// Makes many elements one stop for the Tab key. The arrow keys, Home and End move among them.
// Returns the function that chooses where Tab lands.
function oneTabStop(container, elements) {
  function landOn(target) {
    for (const element of elements) element.tabIndex = element === target ? 0 : -1;
  }
  container.addEventListener("keydown", (event) => {
    const shown = elements.filter((element) => !element.hidden);
    const at = shown.indexOf(event.target);
    const moves = {
      ArrowDown: at + 1,
      ArrowRight: at + 1,
      ArrowUp: at - 1,
      ArrowLeft: at - 1,
      Home: 0,
      End: shown.length - 1,
    };
    const next = shown[moves[event.key]];
    if (at < 0 || !next || event.altKey || event.metaKey) return;
    event.preventDefault();
    landOn(next);
    next.focus();
  });
  landOn(elements[0]);
  return landOn;
}
