// An explanation's figures, and what it has to say in words.

import { bytes, count, make, number, prose, sourceLine } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {(instruction: {index: number}, text: string | number) => HTMLElement} Link */

/** The page has each limit's words. @type {(limit: string) => DOMStringMap} */
const words = (limit) => document.querySelector(`[data-limit="${CSS.escape(limit)}"]`)?.dataset ?? { name: limit };

/** @type {(explanation: any) => string} */
export const unit = ({ file }) => (file === "scalar" ? "SGPR" : "VGPR");

/** What a listing is of. @type {(answer: {of_code: boolean}) => string} */
export const form = ({ of_code: isCode }) => (isCode ? "the compiled code" : "the MIR as posted");

/** @type {(entry: any) => number | null} */
const lds = ({ resources }) => (resources.lds_bytes === null ? null : resources.lds_bytes + (resources.dynamic_lds_bytes ?? 0));

/** @type {(explanation: any) => HTMLElement[]} */
export function tiles({ function: entry, base }) {
  const { resources, occupancy, basis, range, target } = entry;
  const between = (/** @type {number[] | undefined} */ [low, high] = []) => low < high && `forecast ${low} to ${high}`;
  const [fewest, most] = range?.waves ?? [occupancy?.waves, occupancy?.waves];
  const floor = (/** @type {number} */ value) => (entry.lower_bound ? "≥ " : "") + number(value);
  /** @type {(of: (entry: any) => number | null, show: (n: number) => string, more?: "better" | "worse") => HTMLElement} */
  const figure = (of, show, more) => {
    const [before, after] = [base && of(base.function), of(entry)];
    if ((before ?? after) === after || (after ?? null) === null) return make("b", show(after));
    const direction = !more || base.function.basis !== basis ? "" : after > before === (more === "better") ? "better" : "worse";
    return make("b", make("span.before", `${show(before)} → `), make(`span.${direction}`, show(after)));
  };
  /** @type {(title: Child[], ...rest: Child[]) => HTMLElement} */
  const tile = (title, ...rest) => make("div.tile", make("span", ...title), ...rest.slice(0, -1), make("small", rest.at(-1)));
  const pips = Array.from({ length: occupancy?.hardware_waves ?? 0 }, (_, pip) => make(pip < fewest ? "i.on" : pip < most ? "i.maybe" : "i"));
  /** @type {(key: string, show?: (n: number) => string) => string | false} */
  const spare = (key, show = number) => occupancy?.headroom?.[key] !== undefined && `${show(occupancy.headroom[key])} to spare`;
  return [
    tile(
      ["Waves per SIMD", make("span.tag", basis)],
      figure((each) => each.occupancy?.waves, (waves) => (entry.lower_bound ? "≤ " : "") + number(waves), "better"),
      make(`span.gauge.${basis}`, ...pips),
      [
        `${target.cpu}, wave${target.wave_size}`,
        between(range?.waves),
        occupancy ? `of ${occupancy.hardware_waves}, limited by ${occupancy.limited_by.map((limit) => words(limit).name).join(" and ")}` : "not known",
      ].filter(Boolean).join(" · "),
    ),
    tile(["VGPRs"], figure((each) => each.resources.total_vgprs, floor),
      [between(range?.total_vgprs), resources.agprs && `${resources.agprs} are AGPRs`, spare("total_vgprs")].filter(Boolean).join(", ")),
    tile(["SGPRs"], figure((each) => each.resources.sgprs, floor),
      [resources.sgpr_spills && `${resources.sgpr_spills} spilled`, spare("sgprs")].filter(Boolean).join(", ") || "with VCC and the extras"),
    tile(["LDS"], figure(lds, bytes), resources.dynamic_lds_bytes === null ? "and more, sized at launch" : spare("lds_bytes", bytes)),
    tile(["VGPR spills"], figure((each) => each.resources.vgpr_spills, number, "worse"),
      [between(range?.vgpr_spills), resources.scratch_bytes === 0 ? "no scratch" : `${entry.lower_bound ? "≥ " : ""}${bytes(resources.scratch_bytes)} of scratch`].filter(Boolean).join(", ")),
  ];
}

