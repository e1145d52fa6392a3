// The search and the other filters: their controls, and which results they leave.

const squeezed = (text) => text.toLowerCase().replaceAll("_", ""); // so that conv2d finds CONV_2D
const OPERATOR_WORDS = new Set(REPORT.kinds.map(([op]) => squeezed(op)));
const PRESENT_VERDICTS = REPORT.verdicts.filter((_, rank) => REPORT.columns.some(({ verdicts }) => verdicts.includes(rank.toString(16))));

function remembered(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? within(known, key, () => compute(key));
}

const nameText = remembered(squeezed);
const verdictText = (verdict) => `${verdictWords(verdict)} ${WRONG.has(verdict) ? "wrong" : verdict === "unsupported" ? "declined" : ""}`;
const groupText = remembered(({ title, condition, symptom, severity, kind }) =>
  squeezed([title, condition, symptom, kind === "fault" && REPORT.severities[severity].word].filter(Boolean).join(" ")),
);

// The name of a type or of an operator means only that: int8 is not in uint8, and PACK is not in Xnnpack.
function wordTest(word) {
  const spellings = (type) => [type, abbreviated(type)].flatMap((text) => [text, text.replace(/^q/, "")]);
  const types = new Set(TYPES.filter((type) => spellings(type).includes(word)));
  if (types.size) return ({ type }) => types.has(type);
  const inName = ({ name, op }) => nameText(name).includes(word) || nameText(op).includes(word);
  if (OPERATOR_WORDS.has(word)) return inName;
  const inVerdict = remembered((verdict) => squeezed(`${verdict} ${verdictText(verdict)}`).includes(word));
  const inColumn = remembered(({ label }) => squeezed(label).includes(word));
  const inGroup = remembered((group) => group !== null && groupText(group).includes(word));
  return (result) => inVerdict(result.verdict) || inColumn(result.column) || inGroup(result.group) || inName(result);
}

// A value that this report does not have is ignored, so that the controls show just what is applied.
function chosenFilters() {
  const given = address();
  const oneOf = (key, choices) => (choices.includes(given.get(key)) ? given.get(key) : "");
  const [q, verdict, type] = [given.get("q") ?? "", oneOf("verdict", ["wrong", ...PRESENT_VERDICTS]), oneOf("type", TYPES)];
  const hide = REPORT.columns.map(({ label }) => label).filter((label) => given.getAll("hide").includes(label));
  const words = squeezed(q).split(/[\s,;:()]+/).filter(Boolean);
  const tests = [
    hide.length > 0 && ((result) => !hide.includes(result.column.label)),
    verdict && ((result) => (verdict === "wrong" ? WRONG.has(result.verdict) : result.verdict === verdict)),
    type && ((result) => result.type === type),
    ...words.map(wordTest),
  ].filter(Boolean);
  const left = (results) => (tests.length ? results.filter((result) => tests.every((test) => test(result))) : results);
  return { q, verdict, type, hide, words, left, active: tests.length > 0, key: JSON.stringify([q, verdict, type, hide]) };
}

const someOf = (count, total, noun) => (count < total ? `${thousands(count)} of ` : "") + counted(total, noun);

function filterBar() {
  let pending = null;
  let typing = false; // the letters of one search are one step for Back
  function apply({ typed = false } = {}) {
    clearTimeout(pending);
    const hide = REPORT.columns.filter((_, at) => !boxes[at].checked).map(({ label }) => label);
    go({ q: search.value, verdict: verdict.value, type: type.value, hide }, { replace: typed && typing });
    typing = typed;
  }
  function oninput() {
    clearTimeout(pending);
    pending = setTimeout(apply, 150, { typed: true });
  }
  // Without autocomplete="off", a browser puts old values back into the controls after Back.
  const control = (tag, attributes, ...children) => el(tag, { autocomplete: "off", ...attributes }, children);
  const choice = (name, options) => control("select", { "aria-label": name, onchange: () => apply() }, options.map(([value, text]) => el("option", { value }, text)));
  const search = control("input", { type: "search", placeholder: "Search: i8 conv, nan, crash", "aria-label": "Search", oninput, onblur: () => (typing = false) });
  const verdict = choice("Verdict", [["", "Every verdict"], ["wrong", "Wrong in any way"], ...PRESENT_VERDICTS.map((each) => [each, capitalized(verdictWords(each))])]);
  const type = choice("Type", [["", "Every type"], ...TYPES.map((each) => [each, each])]);
  const boxes = REPORT.columns.map(() => control("input", { type: "checkbox", onchange: () => apply() }));
  const status = el("span", { role: "status", class: "quiet" });
  const clear = el("button", { type: "button", onclick: () => go({ q: "", verdict: "", type: "", hide: [] }) }, "Clear filters");
  const total = REPORT.columns.reduce((sum, { results }) => sum + results.length, 0);

  function show(filters, count) {
    clearTimeout(pending);
    typing = false;
    if (search.value !== filters.q) search.value = filters.q;
    [verdict.value, type.value] = [filters.verdict, filters.type];
    boxes.forEach((box, at) => (box.checked = !filters.hide.includes(REPORT.columns[at].label)));
    status.textContent = someOf(count, total, "result");
    clear.hidden = !filters.active;
  }
  const backends = boxes.length > 1 && boxes.map((box, at) => el("label", {}, box, REPORT.columns[at].label));
  return { node: el("div", { class: "filters", role: "search" }, search, verdict, type, backends, status, clear), show };
}
