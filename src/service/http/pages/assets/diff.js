// Two commits' listings side by side, or on a narrow screen, one above the other where they differ.

import { ask, byId, count, failure, fill, make, number, sourceLine } from "./dom.js";
import { spell } from "./listing.js";
import { ROW_HEIGHT, virtualRows } from "./rows.js";
import { form } from "./summary.js";

/** Rows that stay in view above a change. */
const CONTEXT = 3;
const narrow = matchMedia("(max-width: 1000px)");

/** @type {(instruction: any, tone: "" | "removed" | "added") => HTMLElement} */
function half(instruction, tone) {
  if (!instruction) return make("span.half");
  const { line, loop_depth: depth, registers, source, text } = instruction;
  const cells = [
    make("span.line", line),
    make("span.sign", { removed: "−", added: "+" }[tone]),
    make("span.depth", "│".repeat(Math.min(depth, 4))),
    make("span.count", registers),
    make("span.text", ...spell(instruction)),
    source && make("span.source", sourceLine(source)),
  ];
  return Object.assign(make(`span.half.${tone}`, ...cells), { title: text });
}

/**
 * The lines to draw, each with its row and the sides that it shows.
 * @type {(diff: any) => {row: number, sides: ("base" | "head")[]}[]}
 */
function layOut({ rows }) {
  if (!narrow.matches) return rows.map((_, row) => ({ row, sides: ["base", "head"] }));
  const lines = [];
  for (let row = 0; row < rows.length; ) {
    const start = row++;
    while (!rows[start].same && rows[row]?.same === false) row++;
    for (const side of rows[start].same ? ["head"] : ["base", "head"]) {
      for (let each = start; each < row; each++) if (rows[each][side]) lines.push({ row: each, sides: [side] });
    }
  }
  return lines;
}

/** @type {(diff: any) => void} */
function draw(diff) {
  const { rows, changes, added, removed, doubts, loops } = diff;
  const box = byId("diff-rows");
  const last = (/** @type {string} */ side) => rows.findLast((row) => row[side])?.[side].line ?? 0;
  box.style.setProperty("--digits", String(Math.max(last("base"), last("head"))).length);
  const spilling = loops.find((pair) => pair.head?.mix.scratch > (pair.base?.mix.scratch ?? 0));
  let current = Math.max(changes.findIndex((row) => row >= spilling?.row), 0);
  let lines = [];
  let paint = () => {};

  /** @type {(change: number) => void} */
  function go(change) {
    current = Math.min(Math.max(change, 0), changes.length - 1);
    const place = changes.length ? `Change ${current + 1} of ${changes.length}.` : "";
    const sums = `${count(removed, "instruction")} removed and ${number(added)} added.`;
    fill(byId("diff-note"), [place, sums, ...doubts].join(" "));
    byId("previous-change").disabled = current <= 0;
    byId("next-change").disabled = current >= changes.length - 1;
    box.scrollTop = (lines.findIndex(({ row }) => row >= changes[current]) - CONTEXT) * ROW_HEIGHT;
    paint();
  }

  narrow.onchange = () => {
    lines = layOut(diff);
    paint = virtualRows(box, lines.length, (index) => {
      const { row, sides } = lines[index];
      const { same } = rows[row];
      const isCurrent = !same && row >= changes[current] && !(row >= changes[current + 1]);
      const halves = sides.map((side) => half(rows[row][side], same ? "" : { base: "removed", head: "added" }[side]));
      return make(`div.pair.${isCurrent ? "current" : ""}`, ...halves);
    });
    go(current);
  };
  narrow.onchange();
  byId("next-change").onclick = () => go(current + 1);
  byId("previous-change").onclick = () => go(current - 1);
}

/** @type {(url: string, commits: {base: string, head: string}) => Promise<void>} */
export async function showDiff(url, commits) {
  const note = byId("diff-note");
  byId("diff").hidden = false;
  fill(note, "Aligning…");
  const diff = await ask(url).catch((error) => fill(note, ...failure("They could not be aligned", error, () => showDiff(url, commits))));
  byId("diff-rows").hidden = byId("diff-steps").hidden = !diff;
  if (!diff) return;
  fill(byId("diff-form"), `in ${form(diff)}`);
  fill(byId("diff-sides"), make("span", "− The base, ", make("b.mono", commits.base)), make("span", "+ This commit, ", make("b.mono", commits.head)));
  draw(diff);
}
