// What the page shows stands in its address, after the "#", so links, reloads and Back all work.

function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

// A link to a state. Keys without a value are left out, and a file's path stays readable.
function addressOf(state) {
  const pairs = Object.entries(state).filter(([, value]) => value);
  return `#${new URLSearchParams(pairs)}`.replaceAll("%2F", "/").replaceAll("%3A", ":");
}

// Whether two texts are the same in an address, which cannot hold every character.
const isSameAddress = (one, other) => addressOf({ a: one }) === addressOf({ a: other });

// A search box whose text is the address's `find`. Typing adds no step for Back to undo.
function searchBox(label) {
  const box = html("input", { type: "search", placeholder: label, "aria-label": label });
  box.addEventListener("input", () => {
    history.replaceState(history.state, "", addressOf({ ...readAddress(), find: box.value }));
    dispatchEvent(new Event("hashchange"));
  });
  return box;
}

const modelLink = (name, ...words) =>
  html("a", { href: addressOf({ tab: "model", model: name }) }, words.length ? words : wrapping(name));

// Where the reader was in each step of the history, which the browser cannot know of this page.
const places = new Map();
let step;

// Runs `show`, and then returns to the reader's place if they have been at this step before.
function keepingPlaces(show) {
  const sheet = () => document.querySelector("main:not([hidden]) .sheet");
  const left = step;
  const inSheet = [sheet()?.scrollLeft, sheet()?.scrollTop];
  places.set(left, { top: scrollY, inSheet, focus: document.activeElement });
  step = history.state?.step ?? Math.random();
  history.replaceState({ step }, "");
  show();
  const place = step !== left && places.get(step);
  if (!place) return;
  place.focus?.focus({ preventScroll: true });
  sheet()?.scrollTo(...place.inSheet);
  scrollTo(0, place.top);
}
