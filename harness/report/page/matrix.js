// Operators by backends and types. It is one stop for Tab, and the arrow keys move inside it.

// Takes the results that the filters leave of each column, and sorts them by operator, column and type.
function cellsOf(left) {
  const rows = new Map();
  const layout = [];
  for (const [column, results] of left) {
    const ops = new Map();
    for (const result of results) within(within(ops, result.op, () => new Map()), result.type, () => []).push(result);
    for (const [op, cells] of ops) within(rows, op, () => new Map()).set(column, cells);
    if (ops.size) layout.push([column, sortedTypes(new Set([...ops.values()].flatMap((cells) => [...cells.keys()])))]);
  }
  return { rows, layout };
}

function grid({ rows, layout }) {
  const opens = new Map();
  function cellOf(op, column, type, at) {
    const node = document.createElement("td");
    const results = rows.get(op).get(column)?.get(type);
    node.className = at === 0 ? "first" : "";
    if (!results) return node;
    const counts = tally(results);
    const state = stateOf(counts);
    const amount = state === "known" ? counts.known : [...WRONG].reduce((sum, verdict) => sum + counts[verdict], 0);
    node.classList.add(state);
    node.tabIndex = -1;
    node.title = node.ariaLabel = `${op} ${type} on ${column.label}: ${tallyText(counts)}`;
    node.dataset.heading = (layout.length > 1 ? `${column.label} ` : "") + abbreviated(type); // for a phone
    node.textContent = STATES[state][0] + (amount || "");
    opens.set(node, () => go(cellAddress(firstOf(results))));
    return node;
  }
  const head = el(
    "thead",
    {},
    el("tr", {}, el("th", { rowspan: 2, scope: "col", class: "corner" }, "Operator"), layout.map(([column, own]) => el("th", { colspan: own.length, scope: "colgroup", class: "first" }, column.label))),
    el("tr", {}, layout.map(([, own]) => own.map((type, at) => el("th", { scope: "col", title: type, class: at === 0 && "first" }, abbreviated(type))))),
  );
  const body = [...rows.keys()].sort().map((op) =>
    el("tr", {}, el("th", { scope: "row" }, op), layout.map(([column, own]) => own.map((type, at) => cellOf(op, column, type, at)))),
  );
  let [current] = opens.keys();
  current.tabIndex = 0;
  function onfocusin({ target }) {
    current.tabIndex = -1;
    (current = target).tabIndex = 0;
  }
  function onkeydown(event) {
    const next = event.altKey ? null : neighbour(current, event.key, (node) => opens.has(node));
    const activates = event.key === "Enter" || event.key === " ";
    if (next || activates) event.preventDefault();
    if (activates) opens.get(current)();
    else next?.focus();
  }
  const onclick = ({ target }) => opens.get(target)?.();
  const roomy = layout.flatMap(([, own]) => own).length <= 26;
  return el("table", { role: "grid", class: roomy && "roomy", "aria-label": "Operators by backends and types", onclick, onkeydown, onfocusin }, head, el("tbody", {}, body));
}

// Where a key leads: past the blank cells, and nowhere at an edge. Null for any other key.
function neighbour(cell, key, isFilled) {
  const row = [...cell.parentNode.cells].filter(isFilled);
  const column = [...cell.closest("tbody").rows].map(({ cells }) => cells[cell.cellIndex]).filter(isFilled);
  const move = (line, steps) => line[Math.max(0, Math.min(line.length - 1, line.indexOf(cell) + steps))];
  const moves = {
    ArrowLeft: [row, -1], ArrowRight: [row, 1], Home: [row, -Infinity], End: [row, Infinity],
    ArrowUp: [column, -1], ArrowDown: [column, 1], PageUp: [column, -15], PageDown: [column, 15],
  };
  return Object.hasOwn(moves, key) ? move(...moves[key]) : null;
}

function matrix(left) {
  const cells = cellsOf(left);
  const table = cells.rows.size > 0 && grid(cells);
  const shown = Object.entries(STATES).filter(([state]) => table && table.querySelector(`td.${state}`));
  const help = "A number counts the wrong or known cases. A q marks a quantized type, as in qi8. Click a cell, or use the arrow keys and Enter.";
  return el(
    "section",
    { id: "operators" },
    el("h2", {}, "Operators"),
    table
      ? [el("ul", { class: "legend" }, shown.map(([state, [, meaning]]) => el("li", {}, mark(state), meaning)), el("li", {}, help)), el("div", { class: "matrix" }, table)]
      : el("p", { class: "quiet" }, "No result fits the filters."),
  );
}
