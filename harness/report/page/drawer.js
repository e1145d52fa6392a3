// The panel that lists the cases of a cell or of a group. One of them is open, and the address names it.

const CASES_IN_A_PAGE = 100;
const NOT_RUN = ["unsupported", "unavailable", "out_of_scope", "left_out"]; // what passes says more than these

const gravestFirst = (a, b) => NOT_RUN.indexOf(a.verdict) - NOT_RUN.indexOf(b.verdict) || a.rank - b.rank || (b.share ?? 0) - (a.share ?? 0) || a.position - b.position;
const firstOf = (results) => results.reduce((first, result) => (gravestFirst(result, first) < 0 ? result : first));

function groupAddress({ column, kind, key, example, members }, left = members) {
  return { on: column.label, [kind]: key, case: (left.includes(example) ? example : firstOf(left)).name };
}

const cellAddress = ({ column, op, type, name }) => ({ on: column.label, op, of: type, case: name });

// What the address asks for, or null if this report lacks it. A case alone stands for its group, or else its cell.
function listingFor(given) {
  const named = (column) => column.results.find(({ name }) => name === given.get("case"));
  const column = REPORT.columns.find((each) => (given.has("on") ? each.label === given.get("on") : named(each)));
  if (!column) return null;
  const open = given.has("case") ? named(column) : undefined;
  const asked = GROUP_KINDS.flatMap((kind) => column[kind].filter(({ key }) => key === given.get(kind)))[0];
  const group = asked ?? (given.has("op") ? null : open?.group);
  if (group) {
    const { title, kind, key, members, example, exceptions } = group;
    const severity = kind === "fault" && REPORT.severities[group.severity];
    const facts = [
      ["Backend", column.label],
      ["Severity", severity && `${severity.word}: ${severity.meaning}`],
      ["When", kind === "fault" && group.condition],
      ["Where", group.scope],
      ["Evidence", group.evidence],
    ];
    return { title: kind === "declined" ? `Declined: ${title}` : title, facts, results: members, example, exceptions, group, open, place: { on: column.label, [kind]: key } };
  }
  const [op, type] = [given.get("op") ?? open?.op, given.get("of") ?? open?.type ?? ""];
  const results = column.results.filter((result) => result.op === op && result.type === type);
  if (!results.length) return null;
  return { title: `${op} ${type} on ${column.label}`, facts: [["Profile", column.profile]], results, exceptions: [], open, place: { on: column.label, op, of: type } };
}

function drawer() {
  let pressed = null; // a selection of text that ends on the backdrop is a click there too
  const dialog = el("dialog", {
    "aria-labelledby": "drawer-title",
    onpointerdown: ({ target }) => (pressed = target),
    onclick: ({ target }) => target === dialog && pressed === dialog && go({}),
    oncancel: (event) => event.cancelable && (event.preventDefault(), go({})),
    onclose: () => drawn && !dialog.open && go({}),
  });
  let drawn = null; // says what is listed
  let rows = new Map();

  function caseRow(result, place) {
    const { name, verdict, share } = result;
    const meter = el("span", { class: share > 1 ? "meter over" : "meter" }, sized(el("span"), share ?? 0));
    const amount = share !== null && (verdict === "pass" || share > 1) ? [el("span", {}, shareText(share)), meter] : [];
    function onclick(event) {
      event.preventDefault();
      if (!getSelection().containsNode(event.currentTarget, true) || getSelection().isCollapsed) go({ ...place, case: row.open ? "" : name });
    }
    const parts = [el("span", { class: "name" }, name), el("span", { class: "verdict" }, verdictWords(verdict)), el("span", { class: "share" }, amount)];
    const row = el("details", {}, el("summary", { onclick }, mark(stateOfVerdict(verdict)), parts));
    rows.set(result, row);
    return row;
  }

  function list({ title, facts, results, example, exceptions, open, place }, filters) {
    const left = filters.left(results);
    const sorted = [...left].sort((a, b) => (b === example) - (a === example) || gravestFirst(a, b));
    // A link's case must be among the first, whatever the filters say.
    const listed = open && ![...sorted.slice(0, CASES_IN_A_PAGE), ...exceptions.slice(0, CASES_IN_A_PAGE)].includes(open) ? [open, ...sorted.filter((each) => each !== open)] : sorted;
    const cases = (items) => paged(el("div", { class: "cases" }), items, (result) => caseRow(result, place), CASES_IN_A_PAGE);
    const field = el("input", { readonly: true, hidden: true, "aria-label": "Link" });
    const buttons = [
      copyButton("Copy link", () => location.href, () => Object.assign(field, { hidden: false, value: location.href }).select()),
      el("button", { type: "button", onclick: () => go({}) }, "Close"),
    ];
    if (location.protocol === "file:") buttons[0].title = "Send this file with the link. The part from the # on opens this view in any copy of it.";
    const hidden = results.length - left.length;
    const count = [tallyText(tally(left)), hidden > 0 && `the filters hide ${thousands(hidden)}`].filter(Boolean).join("; ");
    rows = new Map();
    const passes = exceptions.length > 0 && [el("h3", {}, "Such cases that pass"), cases(exceptions)];
    const header = el("header", {}, el("h2", { id: "drawer-title" }, title), el("div", { class: "buttons" }, buttons), field);
    // The sheet takes the focus, so that the arrow keys and Page Down scroll it.
    const sheet = el("div", { class: "sheet", tabindex: -1 }, header, el("div", { class: "body" }, definitions([...facts, ["Cases", count]]), cases(listed), passes));
    dialog.replaceChildren(sheet);
    if (!dialog.open) dialog.showModal();
    sheet.focus();
  }

  async function expand({ open, group }) {
    const row = rows.get(open);
    for (const other of rows.values()) other.open = other === row;
    if (row?.children.length === 1) {
      const waiting = row.appendChild(el("div"));
      waiting.replaceWith(caseDetail(open, await detailOf(open), group));
    }
    if (!row?.open || !row.isConnected) return;
    const sheet = dialog.firstChild;
    const gap = row.getBoundingClientRect().top - sheet.firstChild.offsetHeight; // below the header
    if (gap < 0 || (gap > innerHeight / 3 && row.previousSibling)) sheet.scrollBy(0, gap);
  }

  // Returns false if the address names something that this report lacks.
  function show(filters) {
    const given = address();
    const wanted = given.has("on") || given.has("case");
    const listing = wanted ? listingFor(given) : null;
    if (!listing) {
      drawn = null;
      dialog.close();
      return !wanted;
    }
    const key = JSON.stringify([listing.place, filters.key]);
    if (key !== drawn || (listing.open && !rows.has(listing.open))) list(listing, filters);
    drawn = key;
    expand(listing);
    return !given.has("case") || listing.open !== undefined;
  }
  return { node: dialog, show };
}
