// The data. In the page's JSON a result is a position in a column's arrays.

const REPORT = JSON.parse(document.getElementById("index").textContent);
const WRONG = new Set(["fail", "error", "crash", "timeout", "declined"]);
const LARGEST_SHARE = 1e9;
const GROUP_KINDS = ["cause", "declined", "known", "fault"];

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

// Each column gets its `results`, and each group gets results in place of positions, and a `key` for links.
for (const [number, column] of REPORT.columns.entries()) {
  const results = column.cases.map((at, position) => {
    const [op, type] = REPORT.kinds[REPORT.kindOf[at]];
    const rank = parseInt(column.verdicts[position], 16); // the gravest is 0
    return { column, position, name: REPORT.names[at], op, type, rank, verdict: REPORT.verdicts[rank], share: column.shares[position], group: null };
  });
  const resolved = (positions = []) => positions.map((position) => results[position]);
  Object.assign(column, { number, results, generated: resolved(column.generated) });
  for (const kind of GROUP_KINDS) {
    for (const [rank, group] of column[kind].entries()) {
      const example = results[group.example];
      Object.assign(group, { kind, column, rank, example, key: example?.name ?? group.title, members: resolved(group.members), exceptions: resolved(group.exceptions) });
      for (const result of group.members) result.group = group;
    }
  }
}

// The details are at the end of the file, so that the page shows before they have arrived.
const ARRIVED = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const CHUNKS = new Map();

async function unpacked(number) {
  if (number < 0) return {};
  await ARRIVED;
  const bytes = Uint8Array.from(atob(document.getElementById(`chunk-${number}`).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

async function detailOf({ column, op, position }) {
  const key = `${column.number} ${op}`;
  const details = await within(CHUNKS, key, () => unpacked(REPORT.chunks.indexOf(key)));
  return details[position] ?? {};
}

const TYPE_ORDER = ["float32", "float16", "float64", "qint8", "quint8", "qint16", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"];
const typeRank = (type) => (TYPE_ORDER.includes(type) ? TYPE_ORDER.indexOf(type) : TYPE_ORDER.length);
const sortedTypes = (types) => [...types].sort((a, b) => typeRank(a) - typeRank(b) || (a < b ? -1 : 1));
const abbreviated = (type) => type.replace(/^(q?)(?:(f)loat|(u)int|(i)nt|(c)omplex)(?=\d)/, "$1$2$3$4$5");
const TYPES = sortedTypes(new Set(REPORT.kinds.map(([, type]) => type)));
const verdictWords = (verdict) => verdict.replaceAll("_", " ");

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
  REPORT.verdicts.filter((verdict) => counts[verdict]).map((verdict) => `${thousands(counts[verdict])} ${verdictWords(verdict)}`).join(", ");

const mark = (state) => el("span", { class: `mark ${state}`, "aria-hidden": "true", title: STATES[state][1] }, STATES[state][0]);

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
