// Puts the page together, and brings it into step with the address whenever that changes.

const [BAR, DRAWER] = [filterBar(), drawer()];
const NAVIGATION = el("nav", { "aria-label": "Contents" });
const FILTERED = el("div", { class: "filtered" });
const LOST = el("p", { class: "coverage", role: "alert", hidden: true }, "The link names a case or a fault that this report does not have.");
let applied = null;

// What the filters change is drawn again only if they have changed, so that a drawer leaves it as it was.
function render() {
  const filters = chosenFilters();
  if (filters.key !== applied?.key) {
    const left = new Map(REPORT.columns.map((column) => [column, filters.left(column.results)]));
    applied = { key: filters.key, count: [...left.values()].reduce((sum, { length }) => sum + length, 0) };
    refill(NAVIGATION, contents());
    refill(FILTERED, faults(filters), FUZZED.map((column) => fuzzing(column, filters)), knownFailures(filters), matrix(left), declinedCases(filters));
  }
  BAR.show(filters, applied.count);
  LOST.hidden = DRAWER.show(filters);
}

filled(document.querySelector("main"), {}, [
  el("header", {}, heading(), LOST, NAVIGATION),
  REPORT.columns.length > 0 && [el("ul", { class: "backends" }, REPORT.columns.map(backendCard)), el("div", {}, BAR.node, FILTERED)],
  REPORT.columns.map(supportTable),
  REPORT.articles.map(article),
  el("footer", { class: "quiet" }, `Written by tflite-harness ${REPORT.version} from ${REPORT.files.join(", ")}`),
  DRAWER.node,
]);
render();
scrollToSection();

addEventListener("pageshow", ({ persisted }) => persisted && render());
addEventListener("hashchange", () => {
  render();
  if (!history.state) scrollToSection(); // after Back, the browser restores the position itself
});
