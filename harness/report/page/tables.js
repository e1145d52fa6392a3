// Tables of text. On a phone each row becomes a block in which every cell has its heading.

// NaN for a cell that does not start with a number.
const amountIn = (text) => (/^(inf|nan)\b/.test(text) ? Infinity : parseFloat(text.replace(/,(?=\d{3})/g, "")));

// Numbers sort by their value, and blank cells come last in either direction.
function byColumn(at, direction) {
  return (one, other) => {
    const [a, b] = [one[at], other[at]];
    if (!a || !b) return !a - !b;
    const [x, y] = [amountIn(a), amountIn(b)];
    return direction * (Number.isNaN(x) || Number.isNaN(y) ? a.localeCompare(b) : (x > y) - (x < y));
  };
}

function table([headings, rows, textColumns], { sortable = false } = {}) {
  if (!rows.length) return null;
  const kindOf = (at) => (headings[at] === "note" ? "note" : at < textColumns ? null : "number");
  const isWrong = (row) => WRONG.has(row[headings.indexOf("verdict")]?.toLowerCase());
  const cell = (text, at) => el("td", { class: kindOf(at), "data-heading": headings[at] }, prose(text));
  const line = (row) => el("tr", { class: isWrong(row) && "wrong" }, row.map(cell));
  const heads = headings.map((text, at) =>
    el("th", { scope: "col", class: kindOf(at) }, sortable ? el("button", { type: "button", onclick: () => sort(at) }, text) : text),
  );
  const node = el("table", { class: sortable ? "plain sortable" : "plain" }, el("thead", {}, el("tr", {}, heads)));
  const frame = el("div", { class: "scroll" }, node);

  function show(ordered) {
    node.tBodies[0]?.remove();
    frame.querySelector(".more")?.remove();
    const [body, more] = paged(el("tbody"), ordered, line, 60, 1000);
    node.append(body);
    frame.append(more);
  }
  // The first click puts the largest figure on top.
  function sort(at) {
    const descending = heads[at].ariaSort ? heads[at].ariaSort === "ascending" : kindOf(at) === "number";
    for (const head of heads) head.ariaSort = null;
    heads[at].ariaSort = descending ? "descending" : "ascending";
    show([...rows].sort(byColumn(at, descending ? -1 : 1)));
  }
  show(rows);
  return frame;
}
