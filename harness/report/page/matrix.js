// Operators by backends and dtypes, with its filters. It is one stop for Tab, and the arrow keys move inside it.

const DTYPE_ORDER = ["float32", "float16", "float64", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"];
const SHOWN = {
  "Every verdict": () => true,
  Wrong: (verdict) => WRONG.has(verdict),
  "Not judged": (verdict) => verdict === "not_judged",
  Known: (verdict) => verdict === "known",
  Unsupported: (verdict) => verdict === "unsupported",
  "Out of scope": (verdict) => verdict === "out_of_scope",
  Unavailable: (verdict) => verdict === "unavailable",
  Pass: (verdict) => verdict === "pass",
};

const dtypeRank = (dtype) => (DTYPE_ORDER.includes(dtype) ? DTYPE_ORDER.indexOf(dtype) : DTYPE_ORDER.length);
const sortedDtypes = (dtypes) => [...dtypes].sort((a, b) => dtypeRank(a) - dtypeRank(b) || (a < b ? -1 : 1));
const abbreviated = (dtype) => dtype.replace(/^(f)loat(?=\d)|^(u)int(?=\d)|^(i)nt(?=\d)/, "$1$2$3");

function within(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

// By operator, column and dtype. A cell's mark stands for all its cases that the search and the dtype leave.
function cellsFor({ words, dtype, columns, shows }) {
  const fitting = REPORT.cases.map(([name, op, own]) => {
    const text = words.length ? `${name} ${op}`.toLowerCase() : "";
    return (dtype === null || own === dtype) && words.every((word) => text.includes(word));
  });
  const rows = new Map();
  const dtypes = new Map();
  let count = 0;
  for (const column of columns) {
    const ops = new Map();
    for (const result of resultsOf(column)) {
      if (fitting[column.cases[result.position]]) within(within(ops, result.op, () => new Map()), result.dtype, () => []).push(result);
    }
    for (const [op, cells] of ops) {
      for (const [own, results] of cells) {
        const listed = results.filter(({ verdict }) => shows(verdict));
        if (!listed.length) continue;
        count += listed.length;
        within(dtypes, column, () => new Set()).add(own);
        within(within(rows, op, () => new Map()), column, () => new Map()).set(own, { counts: tally(results), listed });
      }
    }
  }
  return { rows, count, layout: [...dtypes].map(([column, own]) => [column, sortedDtypes(own)]) };
}

function grid({ rows, layout }) {
  const opens = new Map();
  function cellOf(op, column, dtype, at) {
    const node = document.createElement("td");
    const cell = rows.get(op).get(column)?.get(dtype);
    node.className = at === 0 ? "first" : "";
    if (!cell) return node;
    const { counts, listed } = cell;
    const state = stateOf(counts);
    const amount = state === "known" ? counts.known : [...WRONG].reduce((sum, verdict) => sum + counts[verdict], 0);
    const title = `${op} ${dtype} on ${column.label}`;
    node.classList.add(state);
    node.tabIndex = -1;
    node.title = node.ariaLabel = `${title}: ${tallyText(counts)}`;
    node.textContent = STATES[state][0] + (amount || "");
    opens.set(node, () => openDrawer({ title, lines: [`${tallyText(counts)} · profile ${column.profile || "none"}`], results: listed }));
    return node;
  }
  const head = el(
    "thead",
    {},
    el("tr", {}, el("th", { rowspan: 2, scope: "col", class: "corner" }, "Operator"), layout.map(([column, own]) => el("th", { colspan: own.length, scope: "colgroup", class: "first" }, column.label))),
    el("tr", {}, layout.map(([, own]) => own.map((dtype, at) => el("th", { scope: "col", title: dtype, class: at === 0 && "first" }, abbreviated(dtype))))),
  );
  const body = [...rows.keys()].sort().map((op) =>
    el("tr", {}, el("th", { scope: "row" }, op), layout.map(([column, own]) => own.map((dtype, at) => cellOf(op, column, dtype, at)))),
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
  return el("table", { role: "grid", class: roomy && "roomy", "aria-label": "Operators by backends and dtypes", onclick, onkeydown, onfocusin }, head, el("tbody", {}, body));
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

function matrix() {
  const dtypes = sortedDtypes(new Set(REPORT.cases.map(([, , dtype]) => dtype)));
  const choice = (name, options) => el("select", { "aria-label": name, onchange: draw }, options.map((text) => el("option", {}, text)));
  let pending;
  const later = () => (clearTimeout(pending), (pending = setTimeout(draw, 120)));
  const search = el("input", { type: "search", placeholder: "Operator or case: conv nan", "aria-label": "Operator or case", oninput: later });
  const verdict = choice("Verdict", Object.keys(SHOWN));
  const dtype = choice("Dtype", ["Every dtype", ...dtypes]);
  const boxes = REPORT.columns.map(() => el("input", { type: "checkbox", checked: true, onchange: draw }));
  const status = el("span", { role: "status", class: "quiet" });
  const frame = el("div", { class: "matrix" });
  const total = RESULTS.reduce((sum, results) => sum + results.length, 0);

  function draw() {
    const cells = cellsFor({
      words: search.value.toLowerCase().split(/\s+/).filter(Boolean),
      dtype: dtypes[dtype.selectedIndex - 1] ?? null,
      columns: REPORT.columns.filter((_, at) => boxes[at].checked),
      shows: SHOWN[verdict.value],
    });
    status.textContent = (cells.count < total ? `${thousands(cells.count)} of ` : "") + counted(total, "result");
    frame.replaceChildren(cells.count ? grid(cells) : el("p", { class: "quiet" }, "No result fits the filters."));
  }
  draw();
  const backends = boxes.length > 1 && boxes.map((box, at) => el("label", {}, box, REPORT.columns[at].label));
  const legend = Object.entries(STATES).map(([state, [, meaning]]) => el("li", {}, mark(state), meaning));
  return el(
    "section",
    { id: "matrix" },
    el("h2", {}, "Operators"),
    el("div", { class: "filters" }, search, verdict, dtype, backends, status),
    el("ul", { class: "legend" }, legend, el("li", {}, "A number counts the wrong or known cases. Click a cell, or use the arrow keys and Enter.")),
    frame,
  );
}
