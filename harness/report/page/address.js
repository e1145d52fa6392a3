// The fragment of the page's address holds all that the reader has chosen, and the page is drawn from it.
//
//   q, verdict, type, hide                the filters; `hide` comes once for each hidden backend
//   on                                    the backend of the open drawer
//   fault, known, declined, cause, op+of  what the drawer lists: a group, or an operator in a type
//   case                                  the open case
//   at                                    the section to scroll to

const FILTER_KEYS = ["q", "verdict", "type", "hide"];

const address = () => new URLSearchParams(location.hash.slice(1));

// The present filters, with these keys added or replaced. An empty value leaves its key out.
function fragmentWith(changes = {}) {
  const present = address();
  const wanted = { ...Object.fromEntries(FILTER_KEYS.map((key) => [key, present.getAll(key)])), ...changes };
  const pairs = Object.entries(wanted).flatMap(([key, values]) => [values].flat().filter(Boolean).map((value) => [key, value]));
  return `#${new URLSearchParams(pairs)}`;
}

function go(changes, { replace = false } = {}) {
  const fragment = fragmentWith(changes);
  if (fragment !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"]({ visited: true }, "", fragment);
  render();
}

// A real link, so that it can be copied or opened in another tab.
function link(changes, attributes, ...children) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    scrollToSection();
  }
  return el("a", { ...attributes, href: fragmentWith(changes), onclick }, children);
}

function scrollToSection() {
  const section = document.getElementById(address().get("at") ?? "");
  if (section?.tagName === "DETAILS") {
    section.open = true;
    section.dispatchEvent(new Event("toggle")); // so that it has its rows before the page scrolls
  }
  if (!section) return;
  document.getElementById("operators")?.classList.add("measured"); // or it would change its height on the way
  section.scrollIntoView();
}
