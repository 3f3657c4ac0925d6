// The kernel view: it asks for an explanation, and keeps the curve, the listing and the live values in step.

import { showCures } from "./cures.js";
import { ask, byId, count, failure, fill, make, prose, withParameters } from "./dom.js";
import { drawListing } from "./listing.js";
import { showLoops } from "./loops.js";
import { drawCurves } from "./occupancy.js";
import { drawPressure } from "./pressure.js";
import { advice, amount, form, place, tiles, unit } from "./summary.js";
import { differenceCards, placeCards, valueTable } from "./tables.js";

/** @typedef {import("./dom.js").Failure} Failure */
/** @typedef {{kernel?: string, registers?: string | null, code?: string | boolean | null, line?: string | number | null, base?: null}} View */
/**
 * @typedef {object} Source
 * @property {string} url The route that explains the kernel.
 * @property {RequestInit} [request]
 * @property {(view: View) => void} [remember] Told when the user chooses other registers or another line.
 * @property {(explanation: any) => void} [loaded]
 * @property {(error: Failure) => Promise<string>} [reword] Says which of the user's inputs a refusal is about.
 * @property {(explanation: any) => string[]} [overrides] What the user's fields put in place of the files' own.
 */

/** How long the selection must rest before its live values are fetched. */
const REST_MILLISECONDS = 180;

/** @type {uPlot[]} */
let plots = [];
/** Whose cures are shown or on their way. @type {{source?: Source, kernel?: string}} */
let advised = {};
/** @type {Record<string, AbortController>} */
const requests = {};

/**
 * An answer that comes late must not replace a newer one, so each request ends the one before of its kind.
 * @type {(kind: "view" | "live" | "cures") => AbortSignal}
 */
function nextRequest(kind) {
  requests[kind]?.abort();
  requests[kind] = new AbortController();
  return requests[kind].signal;
}

/** @type {(tone: string, ...words: import("./dom.js").Child[]) => void} */
function setStatus(tone, ...words) {
  fill(byId("status"), ...words);
  Object.assign(byId("status"), { hidden: !byId("status").hasChildNodes(), className: `notice ${tone}` });
}

/** Takes the explanation away, with all that is on its way. @type {(notice?: string) => void} */
export function clear(notice) {
  for (const request of Object.values(requests)) request.abort();
  advised = {};
  byId("explanation").hidden = true;
  byId("cures").ariaBusy = byId("profile").ariaBusy = "false";
  setStatus("", notice);
}

/** @type {(error: Failure, retry: () => void) => void} */
export function showFailure(error, retry) {
  setStatus("failed", ...failure("Could not explain this", error, retry));
}

/** @type {(source: Source, view: View, signal: AbortSignal) => Promise<{explanation: any, view: View}>} */
async function fetchView(source, view, signal) {
  return { view, explanation: await ask(withParameters(source.url, view), { ...source.request, signal }) };
}

/**
 * Asks for the view that a link names. If a part of it is refused, as a line that is gone, the rest is still worth showing.
 * @type {(source: Source, view: View, signal: AbortSignal) => Promise<{explanation: any, view: View, notice?: string}>}
 */
async function fetchMost(source, view, signal) {
  try {
    return await fetchView(source, view, signal);
  } catch (error) {
    if (![400, 404, 409, 410, 422].includes(error.status) || error.kind === "timeout") throw error;
    const given = withParameters(source.url, view).searchParams;
    const parts = ["line", "registers", "code", "base", ...(source.request ? ["kernel"] : [])].filter((part) => given.has(part));
    // A 400 has a parser's words.
    const why = error.status === 400 ? "it is not a value that this page takes" : error.message;
    for (const dropped of [...parts.map((part) => [part]), ...(parts.length > 1 ? [parts] : [])]) {
      const rest = { ...view, ...Object.fromEntries(dropped.map((part) => [part, null])) };
      const answer = await fetchView(source, rest, signal).catch(() => null);
      // Other files need not have the kernel that was last looked at.
      if (answer) return { ...answer, notice: dropped[0] === "kernel" ? "" : `Shown without the link's ${dropped.join(" and ")}: ${why}.` };
    }
    throw error;
  }
}

