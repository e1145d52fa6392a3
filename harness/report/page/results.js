// The data. A result is a position in a column's arrays.

const embedded = (name) => JSON.parse(document.getElementById(name).textContent);
const REPORT = embedded("index");
const WRONG = new Set(["fail", "error", "crash", "timeout", "declined"]);
const LARGEST_SHARE = 1e9;

// What a cell can show: its mark and its meaning.
const STATES = {
  pass: ["✓", "all pass"],
  partly: ["◐", "some pass, the rest not run"],
  fail: ["✗", "wrong outputs"],
  broken: ["!", "error, crash, timeout or lost support"],
  not_judged: ["○", "not judged"],
  known: ["△", "known failures"],
  compiled: ["◇", "compiled, not run"],
  unsupported: ["–", "unsupported"],
  unavailable: ["?", "unavailable"],
  out_of_scope: ["∅", "out of scope"],
  left_out: ["·", "left out"],
};

function resultAt(column, position) {
  const [name, op, dtype] = REPORT.cases[column.cases[position]];
  const rank = parseInt(column.verdicts[position], 16); // the gravest is 0
  return { column, position, name, op, dtype, rank, verdict: REPORT.verdicts[rank], share: column.shares[position] };
}

const RESULTS = REPORT.columns.map((column) => column.cases.map((_, position) => resultAt(column, position)));
const resultsOf = (column) => RESULTS[REPORT.columns.indexOf(column)];

const CHUNKS = new Map(REPORT.chunks.map((key, number) => [key, `chunk-${number}`]));

function detailOf({ column, op, position }) {
  const key = `${REPORT.columns.indexOf(column)} ${op}`;
  if (typeof CHUNKS.get(key) === "string") CHUNKS.set(key, embedded(CHUNKS.get(key)));
  const { texts, details } = CHUNKS.get(key) ?? { texts: [], details: {} };
  const detail = details[position] ?? {};
  return { ...detail, message: texts[detail.message], reason: texts[detail.reason], observed: texts[detail.observed] };
}

function tally(results) {
  const counts = Object.fromEntries(REPORT.verdicts.map((verdict) => [verdict, 0]));
  for (const { verdict } of results) counts[verdict] += 1;
  return counts;
}

const stateOfVerdict = (verdict) => (WRONG.has(verdict) && verdict !== "fail" ? "broken" : verdict);

function stateOf(counts) {
  const gravest = REPORT.verdicts.find((verdict) => counts[verdict] > 0);
  if (counts.pass && (gravest === "unsupported" || (gravest === "pass" && counts.unavailable))) return "partly";
  return stateOfVerdict(gravest);
}

const tallyText = (counts) =>
  REPORT.verdicts.filter((verdict) => counts[verdict]).map((verdict) => `${thousands(counts[verdict])} ${verdict}`).join(", ");

const mark = (state) => el("span", { class: `mark ${state}`, "aria-hidden": "true" }, STATES[state][0]);

function shareText(share) {
  if (share >= LARGEST_SHARE) return "far outside";
  if (share > 1) return `${short(share)} × bound`;
  return share > 0 && share < 0.01 ? "<1% of bound" : `${Math.round(100 * share)}% of bound`;
}

function short(value) {
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-3 && size < 1e5)) return String(Number(value.toPrecision(size < 1000 ? 3 : 5)));
  return value.toExponential(1).replace(".0e", "e").replace("e+", "e");
}
