// Building blocks. A string always becomes a text node, never markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const thousands = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (count, noun) => `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;

function sized(node, share) {
  node.style.width = `${100 * Math.min(1, share)}%`;
  return node;
}

function table([headings, rows, textColumns]) {
  const cell = (tag) => (text, at) =>
    el(tag, { class: at < textColumns || headings[at] === "note" ? null : "number" }, text);
  const isWrong = (row) => WRONG.has(row[headings.indexOf("verdict")]?.toLowerCase());
  const body = rows.map((row) => el("tr", { class: isWrong(row) && "wrong" }, row.map(cell("td"))));
  const head = el("thead", {}, el("tr", {}, headings.map(cell("th"))));
  return rows.length > 0 && el("div", { class: "scroll" }, el("table", { class: "plain" }, head, el("tbody", {}, body)));
}

function command(purpose, line) {
  if (!line) return null;
  const code = el("code", {}, line.split(/( )/).map((word) => (word === " " ? word : el("span", {}, word))));
  async function copy({ target }) {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(line);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected"; // a page from plain http has no clipboard
    }
  }
  const button = el("button", { type: "button", onclick: copy }, "Copy");
  return el("div", { class: "command" }, el("span", {}, purpose), code, button);
}

// Shows the first few items, and a button for the next ones.
function paged(tag, attributes, items, render, first, next = 200) {
  const list = el(tag, attributes);
  const more = el("button", { type: "button", class: "more", onclick: () => add(next)?.querySelector("summary, button").focus() });
  function add(count) {
    const nodes = items.slice(list.children.length, list.children.length + count).map(render);
    list.append(...nodes);
    const left = items.length - list.children.length;
    more.textContent = left > next ? `Show ${next} more of ${thousands(left)}` : `Show ${left} more`;
    more.hidden = left === 0;
    return nodes[0];
  }
  add(items.length <= first + 2 ? items.length : first);
  return [list, more];
}
