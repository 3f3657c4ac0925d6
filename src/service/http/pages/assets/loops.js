// Each loop as it is compiled, beside the base's: its mix, the cycles of each unit, and where it waits.

import { byId, count, fill, make, number, sourceLine } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./summary.js").Link} Link */

/** Of more, the lightest are left out. */
const MOST_LOOPS = 40;
const UNITS = { matrix: "Matrix", valu: "VALU", lds: "LDS", vmem: "Memory", salu: "SALU" };
const MIX = {
  instructions: "Instructions", matrix: "Matrix", valu: "VALU", salu: "SALU", lds: "LDS", loads: "Loads", load_bytes: "Bytes loaded",
  stores: "Stores", scratch: "Scratch", waits: "Waits", barriers: "Barriers",
};

/**
 * `12`, or `12 → 20`.
 * @type {(sides: any[], of: (loop: any) => string) => Child[]}
 */
function change(sides, of) {
  const [before, after = before] = sides.map(of);
  return [before !== after && make("span.before", `${before} → `), make("b", after)];
}

/** @type {(sides: any[]) => HTMLElement} */
function mix(sides) {
  const used = Object.entries(MIX).filter(([key]) => key === "scratch" || sides.some((side) => side.mix[key]));
  const cell = ([key, label]) => {
    const tone = key === "scratch" && sides.at(-1).mix.scratch ? "worse" : "";
    return make(`span.${tone}`, make("small", label), ...change(sides, (side) => number(side.mix[key])));
  };
  return make("div.mix", ...used.map(cell));
}

/** @type {(sides: any[]) => Child} */
function units(sides) {
  if (!sides.length) return make("p.muted", "Its cycles are not known.");
  const most = Math.max(1, ...sides.map(({ cycles }) => cycles.units[cycles.bound]));
  const bar = (/** @type {string} */ unit) => (/** @type {any} */ { cycles }, /** @type {number} */ place) => {
    const element = make(`i.${place < sides.length - 1 ? "was" : cycles.bound === unit ? "bound" : ""}`);
    element.style.width = `${(100 * cycles.units[unit]) / most}%`;
    return element;
  };
  const used = Object.entries(UNITS).filter(([unit]) => sides.some(({ cycles }) => cycles.units[unit]));
  return make("div.units", ...used.flatMap(([unit, label]) => [
    make("small", label),
    make("span.bars", ...sides.map(bar(unit))),
    make("span.number", ...change(sides, ({ cycles }) => number(cycles.units[unit]))),
  ]));
}

/** @type {(sides: any[], at: (place: any) => Child) => HTMLElement[]} */
function waits(sides, at) {
  const lines = [];
  for (const [key, memory] of [["load_waits", "global memory"], ["lds_waits", "LDS"]]) {
    const known = sides.filter((side) => side[key]);
    if (!sides.at(-1)[key]) continue;
    const idle = sides.at(-1)[key].idle_at;
    const cover = change(known, (side) => `${side[key].cover_percent}%`);
    lines.push(make("p", `Loads from ${memory} are in flight for `, ...cover, " of its work.", ...(idle ? [" It waits with nothing to do at ", at(idle), "."] : [])));
  }
  return lines;
}

/** @type {(pair: any, explanation: any, link: Link | null) => HTMLElement} */
function row({ base, head, listed }, { loops, instructions, of_code: isCode, base: against }, link) {
  const sides = [base, head].filter(Boolean);
  const latest = sides.at(-1);
  const own = loops[listed];
  const source = own?.source ?? latest.place?.source;
  const timed = sides.filter((side) => side.cycles && latest.cycles);
  const at = (/** @type {any} */ { instruction, source }) => {
    const text = source ? sourceLine(source) : `instruction ${instruction + 1}`;
    // A place counts the compiled instructions.
    return head && isCode && instructions[instruction] ? link(instructions[instruction], text) : text;
  };
  const tags = [
    head?.weight === 100 && "hottest",
    latest.kind,
    !head && "gone",
    !base && against?.function.loops && "new",
  ];
  const about = make(
    "div",
    make("h3", `${"│ ".repeat(Math.min(latest.depth - 1, 8))}Loop${source ? ` at ${sourceLine(source)}` : ""} `, ...tags.filter(Boolean).map((tag) => make("span.tag", tag))),
    own && make("small", link(instructions[own.first], `Lines ${instructions[own.first].line}–${instructions[own.last].line}`), `, with up to ${count(own.registers, "register")} live`),
    timed.length > 0 && make("p.bound", "Bound by ", ...change(timed, ({ cycles }) => UNITS[cycles.bound]), ", at ", ...change(timed, ({ cycles }) => number(cycles.units[cycles.bound])), " cycles."),
    ...waits(sides, at),
  );
  return make("li.loop", about, units(timed), mix(sides));
}

/** @type {(explanation: any, link: Link | null) => void} */
export function showLoops(explanation, link) {
  const { compiled_loops: all, function: { mix: counted }, base } = explanation;
  const weight = (/** @type {any} */ { base, head }) => Math.max(base?.weight ?? 0, head?.weight ?? 0);
  const shown = new Set(all.toSorted((a, b) => weight(b) - weight(a)).slice(0, MOST_LOOPS));
  byId("loops").hidden = !all.length;
  fill(byId("loops-note"), [
    counted?.basis === "predicted" ? "As they are predicted to be compiled" : "As compiled",
    base ? ", the base's first." : ".",
    " Bars are the cycles for which one iteration of one wave holds each unit.",
    counted?.from_mir ? " MIR has no waits yet." : "",
    shown.size < all.length ? ` The heaviest ${shown.size} of ${all.length}.` : "",
  ].join(""));
  fill(byId("loops").querySelector("ul"), ...all.filter((pair) => shown.has(pair)).map((pair) => row(pair, explanation, link)));
}
