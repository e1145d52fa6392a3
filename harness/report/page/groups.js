// The lists of groups: faults by severity, known failures, declined cases, and the causes that fuzzing found.

const FIRST_FAULTS = [20, 6, 4]; // that show without a click, for each severity

// The first of each backend come before the second of any.
const groupsOf = (kind, columns = REPORT.columns) => columns.flatMap((column) => column[kind]).sort((a, b) => a.rank - b.rank);

// Each with the members that the filters leave, if any.
const fitting = (groups, filters) => groups.map((group) => ({ group, left: filters.left(group.members) })).filter(({ left }) => left.length);

function groupRow({ group, left }) {
  const { kind, title, scope, evidence, members, column } = group;
  const state = kind === "fault" ? `severity-${group.severity}` : stateOfVerdict(members[0].verdict);
  const facts = [scope, evidence].filter(Boolean).join(" · ");
  return el(
    "li",
    {},
    link(
      groupAddress(group, left),
      {},
      el("span", { class: `mark ${state}`, "aria-hidden": "true" }, STATES[stateOfVerdict((group.example ?? members[0]).verdict)][0]),
      el("span", { class: "what" }, el("strong", {}, prose(title)), facts && el("small", {}, prose(facts))),
      el("span", { class: "size quiet" }, REPORT.columns.length > 1 && el("b", {}, column.label), el("span", {}, someOf(left.length, members.length, kind === "cause" ? "graph" : "case"))),
    ),
  );
}

const groupList = (shown, first) => (shown.length ? paged(el("ul", { class: "groups" }), shown, groupRow, first) : el("p", { class: "quiet" }, "None fits the filters."));

function faults(filters) {
  const all = groupsOf("fault");
  const shown = fitting(all, filters);
  function ofSeverity({ word, meaning }, severity) {
    const [own, total] = [shown.filter(({ group }) => group.severity === severity), all.filter((group) => group.severity === severity).length];
    return own.length > 0 && [el("h3", {}, someOf(own.length, total, `${word} fault`), " ", el("span", { class: "quiet" }, meaning)), groupList(own, FIRST_FAULTS[severity])];
  }
  return all.length > 0 && el("section", { id: "faults" }, el("h2", {}, "Faults, gravest first"), shown.length ? REPORT.severities.map(ofSeverity) : groupList([]));
}

function knownFailures(filters) {
  const all = groupsOf("known");
  return all.length > 0 && el("section", { id: "known" }, el("h2", {}, "Known failures ", el("span", { class: "quiet" }, "by their reason")), groupList(fitting(all, filters), 3));
}

function declinedCases(filters) {
  const all = groupsOf("declined");
  const shown = fitting(all, filters).sort((a, b) => b.left.length - a.left.length);
  const about = "The backend did not take these models, or left a node to the runtime. Their verdict is unsupported, which is neither a fault nor a pass.";
  return all.length > 0 && el("section", { id: "declined" }, el("h2", {}, "Declined cases ", el("span", { class: "quiet" }, "by what they share")), el("p", { class: "quiet" }, about), groupList(shown, 8));
}

const FUZZED = REPORT.columns.filter(({ generated }) => generated.length);
const fuzzingText = (generated) => `${counted(generated.length, "generated graph")}: ${tallyText(tally(generated))}.`;

function fuzzing(column, filters) {
  return el(
    "section",
    { id: `fuzzing-${column.number}` },
    el("h2", {}, `Fuzzing of ${column.label}`),
    el("p", {}, fuzzingText(column.generated), column.cause.length > 0 && " The wrong ones are listed by the smallest part that still fails."),
    column.cause.length > 0 && groupList(fitting(column.cause, filters), 8),
  );
}
