// The kernel view: it asks for an explanation, and keeps the curve, the listing and the live values in step.

import { showCures } from "./cures.js";
import { ask, byId, count, fill, inPageWords, make, withParameters } from "./dom.js";
import { drawListing } from "./listing.js";
import { drawCurves } from "./occupancy.js";
import { drawPressure } from "./pressure.js";
import { advice, amount, place, tiles, unit } from "./summary.js";
import { differenceCards, placeCards, valueTable } from "./tables.js";

/** @typedef {{kernel?: string, registers?: string | null, code?: string | boolean | null, line?: string | number | null, base?: null}} View */
/**
 * @typedef {object} Source
 * @property {string} url The route that explains the kernel.
 * @property {RequestInit} [request]
 * @property {(view: View) => void} [remember] Told when the user chooses other registers or another line.
 * @property {(explanation: any) => void} [loaded]
 */

/** How long the selection must rest before its live values are fetched. */
const REST_MILLISECONDS = 180;

/** @type {uPlot[]} */
let plots = [];
let pending = new AbortController();
let advising = new AbortController();
/** Whose cures are shown or on their way. @type {{source?: Source, kernel?: string}} */
let advised = {};

/**
 * An answer that comes late must not replace a newer one, so each request ends the one before.
 * @type {() => AbortSignal}
 */
function nextRequest() {
  pending.abort();
  pending = new AbortController();
  return pending.signal;
}

/** @type {(error: Error & {status?: number}) => import("./dom.js").Child[]} */
function describeFailure({ message, status }) {
  const [first, ...quoted] = inPageWords(message).split("\n");
  const link = Object.assign(make("a", "Enter a token in a new tab, and try again"), { href: "/token", target: "_blank" });
  const hint = status ? null : "Check that the service is running, and try again.";
  return [make("strong", "Could not explain this: "), status === 401 ? link : `${first}. `, hint, make("code", quoted.join("\n"))];
}

/** @type {(error: Error & {status?: number}) => void} */
export function showFailure(error) {
  byId("explanation").hidden = true;
  Object.assign(byId("status"), { hidden: false, className: "notice failed" });
  fill(byId("status"), ...describeFailure(error));
}

/**
 * Asks for the view. If a part of it is refused, as a line that is gone, the rest is still worth showing.
 * @type {(source: Source, view: View, signal: AbortSignal) => Promise<{explanation: any, view: View, notice?: string}>}
 */
async function fetchMost(source, view, signal) {
  const get = async (/** @type {View} */ view) => ({ view, explanation: await ask(withParameters(source.url, view), { ...source.request, signal }) });
  try {
    return await get(view);
  } catch (error) {
    const given = withParameters(source.url, view).searchParams;
    const parts = ["line", "registers", "code", "base", ...(source.request ? ["kernel"] : [])].filter((part) => given.has(part));
    if (![400, 404, 409, 422].includes(error.status)) throw error;
    for (const dropped of [...parts.map((part) => [part]), ...(parts.length > 1 ? [parts] : [])]) {
      const answer = await get({ ...view, ...Object.fromEntries(dropped.map((part) => [part, null])) }).catch(() => null);
      // Other files need not have the kernel that was last looked at.
      if (answer) return { ...answer, notice: dropped[0] === "kernel" ? "" : `Shown without the link's ${dropped.join(" and ")}: ${error.message}.` };
    }
    throw error;
  }
}

/**
 * @param {Source} source
 * @param {View} [wanted]
 * @returns {Promise<void>}
 */
export async function explain(source, wanted = {}) {
  const [status, signal] = [byId("status"), nextRequest()];
  Object.assign(status, { hidden: !byId("explanation").hidden, className: "notice busy" });
  fill(status, "Working out the pressure…");
  const answer = await fetchMost(source, wanted, signal).catch((error) => void (signal.aborted || showFailure(error)));
  if (!answer || signal.aborted) return;
  const { explanation, view, notice } = answer;
  Object.assign(status, { hidden: !notice, className: "notice" });
  fill(status, notice);
  show(source, view, explanation);
  source.loaded?.(explanation);
  await advise(source, explanation.function.name);
}

