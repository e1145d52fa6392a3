// The picture of a model. The browser lays out rows of boxes, and the arrows are then drawn between them.

const MOST_NODES_IN_FULL = 10; // with more, a box has only its operator and its results
const WIDEST_PICTURE = 820;
const MOST_ROWS_SHOWN = 8; // a taller picture scrolls inside its frame

const shapeText = (shape) => (shape.length ? `[${shape.join(", ")}]` : "scalar");
const isStored = ({ kind = "" }) => kind.includes("constant");

// A shape with its resizable dimensions is written as in the model's signature, with -1.
function tensorLine(tensor, prefix = "") {
  const { name, type, shape, kind, signature, quantization, values } = tensor;
  return el(
    "div",
    { class: "tensor" },
    prefix && el("span", { class: "role" }, `${prefix} `),
    el("b", {}, name),
    " ",
    el("span", { class: "shape" }, type, " ", el("span", { class: "whole" }, shapeText(shape))),
    values && [" = ", prose(values.replaceAll(" ", ", "))],
    [kind !== "constant" && kind, signature && `resizable ${shapeText(signature)}`, quantization].map((text) => text && el("small", {}, prose(text))),
  );
}

// A vertex is a node, an input, or a point that an arrow passes on its way through a row.
// A row has at most `widest` boxes, so that a wide graph grows downwards.
function rowsOf({ nodes, tensors }, widest) {
  const [makers, rows] = [new Map(), new Map()];
  const add = (vertex) => (within(rows, vertex.row, () => []).push(vertex), vertex);
  const isFull = (row) => rows.get(row)?.filter(({ passing }) => !passing).length >= widest;
  function place(vertex, row, step) {
    while (isFull(row)) row += step;
    return add(Object.assign(vertex, { row, sources: [] }));
  }
  const vertices = nodes.map((node, position) => {
    const read = node.inputs.filter((at) => !isStored(tensors[at]));
    const vertex = place({ node, position, read }, 1 + Math.max(0, ...read.map((at) => makers.get(at)?.row ?? 0)), 1);
    for (const at of node.outputs) if (!makers.has(at)) makers.set(at, vertex);
    return vertex;
  });
  const firstReader = (at) => Math.min(...vertices.filter(({ read }) => read.includes(at)).map(({ row }) => row));
  const points = new Map();
  for (const vertex of vertices) {
    vertex.sources = vertex.read.flatMap((at) => {
      let source = within(makers, at, () => place({ input: at }, firstReader(at) - 1, -1));
      if (source.row >= vertex.row) return []; // only a damaged model reads what a later node writes
      while (source.row < vertex.row - 1) source = within(points, `${at} ${source.row}`, () => add({ passing: true, row: source.row + 1, sources: [source] }));
      return [source];
    });
  }
  return untangled([...rows].sort(([a], [b]) => a - b).map(([, row]) => row));
}

// Moves each vertex towards the middle of its neighbours, in the row above and then in the row below.
function untangled(rows) {
  const middle = (places, usual) => (places.length ? places.reduce((a, b) => a + b) / places.length : usual);
  const number = (row) => row.forEach((vertex, at) => (vertex.x = (at + 0.5) / row.length));
  function arrange(row, placesOf) {
    const wanted = new Map(row.map((vertex) => [vertex, middle(placesOf(vertex), vertex.x)]));
    number(row.sort((a, b) => wanted.get(a) - wanted.get(b)));
  }
  rows.forEach(number);
  for (let round = 0; round < 2; round += 1) {
    for (const row of rows) arrange(row, ({ sources }) => sources.map(({ x }) => x));
    for (let at = rows.length - 2; at >= 0; at -= 1) {
      arrange(rows[at], (vertex) => rows[at + 1].flatMap(({ sources, x }) => sources.flatMap((source, port) => (source === vertex ? [x + port / 1000] : []))));
    }
  }
  return rows;
}

