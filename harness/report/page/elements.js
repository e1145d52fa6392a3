// Building blocks. A string always becomes a text node, never markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(node, ...children) {
  node.replaceChildren();
  return filled(node, {}, children);
}

const thousands = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (count, noun) => `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A line could otherwise end inside 1.5e-07.
const prose = (text) => text.split(/(-?\b\d[\d.]*e[-+]\d+)/).map((part, at) => (at % 2 ? el("span", { class: "whole" }, part) : part));
const paragraph = (text, attributes = {}) => text && el("p", attributes, prose(text));
const verbatim = (text) => text && el("pre", {}, prose(text));
const definitions = (pairs) => el("dl", {}, pairs.map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, prose(value))]));

function within(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

function sized(node, share) {
  node.style.width = `${100 * Math.min(1, share)}%`;
  return node;
}

// Draws once the node has a width, and again when that changes.
function whenSized(node, draw) {
  let drawn = 0;
  new ResizeObserver(() => {
    const width = node.clientWidth;
    if (width && width !== drawn) requestAnimationFrame(() => draw(width));
    drawn = width;
  }).observe(node);
  return node;
}

// A page from plain http has no clipboard, and then `select` lets the user copy the text.
function copyButton(name, text, select) {
  let timer;
  async function onclick() {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = "Copied";
    } catch {
      select();
      button.textContent = "Selected";
    }
    clearTimeout(timer);
    timer = setTimeout(() => (button.textContent = name), 1500);
  }
  const button = el("button", { type: "button", class: "copy", "aria-live": "polite", onclick }, name);
  return button;
}

function command(purpose, line) {
  if (!line) return null;
  const code = el("code", {}, line.split(/( )/).map((word) => (word === " " ? word : el("span", {}, word))));
  const button = copyButton("Copy", () => line, () => getSelection().selectAllChildren(code));
  return el("div", { class: "command" }, el("span", {}, purpose), code, button);
}

// Puts the first few items into `list`. Returns it with a button for the next ones.
function paged(list, items, render, first, next = 200) {
  const more = el("button", { type: "button", class: "more", onclick: () => add(next)?.querySelector("summary, a")?.focus() });
  function add(count) {
    const nodes = items.slice(list.children.length, list.children.length + count).map((item) => render(item));
    list.append(...nodes);
    const left = items.length - list.children.length;
    more.textContent = left > next ? `Show ${next} more of ${thousands(left)}` : `Show ${left} more`;
    more.hidden = left === 0;
    return nodes[0];
  }
  add(items.length <= first + 2 ? items.length : first);
  return [list, more];
}
