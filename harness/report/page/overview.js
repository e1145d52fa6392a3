// All but the matrix: the headline, the backends, their faults, and sweeps and comparisons.

function heading() {
  const state = ["pass", "fail", "unavailable"][REPORT.status];
  const notes = REPORT.notes.map(({ text, gap }) => el("li", { class: gap && "gap" }, el("strong", {}, gap ? "Missing: " : "Note: "), text));
  return el(
    "header",
    {},
    el("p", { class: "quiet" }, "TFLite delegate conformance"),
    el("h1", {}, mark(state), el("span", {}, REPORT.headline)),
    notes.length > 0 && el("ul", { class: "notes" }, notes),
  );
}

function backendCard(column) {
  const results = resultsOf(column);
  const counts = tally(results);
  const present = ["pass", ...REPORT.verdicts.filter((verdict) => verdict !== "pass")].filter((verdict) => counts[verdict]);
  const facts = Object.entries(column.facts).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
  return el(
    "li",
    {},
    el("h2", {}, column.label, " ", el("span", { class: "quiet" }, column.profile)),
    el("div", { class: "bar", "aria-hidden": "true" }, present.map((verdict) => sized(el("span", { class: stateOfVerdict(verdict) }), counts[verdict] / results.length))),
    el("p", { class: "counts" }, present.map((verdict) => el("span", { class: WRONG.has(verdict) && "wrong" }, el("strong", {}, thousands(counts[verdict])), ` ${verdict} `))),
    el("details", {}, el("summary", {}, "Where it ran"), el("dl", {}, facts)),
  );
}

function groupRow({ column, group }) {
  const state = stateOfVerdict(resultsOf(column)[group.example].verdict);
  const button = el(
    "button",
    { type: "button", onclick: () => openGroup(column, group) },
    el("span", { class: "size" }, mark(state), thousands(group.members.length)),
    el("span", {}, el("strong", {}, group.label), el("small", {}, group.evidence)),
    el("span", {}, el("span", { class: "scope" }, group.scope), el("small", { class: "symptom" }, group.symptom)),
    el("span", { class: "quiet" }, column.label),
  );
  return el("li", {}, button);
}

function groupsOf(kind) {
  const groups = REPORT.columns.flatMap((column) => column[kind].map((group) => ({ column, group })));
  return groups.sort((a, b) => b.group.members.length - a.group.members.length);
}

function faults() {
  const list = (groups) => paged("ul", { class: "groups" }, groups, groupRow, 6);
  const [wrong, known] = [groupsOf("faults"), groupsOf("known")];
  return [
    wrong.length > 0 && el("section", { id: "faults" }, el("h2", {}, "Failures, by what they have in common"), list(wrong)),
    known.length > 0 && el("details", { id: "known" }, el("summary", {}, `Known failures, for ${counted(known.length, "reason")}`), list(known)),
  ];
}

function supportTable({ label, support }) {
  if (!support) return null;
  const [lines, grid] = support;
  return el("details", { class: "support" }, el("summary", {}, `What ${label} supports`), lines.map((text) => el("p", {}, text)), table(grid));
}

function article({ title, verdict, lines, passages, command: line, plots }) {
  const passage = ([name, message, rows]) => el("div", {}, name && el("h3", {}, name), message && el("pre", {}, message), rows && table(rows));
  return el(
    "article",
    {},
    el("h2", {}, mark(verdict === "not judged" ? "unavailable" : stateOfVerdict(verdict)), el("span", {}, `${title}: ${verdict}`)),
    lines.map((text) => el("p", {}, text)),
    plots.length > 0 && el("div", { class: "plots" }, plots.map(plot)),
    passages.map(passage),
    command("Rerun", line),
  );
}
