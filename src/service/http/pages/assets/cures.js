// What to change, with the text to copy.

import { ask, byId, copier, count, failure, fill, make, prose } from "./dom.js";

const NO_ADVICE = "No change of attributes or launch was found that gives more waves or fewer spills.";

/** @type {(option: any) => string} */
function outcome({ waves, total_vgprs: vgprs, vgpr_spills: spills, scratch_bytes: scratch, basis, likely }) {
  if (waves === null) return "Not compiled, so no figure is claimed";
  const left = !spills && scratch ? `${count(scratch, "byte")} in scratch` : count(spills ?? 0, "spill");
  return `${count(waves, "wave")}, ${count(vgprs, "VGPR")}, ${left} (${likely ? "likely, but it may spill" : basis})`;
}

/** @type {(option: any) => HTMLElement} */
function row(option) {
  const costs = option.costs.length ? prose(`. Mind: ${option.costs.join("; ")}.`) : [];
  const effect = make("small", make("b", outcome(option)), ...costs);
  return make("li.option", make("code", option.source), copier(make("button.button", "Copy")), effect);
}

/** @type {(advice: any) => string[]} */
const remarks = ({ handoffs, notes }) => [...handoffs.map((each) => each.advice), ...notes];

/**
 * Fills the kernel view's card, whose size does not depend on it, so that a late answer moves nothing.
 * @type {(url: URL, request: RequestInit) => Promise<void>}
 */
export async function showCures(url, request) {
  const card = byId("cures");
  const list = card.querySelector("ul");
  card.ariaBusy = "true";
  fill(list, make("li.muted", "Trying changes…"));
  try {
    const [advice] = (await ask(url, request)).functions;
    const words = advice.options.length ? remarks(advice) : [NO_ADVICE, ...remarks(advice)];
    fill(list, ...advice.options.map(row), ...words.map((text) => make("li.muted", make("span", ...prose(text)))));
  } catch (error) {
    if (request.signal.aborted) return;
    fill(list, make("li", make("span", ...failure("No advice could be worked out", error, () => showCures(url, request)))));
  }
  card.ariaBusy = "false";
}

/**
 * Gives a comparison's row the best of its advice.
 * @type {(place: HTMLElement) => Promise<void>}
 */
export async function showBestCure(place) {
  try {
    const [advice] = (await ask(place.dataset.cure)).functions;
    const [best] = advice.options;
    if (best) fill(place, make("code", best.source), ` ${best.waves === null ? "" : "Then: "}${outcome(best)}.`);
    else fill(place, ...prose([NO_ADVICE, ...advice.notes].join(" ")));
  } catch (error) {
    fill(place, ...failure("None could be worked out", error, () => showBestCure(place)));
  }
}
