// All that is known of one result: its message, its model, its wrong elements with their inputs, and commands.

const VALUES_IN_A_LINE = 8;

// The index of the value at this place among those of a box, in row-major order.
function indexIn(box, place) {
  const index = [];
  for (const [start, stop] of [...box].reverse()) {
    index.unshift(start + (place % (stop - start)));
    place = Math.floor(place / (stop - start));
  }
  return index;
}

function boxText(box, shape) {
  const axis = ([start, stop], at) => (stop - start === 1 ? start : stop - start === shape[at] ? ":" : `${start}:${stop}`);
  return `[${box.map(axis).join(", ")}]`;
}

function inputValues({ name, session, run, shape, needed, shown, values, summary }, severalSessions) {
  const sizeOf = (box) => box.reduce((size, [start, stop]) => size * (stop - start), 1);
  const [texts, total] = [values ? values.split(" ") : [], shape.reduce((a, b) => a * b, 1)];
  const marked = sizeOf(needed) < sizeOf(shown);
  const cells = texts.map((text, place) => {
    const index = indexIn(shown, place);
    const isNeeded = marked && index.every((at, axis) => at >= needed[axis][0] && at < needed[axis][1]);
    return el(isNeeded ? "mark" : "span", { title: `[${index.join(", ")}]`, class: /nan|inf/.test(text) && "special" }, text);
  });
  // A line holds one row of the tensor, where that fits.
  const lengths = shown.map(([start, stop]) => stop - start).filter((length) => length > 1);
  const step = lengths.length > 1 && lengths.at(-1) <= VALUES_IN_A_LINE ? lengths.at(-1) : cells.length;
  const lines = Array.from({ length: cells.length && Math.ceil(cells.length / step) }, (_, at) => el("div", {}, cells.slice(at * step, (at + 1) * step)));
  const grid = el("div", { class: step < cells.length ? "values rows" : "values" }, lines);
  grid.style.setProperty("--digits", Math.max(0, ...texts.map((text) => text.length)));
  const facts = [
    run === null ? "constant" : `as fed in run ${run + 1}${severalSessions ? ` of session ${String.fromCharCode(65 + session)}` : ""}`,
    `shape ${shapeText(shape)}`,
    texts.length < sizeOf(shown) && `the first ${texts.length} of ${thousands(sizeOf(shown))} values`,
    marked && `${boxText(needed, shape)} is marked`,
    summary,
  ];
  const title = el("b", {}, name + (sizeOf(shown) < total ? boxText(shown, shape) : ""));
  return el("div", { class: "input" }, el("p", {}, title, " ", el("span", { class: "quiet" }, prose(facts.filter(Boolean).join(" · ")))), grid);
}

// A failure's share is that of the output whose elements follow. Other runs may be further out.
function shareSentence({ verdict, share }, { worst, plot: plotted, wrong_output: shown, largest }) {
  if (share === null) return null;
  if (verdict === "pass") return `Every output is within the bound. The largest error uses ${short(100 * share)}% of it.`;
  if (!worst || share <= 1) return null;
  const amount = (value) => (value >= LARGEST_SHARE ? "far outside the bound" : `${short(value)} times the bound`);
  if (!shown && !plotted) return `The largest error of all its runs is ${amount(share)}.`;
  return `The largest error of this output in this run is ${amount(share)}.` + (largest > share ? ` In another run or output it is ${amount(largest)}.` : "");
}

function caseDetail(result, detail, listedGroup) {
  const { name, verdict, column, group } = result;
  const { message, reason, observed, worst, plot: plotted, commands, graphs = [], inputs = [], wrong_output: shown, nodes } = detail;
  const [rerun, repro] = commands ?? [`tflite-harness run ${column.flags} --case ${name}`, !column.flags.startsWith("--device") && `tflite-harness repro ${name} ${column.flags}`];
  const isWrong = WRONG.has(observed ?? verdict);
  const part = (title, ...children) => el("div", {}, el("h3", {}, title), children);
  const severalSessions = graphs[0]?.title.startsWith("Session");
  return el(
    "div",
    { class: "detail" },
    group && group !== listedGroup && group.kind !== "known" && el("p", {}, group.kind === "declined" ? "Declined: " : "Fault: ", link(groupAddress(group), {}, group.title)),
    reason && el("p", {}, el("strong", {}, `Known (${observed ?? "not a pass"}): `), reason),
    verbatim(message),
    paragraph(shareSentence(result, detail)),
    graphs.map((graph, at) => graphPicture(graph, shown?.session === at ? shown.output : null)),
    isWrong && !graphs.length && paragraph("The results file has no model of this case. Rerun it to get one.", { class: "quiet" }),
    nodes && part("Its nodes", nodes.map(verbatim)),
    worst && part(["The worst elements ", el("span", { class: "quiet" }, "The bound is the largest error that is allowed there.")], table(worst)),
    inputs.length > 0 && part(worst ? `The inputs of element ${worst[1][0][0]}` : "The inputs", inputs.map((input) => inputValues(input, severalSessions))),
    plotted && plot(plotted),
    command("Rerun", rerun),
    isWrong && repro && command("Reduce", repro),
  );
}
