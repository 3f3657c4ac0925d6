// One kernel's figures over commits, as steps. The charts share one chosen commit.

import { POWERS_OF_TWO, WHOLE, axis, chart, colour, commitAxis, commitChooser, dot, onClick, overlay, px, rule } from "./charts.js";
import { byId, bytes, fill, make, number } from "./dom.js";

/** @typedef {{title: string, lines: [key: string, label: string][], show?: (n: number) => string, ticks?: number[]}} Panel */

/** @type {Panel[]} */
const PANELS = [
  { title: "Waves", lines: [["waves", "per SIMD"]] },
  { title: "Registers", lines: [["total_vgprs", "VGPRs"], ["sgprs", "SGPRs"]], ticks: POWERS_OF_TWO },
  { title: "Spills", lines: [["vgpr_spills", "VGPR"], ["sgpr_spills", "SGPR"]] },
  { title: "LDS", lines: [["lds_bytes", "per workgroup"]], show: bytes, ticks: POWERS_OF_TWO },
];
/** How calls that cannot be followed bound each figure. */
const FLOORS = { waves: "≤", total_vgprs: "≥", sgprs: "≥" };
const TONES = ["accent", "second"];
const SNAP_PIXELS = 4;
const BASES = ["measured", "predicted"];

const container = byId("trend");
const points = container ? JSON.parse(container.dataset.points) : [];
const chosen = container && commitChooser(container, points, showChosen);

/**
 * Where commits are too dense to point at, one that is marked draws the pointer to it.
 * @type {(plot: uPlot, index: number) => number}
 */
function snap(plot, index) {
  const reach = Math.floor(px(SNAP_PIXELS) / (plot.bbox.width / points.length));
  const near = Array.from({ length: 2 * reach + 1 }, (_, step) => index + (step % 2 ? -1 : 1) * Math.ceil(step / 2));
  return near.find((each) => points[each]?.regressed || points[each]?.new_compiler) ?? index;
}

/** Under the lines: regressions, new compilers and the chosen commit. */
const drawMarks = overlay((plot, context) => {
  const { top, height } = plot.bbox;
  const at = (/** @type {number} */ index) => plot.valToPos(index, "x", true);
  const width = Math.min(Math.max(at(1) - at(0), px(3)), px(22));
  context.fillStyle = colour("bad-wash");
  for (const [index, point] of points.entries()) {
    if (point.regressed) context.fillRect(at(index) - width / 2, top, width, height);
    if (point.new_compiler) rule(context, [at(index), top, at(index), top + height], "compiler", [2, 3], 2);
  }
  rule(context, [at(chosen.index), top, at(chosen.index), top + height], "edge");
});

/** @type {(panel: Panel) => () => void} Gives the function that shows the chosen commit. */
function addPanel({ title, lines, show = number, ticks = WHOLE }) {
  const values = make("span.legend");
  const holder = make("div");
  container.append(make("figure", make("figcaption", make("h3", title), values), holder));
  const parts = lines.flatMap(([key], line) => BASES.map((basis) => ({ key, basis, tone: TONES[line] }))).reverse();
  const [main] = lines[0];
  const isFlat = points.every((point) => lines.every(([key]) => !point[key]));
  const drawRegressions = overlay((plot) => {
    for (const [index, point] of points.entries()) {
      const moved = point[main] !== null && point[main] !== points[index - 1]?.[main];
      if (point.regressed && moved) dot(plot, index, point[main], "bad");
    }
  });
  const drawDoubts = overlay((plot, context) => {
    for (const [index, { ranges, lower_bound: isFloor, [main]: value }] of points.entries()) {
      const [left, x, right] = [-0.5, 0, 0.5].map((step) => plot.valToPos(index + step, "x", true));
      const [low, high] = (ranges[main] ?? [value, value]).map((end) => plot.valToPos(end, "y", true));
      context.fillStyle = colour("accent-wash");
      context.fillRect(left, high, right - left, low - high);
      if (!isFloor || !(main in FLOORS) || value === null) continue;
      Object.assign(context, { fillStyle: colour("warn"), textAlign: "center", textBaseline: FLOORS[main] === "≥" ? "bottom" : "top" });
      context.fillText(FLOORS[main], x, high);
    }
  });
  const highest = Math.max(...points.map((point) => point.ranges[main]?.[1] ?? 0));
  const follow = (/** @type {uPlot} */ plot) => Number.isInteger(plot.cursor.idx) && chosen.choose(snap(plot, plot.cursor.idx));
  const plot = chart(holder, {
    height: 170,
    padding: [12, 14, 0, 0],
    cursor: { x: false, y: false, points: { show: false }, drag: { x: false } },
    scales: {
      x: { time: false, range: [-0.5, points.length - 0.5] },
      y: { range: (_, least, most) => [0, Math.max(most ?? 0, highest) * 1.15 || 1] },
    },
    axes: [
      commitAxis(points),
      axis("y", { size: 52, incrs: ticks, values: (_, ticks) => ticks.map((tick) => (isFlat && tick ? null : show(tick))) }),
    ],
    series: [{}, ...parts.map(({ basis, tone }) => ({
      stroke: () => colour(tone),
      width: 2,
      dash: basis === "predicted" ? [px(5), px(3)] : [],
      paths: uPlot.paths.stepped({ align: 1 }),
      points: { size: 7, width: 1.5, space: 12, fill: () => colour(basis === "predicted" ? "card" : tone) },
    }))],
    hooks: { drawAxes: [drawMarks, drawDoubts], draw: [drawRegressions], setCursor: [follow] },
  }, [points.map((_, index) => index), ...parts.map(({ key, basis }) => points.map((p) => (p.basis === basis ? p[key] : null)))]);
  onClick(plot, (index) => location.assign(points[snap(plot, index)].url));
  return () => {
    const point = points[chosen.index];
    const entry = ([key, label], line) => {
      const [low, high] = point.ranges[key] ?? [];
      const value = `${point.lower_bound ? (FLOORS[key] ?? "") : ""}${show(point[key])}`;
      return make("span", lines.length > 1 && make(`i.key.${TONES[line]}`), make("b", value), low < high && `(${low}–${high}) `, label);
    };
    fill(values, ...lines.map(entry));
    plot.redraw(false);
  };
}

const panels = container ? PANELS.map(addPanel) : [];

/** @type {() => void} */
function showChosen() {
  const point = points[chosen.index];
  fill(
    byId("readout"),
    make("b.mono", point.commit),
    make("span.muted", `${point.time} · ${point.basis}`),
    point.regressed && make("span.pill.regressed", "regressed"),
    point.follows_gap && make("span.muted", "after commits with no figures"),
    point.new_compiler && make("span.compiler", "new compiler"),
  );
  for (const show of panels) show();
}

// The first paint is queued, and a redraw must come after it.
if (container) queueMicrotask(showChosen);
