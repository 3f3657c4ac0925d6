// What the charts share: uPlot in the page's colours, at its container's width.

const FONT = "11px Inter, sans-serif";

/** @type {(name: string) => string} */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** CSS pixels as the canvas counts them. @type {(pixels: number) => number} */
export const px = (pixels) => pixels * devicePixelRatio;

/** Ticks that are whole numbers. @type {number[]} */
export const WHOLE = [1, 2, 4, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, 2e5, 5e5, 1e6];

/** Ticks for registers and bytes. @type {number[]} */
export const POWERS_OF_TWO = Array.from({ length: 33 }, (_, power) => 2 ** power);

/**
 * @param {"x" | "y"} direction
 * @param {object} [options] uPlot's.
 * @returns {object}
 */
export function axis(direction, options) {
  return {
    font: FONT,
    stroke: () => colour("muted"),
    grid: { show: direction === "y", stroke: () => colour("line"), width: 1 },
    ticks: { show: false },
    size: direction === "y" ? 40 : 26,
    space: direction === "y" ? 28 : 64,
    gap: 6,
    incrs: WHOLE,
    ...options,
  };
}

/**
 * @param {HTMLElement} container
 * @param {object} options uPlot's, without a width.
 * @param {(number | null)[][]} data
 * @returns {uPlot}
 */
export function chart(container, options, data) {
  const plot = new uPlot({ legend: { show: false }, width: container.clientWidth, ...options }, data, container);
  const resized = new ResizeObserver(() => {
    const width = container.clientWidth;
    if (width && width !== plot.width) plot.setSize({ width, height: plot.height });
  });
  resized.observe(container);
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  const repaint = () => plot.redraw(false, true);
  scheme.addEventListener("change", repaint);
  document.fonts.ready.then(repaint);
  (plot.hooks.destroy ??= []).push(() => {
    resized.disconnect();
    scheme.removeEventListener("change", repaint);
  });
  return plot;
}

/**
 * Draws on a chart, and leaves the canvas's settings as uPlot remembers them.
 * @param {(plot: uPlot, context: CanvasRenderingContext2D) => void} draw
 * @returns {(plot: uPlot) => void}
 */
export function overlay(draw) {
  return (plot) => {
    plot.ctx.save();
    plot.ctx.font = FONT.replace("11", String(px(11)));
    draw(plot, plot.ctx);
    plot.ctx.restore();
  };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number[]} ends x and y of one end, then of the other.
 * @param {string} tone
 * @param {number[]} [dash]
 * @param {number} [width]
 * @returns {void}
 */
export function rule(context, [x0, y0, x1, y1], tone, dash = [], width = 1) {
  Object.assign(context, { strokeStyle: colour(tone), lineWidth: px(width) });
  context.setLineDash(dash.map(px));
  context.beginPath();
  context.moveTo(Math.round(x0) + 0.5, Math.round(y0) + 0.5);
  context.lineTo(Math.round(x1) + 0.5, Math.round(y1) + 0.5);
  context.stroke();
}

/** @type {(plot: uPlot, x: number, y: number, tone: string) => void} */
export function dot(plot, x, y, tone) {
  const context = Object.assign(plot.ctx, { fillStyle: colour(tone), strokeStyle: colour("card"), lineWidth: px(2) });
  context.setLineDash([]);
  context.beginPath();
  context.arc(plot.valToPos(x, "x", true), plot.valToPos(y, "y", true), px(5), 0, 2 * Math.PI);
  context.fill();
  context.stroke();
}

/**
 * Calls back with the x under a click or a tap. A drag that zooms is no click.
 * @param {uPlot} plot
 * @param {(x: number) => void} chosen
 * @param {number} [patience] Milliseconds to wait for a second click, which makes both no click.
 * @returns {void}
 */
export function onClick(plot, chosen, patience = 0) {
  let pressedAt = 0;
  let timer = 0;
  plot.over.addEventListener("mousedown", (event) => {
    pressedAt = event.clientX;
    clearTimeout(timer);
  });
  plot.over.addEventListener("click", (event) => {
    if (Math.abs(event.clientX - pressedAt) > 4 || event.detail > 1) return;
    const x = Math.round(plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x"));
    timer = setTimeout(() => chosen(Math.min(Math.max(x, 0), plot.data[0].at(-1))), patience);
  });
}

/**
 * The axis of a chart that has a point for each commit.
 * @type {(commits: {commit: string, date: string}[]) => object}
 */
export function commitAxis(commits) {
  const key = commits.every(({ date }) => date === commits[0].date) ? "commit" : "date";
  return axis("x", { values: (_, ticks) => ticks.map((index) => commits[index]?.[key].slice(0, 8) ?? "") });
}

/**
 * Lets the keys choose among commits, and open one. It starts at the newest.
 * @param {HTMLElement} container
 * @param {{url: string}[]} commits
 * @param {(index: number) => void} show Called when another is chosen.
 * @returns {{index: number, choose: (index: number) => void}}
 */
export function commitChooser(container, commits, show) {
  const chooser = {
    index: commits.length - 1,
    choose(/** @type {number} */ wanted) {
      const index = Math.min(Math.max(wanted, 0), commits.length - 1);
      if (index === chooser.index) return;
      chooser.index = index;
      show(index);
    },
  };
  container.onkeydown = (event) => {
    const to = { ArrowLeft: chooser.index - 1, ArrowRight: chooser.index + 1, Home: 0, End: Infinity }[event.key];
    if (event.key === "Enter") location.assign(commits[chooser.index].url);
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    chooser.choose(to);
  };
  return chooser;
}
