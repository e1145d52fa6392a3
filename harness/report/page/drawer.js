// The panel that lists the cases of a cell or of a group.

const DRAWER = el("dialog", { "aria-labelledby": "drawer-title", onclick: ({ target }) => target === DRAWER && DRAWER.close() });

const gravestFirst = (a, b) => a.rank - b.rank || (b.share ?? 0) - (a.share ?? 0) || a.position - b.position;

// The details are at the end of the file, so that the page shows before they have arrived.
const ARRIVED = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

async function openDrawer({ title, lines, results, first, exceptions = [] }) {
  await ARRIVED;
  // What passes says more than what was not run.
  const order = (result) => ["unsupported", "unavailable", "out_of_scope", "left_out"].indexOf(result.verdict);
  const sorted = [...results].sort((a, b) => (b === first) - (a === first) || order(a) - order(b) || gravestFirst(a, b));
  const list = (items) => paged("div", { class: "cases" }, items, caseRow, 100);
  const close = el("button", { type: "button", autofocus: true, onclick: () => DRAWER.close() }, "Close");
  const header = el("header", {}, el("div", {}, el("h2", { id: "drawer-title" }, title), lines.map((line) => line && el("p", {}, line))), close);
  const passes = exceptions.length > 0 && [el("h3", {}, "Such cases that pass"), list(exceptions)];
  DRAWER.replaceChildren(el("div", { class: "sheet" }, header, el("div", { class: "body" }, list(sorted), passes)));
  DRAWER.querySelector("summary").click();
  DRAWER.showModal();
}

function caseRow(result) {
  const { name, verdict, share } = result;
  const meter = el("span", { class: share > 1 ? "meter over" : "meter" }, sized(el("span"), share ?? 0));
  const amount = share !== null && (verdict === "pass" || share > 1) ? [el("span", {}, shareText(share)), meter] : [];
  const summary = el(
    "summary",
    { onclick: () => row.children.length === 1 && row.append(caseDetail(result)) },
    mark(stateOfVerdict(verdict)),
    el("span", { class: "name" }, name),
    el("span", { class: "verdict" }, verdict),
    el("span", { class: "share" }, amount),
  );
  const row = el("details", {}, summary);
  return row;
}

function caseDetail(result) {
  const { name, verdict, share, column } = result;
  const { message, reason, observed, worst, plot: data, commands } = detailOf(result);
  const [rerun, repro] = commands ?? [`tflite-harness run ${column.flags} --case ${name}`, !column.flags.startsWith("--device") && `tflite-harness repro ${name} ${column.flags}`];
  return el(
    "div",
    { class: "detail" },
    reason && el("p", {}, el("strong", {}, `Known (${observed ?? "not a pass"}): `), reason),
    message && el("pre", {}, message),
    verdict === "pass" && share !== null && el("p", {}, `Every output is within the bound. The largest error uses ${short(100 * share)}% of it.`),
    worst && table(worst),
    data && plot(data),
    command("Rerun", rerun),
    WRONG.has(observed ?? verdict) && repro && command("Reduce", repro),
  );
}

function openGroup(column, group) {
  const results = resultsOf(column);
  openDrawer({
    title: `${column.label}: ${group.label}`,
    lines: [group.scope, [counted(group.members.length, "case"), group.symptom, group.evidence].filter(Boolean).join(" · ")],
    results: group.members.map((position) => results[position]),
    first: results[group.example],
    exceptions: group.exceptions.map((position) => results[position]),
  });
}
