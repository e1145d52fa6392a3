// Sweeps, comparisons and reproducers.

const articleId = ({ kind }, at) => `${kind}-${at + 1}`;
const articleMark = ({ verdict }) => mark(Object.hasOwn(STATES, stateOfVerdict(verdict)) ? stateOfVerdict(verdict) : "not_judged");

function article(contents, at) {
  const { title, verdict, finding, lines, passages, command: line, plots, columns } = contents;
  const explained = (grid) => Object.entries(columns).filter(([heading]) => grid?.[0].includes(heading));
  const firstExplained = passages.find(([, , grid]) => explained(grid).length);
  function passage(each) {
    const [name, message, grid] = each;
    const sortable = explained(grid).length > 0;
    const hint = sortable && el("span", { class: "quiet" }, " Click a heading to sort.");
    return el("div", {}, name && el("h3", {}, name, hint), verbatim(message), each === firstExplained && definitions(explained(grid)), grid && table(grid, { sortable }));
  }
  return el(
    "article",
    { id: articleId(contents, at) },
    el("h2", {}, articleMark(contents), el("span", {}, `${title}: ${verdictWords(verdict)}`)),
    lines.map((text) => paragraph(text, { class: text === finding && "finding" })),
    command("Rerun", line),
    plots.length > 0 && el("div", { class: "plots" }, plots.map(plot)),
    passages.map(passage),
  );
}
