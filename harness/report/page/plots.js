// Plots in SVG. Dots are inside the bound and crosses outside it, so that colour adds nothing.

const FRAME = { height: 220, left: 46, right: 14, top: 16, bottom: 40 };
const SPECIALS = ["-inf", "inf", "nan"];
const SLOT = 34; // the room for one of those on the x axis
const HIGHEST = 1e8; // anything larger is drawn on a line of its own

const cross = (x, y, size) => `M${x - size} ${y - size}l${2 * size} ${2 * size}m0 ${-2 * size}l${-2 * size} ${2 * size}`;
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const rule = (x1, y1, x2, y2, kind = "rule") => svg("line", { x1, y1, x2, y2, class: kind });

function roundTicks(low, high, count) {
  if (low === high) return [low];
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.min(2 * count, Math.floor(high / step) - first + 1);
  return Array.from({ length }, (_, at) => Number(((first + at) * step).toPrecision(12)));
}

// Linear; or by orders of magnitude on either side of 0; or, for clusters far apart, one step for each value.
function inputScale(values, from, to) {
  const sorted = [...new Set(values)].sort((a, b) => a - b);
  const [low, high] = [sorted[0], sorted.at(-1)];
  const room = Math.max(2, Math.floor((to - from) / 70)); // for so many labels
  const scaled = (warp) => (x) =>
    low === high ? (from + to) / 2 : from + ((to - from) * (warp(x) - warp(low))) / (warp(high) - warp(low));
  const sizes = values.map(Math.abs).filter(Boolean).sort((a, b) => a - b);
  const logarithmic = sizes.length > 2 && sizes.at(-1) / sizes[sizes.length >> 2] > 200;
  const [least, most] = [sizes[0], sizes.at(-1)].map(Math.log10);
  const floor = least - Math.max(0.3, (most - least) / 30);
  const magnitude = (x) => (x ? Math.sign(x) * Math.max(0, Math.log10(Math.abs(x)) - floor) : 0);
  const place = scaled(logarithmic ? magnitude : (x) => x);

  if (sorted.length > 7 && sorted.some((x, at) => at && place(x) - place(sorted[at - 1]) > (to - from) / 4)) {
    const ticks = sorted.filter((_, at) => at % Math.ceil(sorted.length / room) === 0);
    return { place: scaled((x) => sorted.indexOf(x)), ticks: ticks.map((x) => [x, short(x)]), note: ", sorted and not to scale" };
  }
  if (!logarithmic) return { place, ticks: roundTicks(low, high, room).map((x) => [x, tickText(x)]) };
  const decade = (to - from) / (magnitude(high) - magnitude(low));
  const stride = [1, 2, 5, 10, 20, 50, 100].find((each) => each * decade > 46) ?? 200;
  const ticks = low <= 0 && high >= 0 ? [0] : [];
  for (let exponent = Math.ceil(floor / stride) * stride; exponent <= most; exponent += stride) {
    for (const x of [Number(`1e${exponent}`), Number(`-1e${exponent}`)]) {
      if (x >= low && x <= high && ticks.every((tick) => Math.abs(place(tick) - place(x)) > 42)) ticks.push(x);
    }
  }
  return { place, ticks: ticks.map((x) => [x, short(x)]) };
}

const tickText = (x) => (x === 0 || (Math.abs(x) < 1e7 && Math.abs(x) >= 1e-4) ? String(x) : x.toExponential().replace("e+", "e"));

// Linear up to 1, and by orders of magnitude above it if the values reach far.
function errorScale(values, bottom, top) {
  const beyond = values.some((y) => y >= HIGHEST);
  const most = Math.max(1, ...values.filter((y) => y < HIGHEST));
  const warp = most > 8 ? (y) => (y <= 1 ? y : 1 + Math.log10(y) / Math.max(1, Math.log10(most) / 3)) : (y) => y;
  const ceiling = beyond ? top + 26 : top + 4;
  const place = (y) => (y >= HIGHEST ? top : bottom - ((bottom - ceiling) * warp(y)) / warp(most));
  const stride = most > 1e4 ? 2 : 1;
  const powers = Array.from({ length: Math.floor(Math.log10(most) / stride) + 1 }, (_, at) => 10 ** (stride * at));
  const ticks = (most > 8 ? [0, ...powers] : roundTicks(0, most, 4)).map((y) => [y, short(y)]);
  return { place, ticks: beyond ? [...ticks, [HIGHEST, "≥1e8"]] : ticks };
}