function boxOf({ node, position, input }, graph, wrongOutput) {
  const { tensors, outputs, nodes } = graph;
  if (input !== undefined) return el("div", { class: "box source" }, tensorLine(tensors[input], tensors[input].kind ? "" : "input"));
  if (!node) return el("div", { class: "passing" });
  function result(at) {
    const isWrong = outputs[wrongOutput] === at;
    const role = outputs.includes(at) ? `${isWrong ? "wrong " : ""}output${outputs.length > 1 ? ` ${isWrong ? wrongOutput : outputs.indexOf(at)}` : ""}` : "";
    return el("div", { class: isWrong ? "result wrong" : "result" }, tensorLine(tensors[at], role));
  }
  const operands = node.inputs.map((at) => tensors[at]);
  return el(
    "div",
    { class: node.under_test ? "box node" : "box node untested" },
    el("div", { class: "op" }, el("strong", {}, node.op), operands.length > 1 && el("span", {}, `(${operands.map(({ name }) => name).join(", ")})`), nodes.length > 1 && el("small", {}, `node ${position}`)),
    !node.under_test && el("small", {}, "may be left to the runtime"),
    node.options.length > 0 && el("div", { class: "options" }, node.options.map((text) => el("span", {}, prose(text)))),
    [...new Set(operands)].filter(isStored).map((tensor) => tensorLine(tensor, "constant")),
    node.outputs.map(result),
  );
}

function arrows(rows, canvas) {
  const origin = canvas.getBoundingClientRect();
  const frameOf = ({ box }) => box.getBoundingClientRect();
  return rows.flatMap((row) => {
    const top = Math.min(...row.map((vertex) => frameOf(vertex).top)) - origin.top;
    return row.flatMap((vertex) =>
      vertex.sources.map((source, port) => {
        const [from, to] = [frameOf(source), frameOf(vertex)];
        const [x0, y0] = [from.left + from.width / 2 - origin.left, from.bottom - origin.top];
        const x = to.left + (to.width * (port + 1)) / (vertex.sources.length + 1) - origin.left;
        const y1 = source.box.parentNode.getBoundingClientRect().bottom - origin.top; // clear of its taller neighbours
        const [bend, end] = [(y1 + top) / 2, (vertex.node ? to.top : to.bottom) - origin.top];
        const head = vertex.node ? "m-4 -5l4 5l4 -5" : "";
        return svg("path", { class: vertex.node ? "arrow" : "through", d: `M${x0} ${y0}V${y1}C${x0} ${bend} ${x} ${bend - 6} ${x} ${top - 5}V${end}${head}` });
      }),
    );
  });
}

// `wrongOutput` is a place among the graph's outputs, if one of them is wrong.
function graphPicture(graph, wrongOutput) {
  const isLarge = graph.nodes.length > MOST_NODES_IN_FULL;
  const rows = rowsOf(graph, Math.max(1, Math.floor(Math.min(innerWidth, WIDEST_PICTURE) / (isLarge ? 150 : 230))));
  const lines = svg("svg", { "aria-hidden": "true" });
  const canvas = el("div", { class: "canvas" }, lines, rows.map((row) => el("div", { class: "row" }, row.map((vertex) => (vertex.box = boxOf(vertex, graph, wrongOutput))))));
  const name = `${graph.title || "The model"}: ${counted(graph.nodes.length + graph.more_nodes, "node")}`;
  const frame = el("div", { class: "graph", role: "group", "aria-label": name }, canvas);
  const draw = () => refill(lines, arrows(rows, canvas));
  whenSized(canvas, draw);
  // A large picture starts with a style that keeps it small, and has a switch that takes the style away.
  function reducedBy(style, text) {
    frame.classList.add(style);
    const onchange = ({ target }) => (frame.classList.toggle(style, !target.checked), draw());
    return el("label", {}, el("input", { type: "checkbox", onchange }), text);
  }
  const switches = [
    isLarge && reducedBy("compact", "Options, constants and scales"),
    rows.length > MOST_ROWS_SHOWN && reducedBy("tall", "Full height"),
  ];
  return el(
    "div",
    {},
    el("div", { class: "caption" }, el("h3", {}, name), switches),
    frame,
    graph.more_nodes > 0 && el("small", {}, `Not shown: the last ${counted(graph.more_nodes, "node")}.`),
  );
}