/** @type {(explanation: any, link: Link) => HTMLElement[]} */
export function advice(explanation, link) {
  const { function: entry, shed, passes, peak, budget, base, instructions, of_code: isCode, to_stop_spilling: excess, doubt } = explanation;
  const items = [];
  const isDead = entry.occupancy?.waves === 0;
  const limits = (entry.occupancy?.limited_by ?? []).map((limit) => words(limit)[isDead ? "dead" : "note"]).filter(Boolean);
  if (isDead || limits.length) items.push(make(isDead ? "li.error" : "li", isDead && make("strong.worse", "It cannot launch. "), limits.join(" ")));
  if (doubt) items.push(make("li.warning", `The live registers and loops may be wrong: ${doubt}.`));
  if (base && base.function.basis !== entry.basis) {
    items.push(make("li.warning", `The base's figures are ${base.function.basis} and these are ${entry.basis}, so a difference between them is no verdict.`));
  }
  if (base && !base.function.stage !== !entry.stage) {
    items.push(make("li.warning", `${entry.stage ? "The base" : "This commit"} has no MIR, so the two sides' values cannot be matched in MIR.`));
  }
  if (entry.callee) items.push(make("li", `Its own code takes ${count(entry.callee.caller_vgprs, "VGPR")}, but its callee ${entry.callee.display_name} takes ${entry.callee.total_vgprs}.`));
  if (excess) items.push(make("li", make("strong", `To stop spilling, shed ${count(excess, "VGPR")}.`)));
  if (shed) {
    const amounts = [
      shed.total_vgprs && count(shed.total_vgprs, "VGPR"),
      shed.sgprs && count(shed.sgprs, "SGPR"),
      shed.lds_bytes && `${bytes(shed.lds_bytes)} of LDS`,
    ];
    items.push(make("li", make("strong", `For ${count(shed.waves, "wave")}, shed ${amounts.filter(Boolean).join(" and ")}.`)));
  }
  if (peak) {
    const before = base?.peak && base.peak.registers !== peak.registers && ` (${base.peak.registers} in the base)`;
    const over = budget !== null && peak.registers > budget && ` That is ${peak.registers - budget} over the allocator's budget of ${budget}.`;
    const moves = passes.map((pass) => ` ${pass.name} moves it from ${pass.from} to ${pass.to}.`);
    items.push(make("li", `In ${form(explanation)}, pressure peaks at ${count(peak.registers, unit(explanation))}`, before, " on ", link(peak, `line ${peak.line}`), `, ${place(peak)}.`, over, ...moves));
  } else {
    items.push(make("li", "Its instructions could not be read, so there is no pressure to show. Post its assembly or MIR."));
  }
  if (base?.added.length) {
    const origin = (/** @type {any} */ { definition, opcode }) => (definition?.source ? sourceLine(definition.source) : opcode ?? "the arguments");
    const groups = [...Map.groupBy(base.added, origin)].sort(([, a], [, b]) => registers(b) - registers(a));
    const shares = groups.slice(0, 3).flatMap(([name, values], place) => [
      `${place ? "," : ":"} ${registers(values)} from `,
      values[0].definition ? link(values[0].definition, name) : name,
    ]);
    items.push(make("li", `New at the peak since the base are ${count(registers(base.added), "register")}`, ...shares, groups.length > 3 ? ", and more below." : "."));
  }
  if (entry.within_reach?.waves > entry.occupancy?.waves) items.push(make("li", entry.within_reach.note));
  for (const { severity, message, line, code } of entry.findings) {
    const at = line && !isCode && instructions.find((each) => each.line >= line);
    items.push(make(`li.${severity}`, make("span.tag", code), line ? " In the MIR, " : " ", ...prose(`${message} `), at && link(at, `line ${line}`)));
  }
  return items;
}

/** @type {(instruction: any) => string} */
export function place({ block, loop_depth: depth, source }) {
  return `in bb.${block}${depth ? ` at loop depth ${depth}` : ""}${source ? `, from ${sourceLine(source)}` : ""}`;
}

/** @type {(values: any[]) => number} */
const registers = (values) => values.reduce((sum, value) => sum + value.registers, 0);

/** @type {(values: any[]) => string} */
export const amount = (values) => `${count(registers(values), "register")} in ${count(values.length, "value")}`;
