// A check's lineage picture, laid out by dagre.

const ROLES = {
  kept: "kept",
  unexpected: "unexpected",
  missing: "missing",
  unbuilt: "read but not built",
};
const CHARACTER_WIDTH = 7.3; // of the boxes' monospaced font
const LINE_HEIGHT = 15;
const LABEL_WIDTH = 30; // in characters
const SMALLEST_SCALE = 0.8; // below this, scrolling reads better than shrinking

// A box's label, in lines. A word that is too long for one is cut into several.
function labelLines({ name, role }, signs) {
  const label = role === "kept" ? name : `${signs[role]}\u00a0${name}`;
  const pieces = wordsOf(label).flatMap((word) => word.match(/.{1,30}/gsu) ?? []);
  const lines = [""];
  for (const piece of pieces) {
    if (lines.at(-1).length + piece.length > LABEL_WIDTH && lines.at(-1)) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}

function layOut(picture, labels) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 12, edgesep: 6, ranksep: 56, marginx: 8, marginy: 8 });
  labels.forEach((lines, index) => {
    const width = Math.max(...lines.map((line) => line.length)) * CHARACTER_WIDTH + 22;
    graph.setNode(`${index}`, { width, height: lines.length * LINE_HEIGHT + 13 });
  });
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

function boxShape({ name, role }, lines, { x, y, width, height }) {
  const top = (-(lines.length - 1) * LINE_HEIGHT) / 2;
  return svg(
    "g",
    {
      class: `node ${role}`,
      transform: `translate(${x},${y})`,
      role: "button",
      "aria-label": `${name}, ${ROLES[role]}`,
    },
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 6 }),
    lines.map((line, index) => svg("text", { y: top + index * LINE_HEIGHT }, line)),
  );
}

function drawing(graph, paths, shapes) {
  const { width, height } = graph.graph();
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
  const style = `max-width:${width}px;min-width:${width * SMALLEST_SCALE}px`;
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, style }, arrow, paths, shapes);
}

function explanation({ name, role, reasons, perJob }, report, close) {
  const lines = role === "kept" ? ["Selected, and no finding names it."] : reasons;
  return [
    html("button", { class: "close", onclick: close }, "Close"),
    html(
      "p",
      { class: "facts" },
      html("code", {}, modelLink(name)),
      html("span", { class: `chip ${role}` }, ROLES[role]),
      quiet(aboutNode(report.named.get(name)?.[0])),
    ),
    lines.map((line) => html("p", {}, line)),
    jobReasons(perJob),
  ];
}

function centre(canvas, shape) {
  const [box, frame] = [shape.getBoundingClientRect(), canvas.getBoundingClientRect()];
  canvas.scrollBy(
    box.x + box.width / 2 - frame.x - frame.width / 2,
    box.y + box.height / 2 - frame.y - frame.height / 2,
  );
}

function lineage(picture, report) {
  const { signs } = report;
  const labels = picture.boxes.map((box) => labelLines(box, signs));
  const graph = layOut(picture, labels);
  const edges = graph.edges();
  const paths = edges.map((edge) => svg("path", { class: "edge", d: curve(graph, edge) }));
  const shapes = picture.boxes.map((box, i) => boxShape(box, labels[i], graph.node(`${i}`)));
  const canvas = html("div", { class: "canvas" }, drawing(graph, paths, shapes));
  const reason = html("div", { class: "reason", "aria-live": "polite" });
  const landOn = oneTabStop(canvas, shapes);
  let chosen = -1;

  function choose(index) {
    chosen = index;
    shapes.forEach((shape, other) => shape.classList.toggle("chosen", other === index));
    edges.forEach(({ v, w }, i) => paths[i].classList.toggle("chosen", +v === index || +w === index));
    if (index < 0) {
      refill(reason, quiet("Choose a node to see why it is here."));
      return;
    }
    landOn(shapes[index]);
    refill(reason, explanation(picture.boxes[index], report, close));
    reason.scrollIntoView({ block: "nearest" });
  }
  function close() {
    shapes[chosen]?.focus({ preventScroll: true });
    choose(-1);
  }
  shapes.forEach((shape, index) => {
    shape.addEventListener("click", () => choose(index));
    shape.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      choose(index);
    });
  });
  choose(-1);

  // A picture that scrolls starts at its first offender.
  const first = canvas.querySelector(".node:not(.kept)") ?? shapes[0];
  landOn(first);
  requestAnimationFrame(() => centre(canvas, first));

  const legend = Object.entries(ROLES)
    .filter(([role]) => picture.boxes.some((box) => box.role === role))
    .map(([role, words]) => html("span", { class: `chip ${role}` }, `${signs[role] ?? ""} ${words}`));
  const caption = html("figcaption", {}, html("h3", {}, "Lineage"), legend, quiet(picture.caption));
  const onkeydown = (event) => event.key === "Escape" && close();
  return html("figure", { onkeydown }, caption, canvas, reason);
}