/**
 * What is shown stays until the answer has come, and also if none does.
 * @param {Source} source
 * @param {View} [wanted]
 * @returns {Promise<void>}
 */
export async function explain(source, wanted = {}) {
  const signal = nextRequest("view");
  const isFirst = byId("explanation").hidden;
  if (isFirst) setStatus("busy", "Working out the pressure…");
  byId("profile").ariaBusy = "true";
  const answer = await (isFirst ? fetchMost : fetchView)(source, wanted, signal).catch(async (error) => {
    if (source.reword && [413, 422].includes(error.status)) error.message = await source.reword(error);
    if (signal.aborted) return;
    showFailure(error, () => explain(source, wanted));
    byId("status").scrollIntoView({ block: "nearest" });
  });
  if (signal.aborted) return;
  byId("profile").ariaBusy = "false";
  if (!answer) return;
  const { explanation, view, notice = "" } = answer;
  requests.live?.abort();
  setStatus("", ...prose(notice));
  show(source, view, explanation);
  source.loaded?.(explanation);
  await advise(source, view, explanation.function.name);
}

/**
 * Every view of a kernel has the same cures.
 * @type {(source: Source, view: View, kernel: string) => Promise<void>}
 */
async function advise(source, view, kernel) {
  if (advised.source === source && advised.kernel === kernel) return;
  advised = { source, kernel };
  const url = withParameters(source.url.replace(/\/explain(?=\?|$)/, "/advise"), { kernel, ...("base" in view && { base: null }) });
  await showCures(url, { ...source.request, signal: nextRequest("cures") });
}

/** @type {(source: Source, view: View, explanation: any) => void} */
function show(source, view, explanation) {
  const { function: entry, curves, peak } = explanation;
  for (const plot of plots.splice(0)) plot.destroy();
  Object.assign(byId("explanation"), { hidden: false, className: `stack ${entry.basis}` });
  byId("profile").hidden = !peak;
  byId("what-if").hidden = !curves;
  const overrides = source.overrides?.(explanation) ?? [];
  fill(
    byId("caveats"),
    ...explanation.unread.map((why) => make("p.notice", make("strong", "It was not read in full: "), ...prose(`${why}.`))),
    overrides.length > 0 && make("p.notice", make("strong", "These figures are not the file's alone: "), `${overrides.join("; ")}.`),
  );
  fill(byId("figures"), ...tiles(explanation));
  fill(byId("places"));
  fill(byId("pressure-form"), `in ${form(explanation)}`);
  const link = peak && showProfile(source, explanation);
  fill(byId("advice"), ...advice(explanation, link));
  fill(byId("difference"), ...differenceCards(explanation, link));
  showLoops(explanation, link);
  if (curves) plots.push(...drawCurves(byId("curves"), curves, entry.occupancy));
  offerViews(source, view, explanation);
}

/** @type {(source: Source, view: View, explanation: any) => void} */
function offerViews(source, view, { function: entry, file, of_code: isCode }) {
  // A choice adds to one whose answer has yet to come.
  let wanted = { ...view, line: null };
  const offer = (/** @type {HTMLElement} */ button, /** @type {boolean} */ isShown, /** @type {View} */ change) => {
    button.ariaPressed = isShown;
    button.onclick = () => {
      wanted = { ...wanted, ...change };
      source.remember?.({ ...change, line: null });
      explain(source, wanted);
    };
  };
  for (const button of document.querySelectorAll("[data-file]")) offer(button, button.dataset.file === file, { registers: button.dataset.file });
  byId("forms").hidden = !entry.stage || entry.mix?.from_mir !== false;
  offer(byId("of-mir"), !isCode, { code: null });
  offer(byId("of-code"), isCode, { code: true });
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
  // The arrow keys go on from where the chart was clicked.
  curve.plot.over.addEventListener("mouseup", () => byId("listing").focus({ preventScroll: true }));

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
    const { line } = instructions[index];
    const signal = nextRequest("live");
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
      if (!signal.aborted) fill(byId("live"), make("p.padded", ...failure("Could not list the live values", error, () => choose(index))));
    });
  }

  byId("to-peak").onclick = () => choose(peak.index);
  select(explanation.at.index);
  showLive(explanation);
  return link;
}
