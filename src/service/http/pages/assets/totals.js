// A library over time: sums for each commit, with a line for each target.

import { axis, chart, colour, commitAxis, commitChooser, onClick, overlay, rule } from "./charts.js";
import { ask, button, byId, count, failure, fill, make, number } from "./dom.js";

/** @type {(values: number[]) => string} */
const sum = (values) => number(values.reduce((all, value) => all + value, 0));

/** @type {(values: number[]) => string} */
const span = (values) => [...new Set([Math.min(...values), Math.max(...values)].map((end) => end.toFixed(2)))].join(" to ");

/** @type {[key: string, title: string, combine: (values: number[]) => string][]} */
const PANELS = [
  ["spilling_kernels", "Kernels that spill", sum],
  ["cliff_kernels", "Kernels at a cliff", sum],
  ["mean_waves", "Mean waves per SIMD", span],
];

const card = byId("over-time");

/** Hues a golden angle apart stay apart, however many there are. @type {(place: number) => string} */
const tone = (place) => `oklch(0.66 0.15 ${(262 + 137.5 * place) % 360})`;

/** @type {(steps: any[]) => void} */
function draw(steps) {
  const container = byId("totals");
  const targets = [...new Set(steps.flatMap((step) => Object.keys(step.targets)))].sort();
  /** The one target that is drawn, if not all are. @type {string | null} */
  let only = null;
  const chosen = commitChooser(container, steps, showChosen);

  const drawMarks = overlay((plot, context) => {
    const { top, height } = plot.bbox;
    const at = (/** @type {number} */ index) => plot.valToPos(index, "x", true);
    context.fillStyle = colour("warn-wash");
    for (const [index, step] of steps.entries()) {
      if (step.is_incomplete) context.fillRect(at(index - 0.5), top, at(1) - at(0), height);
    }
    rule(context, [at(chosen.index), top, at(chosen.index), top + height], "edge");
  });
  const figures = PANELS.map(([, title]) => make("figure", make("figcaption", make("h3", title), make("b")), make("div")));
  fill(container, ...figures);
  const plots = PANELS.map(([key], place) => {
    const plot = chart(figures[place].lastChild, {
      height: 170,
      padding: [12, 14, 0, 0],
      cursor: { x: false, y: false, points: { show: false }, drag: { x: false } },
      scales: { x: { time: false, range: [-0.5, steps.length - 0.5] }, y: { range: (_, least, most) => [0, most * 1.15 || 1] } },
      axes: [commitAxis(steps), axis("y", { size: 44 })],
      series: [{}, ...targets.map((_, line) => ({
        stroke: tone(line),
        width: 2,
        paths: uPlot.paths.stepped({ align: 1 }),
        points: { show: steps.length < 20, size: 5, fill: tone(line) },
      }))],
      hooks: { drawAxes: [drawMarks], setCursor: [({ cursor }) => Number.isInteger(cursor.idx) && chosen.choose(cursor.idx)] },
    }, [steps.map((_, index) => index), ...targets.map((target) => steps.map((step) => step.targets[target]?.[key] ?? null))]);
    onClick(plot, (index) => location.assign(steps[index].url));
    return plot;
  });

  /** @type {() => void} */
  function showChosen() {
    const step = steps[chosen.index];
    const incomplete = step.is_incomplete && make("span.pill.inconclusive", "some modules are missing");
    fill(byId("readout"), make("b.mono", step.commit), make("span.muted", `${step.time} · ${only ?? "all targets"}`), incomplete);
    for (const [place, [key, , combine]] of PANELS.entries()) {
      const values = (only ? [only] : targets).map((target) => step.targets[target]?.[key]).filter(Number.isFinite);
      fill(figures[place].querySelector("b"), values.length ? combine(values) : "–");
      plots[place].redraw(false);
    }
  }

  const keys = targets.map((target, line) => {
    const key = button(target, () => {
      only = only === target ? null : target;
      for (const [place, each] of targets.entries()) {
        keys[place].ariaPressed = only === each;
        for (const plot of plots) plot.setSeries(place + 1, { show: !only || only === each });
      }
      queueMicrotask(showChosen);
    });
    key.prepend(make("i.key"));
    key.firstChild.style.borderColor = tone(line);
    return Object.assign(key, { ariaPressed: false, title: "Show only this target" });
  });
  fill(byId("totals-targets"), ...keys);
  // The first paint is queued, and a redraw must come after it.
  queueMicrotask(showChosen);
}

/** @type {() => Promise<void>} */
async function load() {
  card.ariaBusy = "true";
  const found = await ask(card.dataset.totals).catch((error) => fill(byId("readout"), ...failure("They could not be summed up", error, load)));
  card.ariaBusy = "false";
  if (!found) return;
  if (found.steps.length) draw(found.steps);
  else fill(byId("readout"), "No commit has all its results yet.");
  if (found.pending) card.append(make("footer", `Some commits are left out, with ${count(found.pending, "result")} still to be analysed.`));
}

if (card) load();
