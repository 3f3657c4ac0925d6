// An explanation's tables: values, source lines, blocks and spill slots.

import { count, make, number, sourceLine } from "./dom.js";
import { amount, unit } from "./summary.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./summary.js").Link} Link */

const MOST_ROWS = 600;

/**
 * @template T
 * @param {[heading: string, classes: string, cell: (item: T) => Child[]][]} columns
 * @param {T[]} items
 * @returns {HTMLElement}
 */
function table(columns, items) {
  const row = (/** @type {T} */ item) => make("tr", ...columns.map(([, classes, cell]) => make(`td.${classes}`, ...cell(item))));
  return make(
    "table.compact",
    items.length > MOST_ROWS && make("caption", `And ${number(items.length - MOST_ROWS)} more, which the API lists.`),
    make("thead", make("tr", ...columns.map(([heading, classes]) => make(`th.${classes}`, heading)))),
    make("tbody", ...items.slice(0, MOST_ROWS).map(row)),
  );
}

/** @type {(values: any[], link: Link) => HTMLElement} */
export function valueTable(values, link) {
  const titled = (/** @type {HTMLElement} */ element, /** @type {string} */ title) => Object.assign(element, { title });
  return table([
    ["Regs", "number", (value) => [make("b", value.registers)]],
    ["Value", "value", (value) => [titled(make("span.mono", value.name), value.name), make("small", value.class)]],
    ["Defined", "stretch", ({ definition, opcode, idle_in_loop: idle }) => [
      definition ? titled(make("div.mono", link(definition, definition.line), ` ${opcode}`), definition.text) : "on entry",
      make("small.place", definition?.source && `${sourceLine(definition.source)} `, idle && make("span.idle", "idle in this loop")),
    ]],
    ["Last use", "number", ({ last_use: use }) => [use && titled(make("span.mono", link(use, use.line)), use.text)]],
  ], values);
}

/** @type {(title: string, note: string, body: HTMLElement) => HTMLElement} */
function card(title, note, body) {
  const scroller = Object.assign(make("div.scroll", body), { tabIndex: 0, role: "region", ariaLabel: title });
  return make("section.card", make("header", make("h2", title), make("span.muted", note)), scroller);
}

/** @type {(explanation: any, link: Link) => Child[]} */
export function differenceCards({ base, peak }, link) {
  if (!base?.peak || !peak) return [];
  /** @type {(title: string, values: any[], link: Link) => HTMLElement | false} */
  const list = (title, values, link) => values.length > 0 && card(title, amount(values), valueTable(values, link));
  return [
    list("New at the peak since the base", base.added, link),
    list("Gone from the peak, by the base's lines", base.removed, (_, text) => make("span", text)),
  ];
}

/** @type {(spills: any[], link: Link) => Child} */
function scratchCard(spills, link) {
  const links = (/** @type {any[]} */ all) => [...all.slice(0, 3).flatMap((each) => [link(each, each.line), " "]), all.length > 3 && `+${all.length - 3}`];
  const bySlot = table([
    ["Slot", "", (slot) => [slot.name]],
    ["Loop depth", "number", (slot) => [slot.loop_depth]],
    ["Stored at", "number", (slot) => links(slot.stores)],
    ["Reloaded at", "number", (slot) => links(slot.reloads)],
  ], spills);
  return spills.length > 0 && Object.assign(card("Scratch", count(spills.length, "slot"), bySlot), { id: "spills" });
}

/** @type {(explanation: any, lines: any[], link: Link) => Child[]} */
export function placeCards(explanation, lines, link) {
  const { blocks, instructions } = explanation;
  const highest = `Most ${unit(explanation)}s`;
  const bySource = table([
    ["Source line", "place", (line) => [Object.assign(link(line, sourceLine(line.source)), { title: line.source.file })]],
    ["Live here", "number", (line) => [line.live]],
    [highest, "number", (line) => [line.registers]],
    ["Instructions", "number", (line) => [number(line.instructions)]],
  ], lines);
  const byBlock = table([
    ["Block", "stretch", (block) => [link(instructions[block.first], `bb.${block.block}`)]],
    ["Loop depth", "number", (block) => [block.loop_depth]],
    [highest, "number", (block) => [block.registers]],
    ["Instructions", "number", (block) => [number(block.instructions)]],
  ], blocks.toSorted((a, b) => b.registers - a.registers));
  const hint = make("p.hint", "This code has no line tables. Compile with ", make("code", "-gline-tables-only"), " to get them.");
  return [
    scratchCard(explanation.spills, link),
    card("By source line", lines.length ? count(lines.length, "line") : "", lines.length ? bySource : hint),
    card("By block", count(blocks.length, "block"), byBlock),
  ];
}
