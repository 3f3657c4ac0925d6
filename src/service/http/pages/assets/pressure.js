// The pressure curve, over its loops and under the thresholds of occupancy.

import { POWERS_OF_TWO, axis, chart, colour, dot, onClick, overlay, px, rule } from "./charts.js";
import { count, fill, make } from "./dom.js";

const DOUBLE_CLICK_MILLISECONDS = 350;

/**
 * The top of the axis: the peak, and the threshold above it if that is near.
 * @param {any} explanation
 * @returns {number}
 */
function ceiling({ peak, thresholds }) {
  const above = thresholds.find((step) => step.up_to >= peak.registers)?.up_to;
  return Math.max(above <= 2 * peak.registers ? above : peak.registers, 4) * 1.1;
}

/**
 * @param {HTMLElement} container
 * @param {HTMLElement} legend
 * @param {any} explanation
 * @param {(index: number) => void} chosen Called with the instruction that was clicked.
 * @returns {{plot: uPlot, mark: (index: number) => void}}
 */
export function drawPressure(container, legend, explanation, chosen) {
  const { instructions, blocks, thresholds, budget, peak, file } = explanation;
  const top = ceiling(explanation);
  const isNarrow = container.clientWidth < 600;
  const levels = thresholds.filter((step) => step.up_to <= top);
  const hasAgprs = file === "vector" && instructions.some((each) => each.pressure.agpr > 0);
  const hasBudget = budget !== null && budget <= top;
  let marked = explanation.at.index;

  const drawLoops = overlay((plot, context) => {
    const { left, top, width, height } = plot.bbox;
    const edge = (/** @type {number} */ index) => Math.min(Math.max(Math.round(plot.valToPos(index, "x", true)), left), left + width);
    context.fillStyle = colour("neutral-wash");
    for (const { first, instructions: size, loop_depth: depth } of blocks) {
      const [from, to] = [edge(first - 0.5), edge(first + size - 0.5)];
      for (let coat = 0; coat < Math.min(depth, 3) && to > from; coat++) context.fillRect(from, top, to - from, height);
    }
  });
  const drawLevels = overlay((plot, context) => {
    const { left, top: y0, width, height } = plot.bbox;
    const across = (/** @type {number} */ y) => [left, y, left + width, y];
    Object.assign(context, { textAlign: "left", textBaseline: "middle", fillStyle: colour("muted") });
    let labelled = -Infinity;
    for (const { up_to: registers, waves } of levels.toReversed()) {
      const y = plot.valToPos(registers, "y", true);
      rule(context, across(y), "edge", [4, 3]);
      if (y - labelled < px(12)) continue;
      context.fillText(isNarrow ? count(waves, "wave") : `${count(waves, "wave")} ≤ ${registers}`, left + width + px(8), y);
      labelled = y;
    }
    if (hasBudget) rule(context, across(plot.valToPos(budget, "y", true)), "bad", [4, 3], 1.5);
    const isShown = (/** @type {number} */ index) => index >= plot.scales.x.min && index <= plot.scales.x.max;
    const x = plot.valToPos(marked, "x", true);
    if (isShown(marked)) rule(context, [x, y0, x, y0 + height], "ink");
    if (!isShown(peak.index)) return;
    dot(plot, peak.index, peak.registers, "accent");
    const peakX = plot.valToPos(peak.index, "x", true);
    const side = peakX > left + width / 2 ? -1 : 1;
    const label = [`peak ${peak.registers}`, peakX + side * px(8), plot.valToPos(peak.registers, "y", true) - px(11)];
    Object.assign(context, { textAlign: side < 0 ? "right" : "left", fillStyle: colour("ink"), lineWidth: px(3), lineJoin: "round" });
    context.font = `600 ${context.font}`;
    context.strokeText(...label);
    context.fillText(...label);
  });

  const describe = (/** @type {uPlot} */ { scales: { x } }) => {
    const [first, last] = [Math.ceil(x.min), Math.floor(x.max)].map((index) => instructions[Math.min(Math.max(index, 0), instructions.length - 1)].line);
    container.ariaLabel = `Pressure from line ${first} to line ${last}. The listing below has the same figures.`;
  };
  const line = (/** @type {string} */ tone) => ({ stroke: () => colour(tone), width: 1.5, points: { show: false } });
  const plot = chart(container, {
    height: 250,
    padding: [10, isNarrow ? 58 : 96, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { x: true, dist: 5 } },
    scales: { x: { time: false }, y: { range: [0, top] } },
    axes: [
      axis("x", { space: 90, values: (_, ticks) => ticks.map((index) => (instructions[index] ? `line ${instructions[index].line}` : "")) }),
      axis("y", { size: 36, incrs: POWERS_OF_TWO, space: 36, grid: { show: false } }),
    ],
    series: [{}, { ...line("accent"), fill: () => colour("accent-wash") }, { ...line("second"), show: hasAgprs }],
    hooks: { drawAxes: [drawLoops], draw: [drawLevels, describe] },
  }, [
    instructions.map((each) => each.index),
    instructions.map((each) => each.registers),
    instructions.map((each) => each.pressure.agpr),
  ]);
  onClick(plot, chosen, DOUBLE_CLICK_MILLISECONDS);
  plot.over.title = "Click to choose an instruction. Drag to zoom, and double-click to zoom out.";

  const key = (/** @type {string} */ shape, /** @type {string} */ label) => make("span", make(`i.key.${shape}`), label);
  fill(
    legend,
    key("accent", file === "scalar" ? "SGPRs" : hasAgprs ? "VGPRs and AGPRs" : "VGPRs"),
    hasAgprs && key("second", "AGPRs"),
    blocks.some((block) => block.loop_depth > 0) && key("band", "loop"),
    !levels.length && make("span", `under the limit of ${thresholds[0].up_to} for ${count(thresholds[0].waves, "wave")}`),
    hasBudget && key("budget", `spills past ${budget}`),
  );
  return {
    plot,
    mark(index) {
      marked = index;
      const { min, max } = plot.scales.x;
      if (index >= min && index <= max) return plot.redraw(false);
      const from = Math.min(Math.max(index - (max - min) / 2, 0), instructions.length - 1 - (max - min));
      plot.setScale("x", { min: from, max: from + max - min });
    },
  };
}
