filled(document.querySelector("main"), {}, [
  heading(),
  REPORT.columns.length > 0 && [el("ul", { class: "backends" }, REPORT.columns.map(backendCard)), ...faults(), ...REPORT.columns.map(supportTable), matrix()],
  REPORT.articles.map(article),
  el("footer", { class: "quiet" }, `Written by tflite-harness ${REPORT.version} from ${REPORT.files.join(", ")}`),
  DRAWER,
]);
