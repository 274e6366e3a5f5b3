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

const number = (count) => count.toLocaleString("en");

const clip = (text, width) => (text.length > width ? `${text.slice(0, width - 1)}…` : text);

// Builds items a page at a time, so that thousands cost nothing until they are asked for.
// Returns the button that asks.
function paged(parent, items, size, build) {
  let shown = 0;
  const button = html("button", { class: "more", onclick: more });
  function more() {
    parent.append(...items.slice(shown, (shown += size)).map(build));
    size *= 2;
    const left = items.length - shown;
    button.hidden = left <= 0;
    button.textContent = `Show ${number(Math.min(left, size))} more of ${number(left)}`;
  }
  more();
  return button;
}

// Whether the text holds every word that is typed into the search box.
function matcher(search) {
  const words = search.value.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}