function scatter({ against, x, shares, errors, wrong, unit }, width) {
  const { height, left, right, top, bottom } = FRAME;
  const floor = height - bottom;
  const y = (shares ?? errors).map((value) => (typeof value === "number" ? value : Infinity));
  const specials = SPECIALS.filter((name) => x.includes(name));
  const numbers = x.filter((value) => typeof value === "number");
  const from = left + 10 + (specials[0] === "-inf" ? SLOT + 10 : 0);
  const after = specials.filter((name) => name !== "-inf");
  const to = width - right - 10 - (after.length ? SLOT * after.length + 10 : 0);
  const across = numbers.length ? inputScale(numbers, from, to) : { ticks: [] };
  const up = errorScale(y, floor, top);
  const slot = (name) => (name === "-inf" ? left + SLOT / 2 : to + 20 + SLOT * (after.indexOf(name) + 0.5));
  const placeOf = (value) => (typeof value === "number" ? across.place(value) : slot(value));

  const size = x.length > 200 ? 1.6 : 3; // of a dot
  let [dots, crosses, outside] = ["", "", 0];
  x.forEach((value, at) => {
    const [px, py] = [placeOf(value), up.place(y[at])].map((place) => Number(place.toFixed(1)));
    if (wrong ? wrong[at] : y[at] > 1) [crosses, outside] = [crosses + cross(px, py, 3), outside + 1];
    else dots += `M${px} ${py}h0`;
  });
  const what = shares ? "Largest share of the bound" : `Worst error in ${unit}`;
  const along = against === "input" ? "input" : "position in the output";
  return [
    el("figcaption", {}, `${what}, by ${along}`, key()),
    svg(
      "svg",
      { width, height, role: "img", "aria-label": `${what}: outside the bound in ${outside} of ${x.length} stretches` },
      up.ticks.map(([value, text]) => [rule(left, up.place(value), width - right, up.place(value)), label(left - 6, up.place(value) + 4, text, "end")]),
      [...across.ticks, ...specials.map((name) => [name, name === "nan" ? "NaN" : name])].map(([value, text]) => [
        rule(placeOf(value), floor, placeOf(value), floor + 4, "axis"),
        label(placeOf(value), floor + 17, text),
      ]),
      rule(left, floor, width - right, floor, "axis"),
      shares && [rule(left, up.place(1), width - right, up.place(1), "bound"), label(width - right, up.place(1) - 5, "bound", "end")],
      svg("path", { d: dots, class: "inside", "stroke-width": 1.7 * size }),
      svg("path", { d: crosses, class: "outside" }),
      label((left + width - right) / 2, height - 5, along + (across.note ?? "")),
    ),
  ];
}

const key = (inside = "● inside the bound") =>
  el("span", { class: "key" }, el("span", { class: "inside" }, inside), el("span", { class: "outside" }, "✕ outside the bound"));

// Pairs of 8-bit inputs. A cell is [lowest a, lowest b, highest a, highest b, error, how many are wrong].
function heatMap({ cells, unit }, width) {
  const [left, top] = [46, 8];
  const side = Math.min(384, width - left - 16);
  const lowest = cells.some(([a, b]) => a < 0 || b < 0) ? -128 : 0;
  const across = (a) => left + ((a - lowest) * side) / 256;
  const up = (b) => top + side - ((b - lowest) * side) / 256;
  const errorOf = (cell) => (typeof cell[4] === "number" ? Math.min(255, cell[4]) : 255);
  const most = Math.max(1, ...cells.map(errorOf));
  const shades = Array(9).fill("");
  let crosses = "";
  for (const cell of cells) {
    const [a, b, lastA, lastB, , wrong] = cell;
    shades[Math.round((8 * Math.max(0, errorOf(cell))) / most)] += `M${across(a)} ${up(b)}H${across(lastA + 1)}V${up(lastB + 1)}H${across(a)}z`;
    if (wrong) crosses += cross(across((a + lastA + 1) / 2), up((b + lastB + 1) / 2), 2);
  }
  const ticks = [0, 64, 128, 192, 255].map((offset) => lowest + offset);
  return [
    el("figcaption", {}, "Worst error, by both inputs as stored", key(`■ darkest at ${short(most)} ${unit}`)),
    svg(
      "svg",
      { width: left + side + 16, height: top + side + 38, role: "img", "aria-label": `Worst error by both inputs, up to ${short(most)} ${unit}` },
      shades.map((d, shade) => svg("path", { d, class: "shade", "fill-opacity": 0.06 + 0.1 * shade })),
      svg("path", { d: crosses, class: "outside" }),
      ticks.map((at) => [label(across(at), top + side + 16, String(at)), label(left - 6, up(at) + 4, String(at), "end")]),
      label(left + side / 2, top + side + 33, "a"),
      label(8, top + side / 2 + 4, "b"),
    ),
  ];
}

// It is drawn for the width that it gets, and not scaled, so that its labels keep their size on a phone.
function plot(data) {
  const figure = el("figure", { class: data.cells && "square" });
  return whenSized(figure, (width) => figure.replaceChildren(...(data.cells ? heatMap : scatter)(data, Math.max(240, width))));
}
