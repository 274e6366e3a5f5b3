// A check's lineage picture, laid out by dagre.

const ROLES = {
  kept: "kept",
  unexpected: "unexpected",
  missing: "missing",
  unbuilt: "read but not built",
};
const CHARACTER_WIDTH = 7.3; // of the boxes' monospaced font
const SMALLEST_SCALE = 0.8; // below this, scrolling reads better than shrinking

function layOut(picture, labels) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 12, edgesep: 6, ranksep: 56, marginx: 8, marginy: 8 });
  labels.forEach((label, i) =>
    graph.setNode(`${i}`, { width: label.length * CHARACTER_WIDTH + 22, height: 28 }),
  );
  for (const [parent, child] of picture.edges) graph.setEdge(`${parent}`, `${child}`, {});
  dagre.layout(graph);
  return graph;
}

// An edge runs level through each column of boxes and bends between them, so it crosses no box.
function curve(graph, edge) {
  const nodes = graph.nodes().map((id) => graph.node(id));
  const level = ({ x, y }) => {
    const widths = nodes.filter((node) => Math.abs(node.x - x) < 1).map((node) => node.width);
    return widths.length
      ? [-1, 1].map((side) => ({ x: x + (side * Math.max(...widths)) / 2, y }))
      : [];
  };
  const [from, to] = [graph.node(edge.v), graph.node(edge.w)];
  const points = [
    { x: from.x + from.width / 2, y: from.y },
    ...[from, ...graph.edge(edge).points.slice(1, -1), to].flatMap(level).slice(1, -1),
    { x: to.x - to.width / 2, y: to.y },
  ];
  return points
    .map(({ x, y }, i) => {
      if (!i) return `M${x},${y}`;
      const middle = (points[i - 1].x + x) / 2;
      return `C${middle},${points[i - 1].y} ${middle},${y} ${x},${y}`;
    })
    .join("");
}

function explanation({ name, role, reasons, facts }) {
  const about = [facts.kind, facts.materialized, ...facts.tags.map((tag) => `tag:${tag}`)];
  return [
    html(
      "p",
      {},
      html("code", {}, name),
      html("span", { class: `chip ${role}` }, ROLES[role]),
      html("span", { class: "quiet" }, about.filter(Boolean).join(" · ")),
    ),
    ...(role === "kept" ? ["Selected, and no finding names it."] : reasons).map((reason) =>
      html("p", {}, reason),
    ),
  ];
}

function lineage(picture, signs) {
  const labels = picture.boxes.map(({ name, role }) =>
    clip(role === "kept" ? name : `${signs[role]} ${name}`, 40),
  );
  const graph = layOut(picture, labels);
  const { width, height } = graph.graph();
  const reason = html(
    "div",
    { class: "reason", "aria-live": "polite" },
    html("p", { class: "quiet" }, "Click a node to see why it is here."),
  );
  const edges = graph
    .edges()
    .map((edge) => [edge, svg("path", { class: "edge", d: curve(graph, edge) })]);

  function choose(i) {
    boxes.forEach((box, other) => box.classList.toggle("chosen", other === i));
    for (const [{ v, w }, path] of edges) path.classList.toggle("chosen", +v === i || +w === i);
    reason.replaceChildren(...explanation(picture.boxes[i]));
  }
  const boxes = picture.boxes.map((box, i) => {
    const { x, y, width, height } = graph.node(`${i}`);
    return svg(
      "g",
      {
        class: `node ${box.role}`,
        transform: `translate(${x},${y})`,
        tabindex: 0,
        role: "button",
        onclick: () => choose(i),
        onfocus: () => choose(i),
      },
      svg("title", {}, box.name),
      svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 6 }),
      svg("text", {}, labels[i]),
    );
  });

  const arrow = svg(
    "marker",
    {
      id: "arrow",
      markerUnits: "userSpaceOnUse",
      markerHeight: 8,
      markerWidth: 7,
      refX: 7,
      refY: 4,
    },
    svg("path", { d: "M0,0L7,4L0,8z" }),
  );
  const size = `max-width:${width}px;min-width:${width * SMALLEST_SCALE}px`;
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, style: size },
    arrow,
    edges.map(([, path]) => path),
    boxes,
  );
  const canvas = html("div", { class: "canvas" }, drawing);
  // A picture that scrolls starts at its first offender.
  requestAnimationFrame(() => {
    const first = canvas.querySelector(".node:not(.kept)")?.getBoundingClientRect();
    const frame = canvas.getBoundingClientRect();
    if (!first) return;
    canvas.scrollBy(first.x - frame.x - frame.width / 2, first.y - frame.y - frame.height / 2);
  });
  const legend = Object.entries(ROLES).map(([role, words]) =>
    html("span", { class: `chip ${role}` }, `${signs[role] ?? ""} ${words}`),
  );
  const caption = html("figcaption", {}, legend, html("span", { class: "quiet" }, picture.caption));
  return html("figure", {}, caption, canvas, reason);
}