/**
 * Every view of a kernel has the same cures. To fetch them again would move the chart under the pointer.
 * @type {(source: Source, kernel: string) => Promise<void>}
 */
async function advise(source, kernel) {
  if (advised.source === source && advised.kernel === kernel) return;
  advised = { source, kernel };
  advising.abort();
  advising = new AbortController();
  const url = withParameters(source.url.replace(/\/explain(?=\?|$)/, "/advise"), { kernel, base: null, base_kernel: null });
  await showCures(url, { ...source.request, signal: advising.signal });
}

/** @type {(source: Source, view: View, explanation: any) => void} */
function show(source, view, explanation) {
  const { function: entry, curves, peak, file } = explanation;
  plots.splice(0).forEach((plot) => plot.destroy());
  Object.assign(byId("explanation"), { hidden: false, className: `stack ${entry.basis}` });
  byId("profile").hidden = !peak;
  byId("what-if").hidden = !curves;
  fill(byId("figures"), ...tiles(explanation));
  fill(byId("places"));
  const link = peak && showProfile(source, explanation);
  fill(byId("advice"), ...advice(explanation, link));
  fill(byId("difference"), ...differenceCards(explanation, link));
  if (curves) plots.push(...drawCurves(byId("curves"), curves, entry.occupancy));
  const offer = (/** @type {HTMLElement} */ button, /** @type {boolean} */ isShown, /** @type {View} */ change) => {
    button.ariaPressed = isShown;
    button.onclick = () => {
      source.remember?.({ ...change, line: null });
      explain(source, { ...view, ...change, line: null });
    };
  };
  document.querySelectorAll("[data-file]").forEach((button) => offer(button, button.dataset.file === file, { registers: button.dataset.file }));
  byId("forms").hidden = !entry.stage || entry.mix?.from_mir !== false;
  offer(byId("of-mir"), !explanation.of_code, { code: null });
  offer(byId("of-code"), explanation.of_code, { code: true });
}

/**
 * @param {Source} source
 * @param {any} explanation
 * @returns {import("./summary.js").Link} Makes links to instructions.
 */
function showProfile(source, explanation) {
  const { instructions, peak, file } = explanation;
  const curve = drawPressure(byId("pressure"), byId("pressure-legend"), explanation, choose);
  const select = drawListing(byId("listing"), explanation, choose);
  plots.push(curve.plot);

  /** @type {import("./summary.js").Link} */
  function link({ index }, text) {
    const href = source.remember ? withParameters(location.href, { line: instructions[index].line }) : "#listing";
    const onclick = (/** @type {MouseEvent} */ event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      choose(index);
      byId("listing").focus();
    };
    return Object.assign(make("a", text), { href, onclick });
  }

  /** @type {(answer: any) => void} */
  function showLive({ at, live, source_lines: lines }) {
    const title = at.index === peak.index ? "Live at the peak" : `Live at line ${at.line}`;
    const heading = make("h3", `${title}: ${count(at.registers, unit(explanation))}`);
    fill(byId("live"), make("header", heading, make("small", `${amount(live)}, ${place(at)}`)), valueTable(live, link));
    byId("live").classList.remove("stale");
    fill(byId("places"), ...placeCards(explanation, lines, link));
  }

  /** @type {(index: number) => Promise<void>} */
  async function choose(index) {
    const [{ line }, signal] = [instructions[index], nextRequest()];
    select(index);
    curve.mark(index);
    byId("live").classList.add("stale");
    await new Promise((wake) => setTimeout(wake, REST_MILLISECONDS));
    if (signal.aborted) return;
    source.remember?.({ line: index === peak.index ? null : line });
    // What is live depends on no pass and no base, so a posted file is spared them.
    const spared = { passes: source.request && "none", base: null, base_kernel: null, brief: true };
    const url = withParameters(source.url, { kernel: explanation.function.name, registers: file, code: explanation.of_code, line, ...spared });
    await ask(url, { ...source.request, signal }).then(showLive, (error) => {
      if (!signal.aborted) fill(byId("live"), make("p.padded", ...describeFailure(error)));
    });
  }

  byId("to-peak").onclick = () => choose(peak.index);
  select(explanation.at.index);
  showLive(explanation);
  return link;
}
