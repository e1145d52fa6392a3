// The top of the page: the headline, links to all that follows, and a card for each backend.

function heading() {
  const state = ["pass", "fail", "unavailable"][REPORT.status];
  const note = ({ text, gap }) => el("li", { class: gap && "gap" }, el("strong", {}, gap ? "Missing: " : "Note: "), text);
  return [
    el("p", { class: "quiet" }, "TFLite delegate conformance"),
    el("h1", {}, mark(state), el("span", {}, REPORT.headline)),
    paragraph(REPORT.coverage, { class: "coverage" }),
    REPORT.notes.length > 0 && paged(el("ul", { class: "notes" }), REPORT.notes, note, 2),
  ];
}

function contents() {
  const has = (kind) => REPORT.columns.some((column) => column[kind].length);
  const sections = [
    has("fault") && ["faults", "Faults"],
    has("known") && ["known", "Known failures"],
    REPORT.columns.length > 0 && ["operators", "Operators"],
    has("declined") && ["declined", "Declined cases"],
    ...REPORT.columns.map(({ support, number, label }) => support && [`support-${number}`, `What ${label} supports`]),
  ];
  const finding = (at, sign, title, text) => el("li", {}, sign, el("span", {}, link({ at }, {}, title), " ", prose(text)));
  const findings = [
    ...REPORT.articles.map((each, at) => finding(articleId(each, at), articleMark(each), each.title, each.finding)),
    ...FUZZED.map(({ number, label, generated }) => finding(`fuzzing-${number}`, mark(stateOf(tally(generated))), `Fuzzing of ${label}`, fuzzingText(generated))),
  ];
  return [
    findings.length > 0 && paged(el("ul", { class: "findings" }), findings, (item) => item, 4),
    el("ul", { class: "sections" }, sections.filter(Boolean).map(([at, name]) => el("li", {}, link({ at }, {}, name)))),
  ];
}

function backendCard({ label, profile, facts, results }) {
  const counts = tally(results);
  const present = ["pass", ...REPORT.verdicts.filter((verdict) => verdict !== "pass")].filter((verdict) => counts[verdict]);
  return el(
    "li",
    {},
    el("h2", {}, label, " ", profile && el("span", { class: "quiet" }, `profile ${profile}`)),
    el("div", { class: "bar", "aria-hidden": "true" }, present.map((verdict) => sized(el("span", { class: stateOfVerdict(verdict) }), counts[verdict] / results.length))),
    el("p", { class: "counts" }, present.map((verdict) => el("span", { class: WRONG.has(verdict) && "wrong" }, el("strong", {}, thousands(counts[verdict])), ` ${verdictWords(verdict)} `))),
    el("details", {}, el("summary", {}, "Where it ran"), definitions(Object.entries(facts))),
  );
}
