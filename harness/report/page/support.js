// The table of what a backend supports. It describes the backend and not the cases, so no filter changes it.

function supportRow([ops, types, limits, pass, wrong]) {
  const cell = (heading, kind, ...children) => el("td", { class: kind, "data-heading": heading }, children);
  const typeList = sortedTypes(types.split(", ")).map((type) => [el("span", { class: "chip" }, type), " "]);
  const limitList = limits ? el("ul", {}, limits.split("; ").map((limit) => el("li", {}, prose(limit)))) : el("span", { class: "quiet" }, "none");
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, ops),
    cell("Types", null, typeList),
    cell("Limits", null, limitList),
    cell("Cases right", "number", pass),
    cell("Cases wrong", wrong === "0" ? "number quiet" : "number wrong", wrong),
  );
}

// Its rows are made when it first opens.
function supportTable({ label, number, support, profile }) {
  if (!support) return null;
  const [lines, [, rows]] = support;
  function ontoggle() {
    if (section.children.length > 1) return;
    const headings = ["Operators", "Types", "Limits", "Cases right", "Cases wrong"].map((text, at) => el("th", { scope: "col", class: at > 2 && "number" }, text));
    const key = `A row holds for models that are within all of its limits. A q marks a quantized type. The cases were judged by the profile ${profile}.`;
    filled(section, {}, [paragraph(lines.join(" ")), paragraph(key), el("table", {}, el("thead", {}, el("tr", {}, headings)), el("tbody", {}, rows.map(supportRow)))]);
  }
  const ops = new Set(rows.flatMap(([names]) => names.split(", ")));
  const count = !ops.has("every operator") && el("span", { class: "quiet" }, counted(ops.size, "operator"));
  const section = el("details", { class: "support", id: `support-${number}`, ontoggle }, el("summary", {}, `What ${label} supports `, count));
  return section;
}
