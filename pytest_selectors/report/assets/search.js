// Finds nodes by words of their names, by a job's name, or by dbt's selector terms.

const MAX_MATCH_LINKS = 8;
const TERM = /^(?<up>\d*\+|@)?(?:(?<method>[\w.]+):)?(?<value>.*?)(?<down>\+\d*)?$/s;

// For each method, the values of a node that a term is compared with.
const METHODS = {
  "": (node) => [node.name],
  fqn: (node) => [node.name],
  tag: (node) => node.tags,
  "config.materialized": (node) => [node.builtAs],
  resource_type: (node) => [node.kind],
  path: (node) => node.file.split("/").map((_, i, all) => all.slice(0, i + 1).join("/")),
};

const isTerm = (word) => /[:+@*,]/.test(word);

function wildcard(value) {
  const pattern = value.replace(/\/$/, "").replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*");
  return new RegExp(`^${pattern}$`, "is");
}

function jobMembers(name, report) {
  const jobs = report.jobs.filter((job) => job.name.toLowerCase() === name.toLowerCase());
  return new Set(jobs.flatMap((job) => [...job.members.keys()]));
}

// The keys, with those that lie within so many steps of them. `operator` is such as "2+".
function widened(keys, operator, neighbours) {
  const found = new Set(keys);
  let front = [...keys];
  for (let steps = +operator.replace(/\D/, "") || Infinity; steps && front.length; steps--) {
    front = [...new Set(front.flatMap(neighbours))].filter((key) => !found.has(key));
    for (const key of front) found.add(key);
  }
  return found;
}

// The keys that one term takes, or nothing if its method is not known here.
function termKeys(term, report) {
  const { up, method = "", value, down } = term.match(TERM).groups;
  let keys;
  if (method === "selector" || method === "job") {
    keys = jobMembers(value, report);
  } else if (Object.hasOwn(METHODS, method)) {
    const pattern = wildcard(value);
    const matches = (node) => METHODS[method](node).some((text) => pattern.test(text));
    keys = new Set(report.nodes.filter(matches).map(({ key }) => key));
  } else {
    return undefined;
  }
  const edges = Object.entries(report.parents).flatMap(([child, parents]) =>
    parents.map((parent) => ({ parent, child: +child })),
  );
  const below = grouped(edges, ({ parent }) => parent);
  const children = (key) => (below.get(key) ?? []).map(({ child }) => child);
  const parents = (key) => report.parents[key] ?? [];
  if (up === "@") return widened(widened(keys, "+", children), "+", parents);
  const above = up ? widened(keys, up, parents) : keys;
  return new Set([...above, ...(down ? widened(keys, down, children) : [])]);
}

// A node must have each plain word, and be in one of the terms, as after dbt's --select.
function searchFor(find = "", report) {
  const text = find.trim();
  const words = text.split(/\s+/).filter(Boolean);
  const terms = words.filter(isTerm).map((word) => word.split(","));
  const plain = words.filter((word) => !isTerm(word)).map((word) => word.toLowerCase());
  const unions = terms.map((parts) => parts.map((part) => termKeys(part, report)));
  const ofJob = jobMembers(text, report);
  const isExact = (node) => node.name.toLowerCase() === text.toLowerCase();
  function matches(node) {
    if (ofJob.has(node.key) || isExact(node)) return true;
    const about = [node.name, node.builtAs, ...node.tags].join(" ").toLowerCase();
    const isTaken = unions.some((parts) => parts.every((keys) => keys?.has(node.key)));
    return plain.every((word) => about.includes(word)) && (isTaken || !unions.length);
  }
  const exactFirst = (one, other) => isExact(other) - isExact(one);
  const methods = [...Object.keys(METHODS).filter(Boolean), "selector"].join(":, ");
  return {
    nodes: (nodes) => nodes.filter(matches).sort(exactFirst),
    exactFirst,
    problem: unions.flat().includes(undefined) && `The page can search by ${methods}: and names.`,
  };
}

function matchLinks(title, nodes) {
  const links = nodes.slice(0, MAX_MATCH_LINKS).map(({ name }) => modelLink(name));
  const more = nodes.length - links.length;
  const rest = more && quiet(`and ${number(more)} more`);
  return links.length && html("p", { class: "matches" }, quiet(title), links, rest);
}
