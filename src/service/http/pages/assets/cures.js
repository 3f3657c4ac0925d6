// What to change, with the text to copy.

import { ask, byId, count, fill, make, number } from "./dom.js";

/** @type {(code: HTMLElement) => HTMLElement} */
function copyButton(code) {
  const button = make("button.button", "Copy");
  button.onclick = async () => {
    // Over plain http a page has no clipboard, and the selection is left for the user to copy.
    getSelection().selectAllChildren(code);
    const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    fill(button, isCopied ? "Copied" : "Selected");
  };
  return button;
}

/** @type {(option: any) => HTMLElement} */
function row({ source, waves, total_vgprs: vgprs, vgpr_spills: spills, scratch_bytes: scratch, basis, likely, costs }) {
  const code = make("code", source);
  const left = !spills && scratch ? `${count(scratch, "byte")} in scratch` : count(spills ?? 0, "spill");
  const outcome = waves === null ? "Not compiled, so no figure is claimed" : `${count(waves, "wave")}, ${number(vgprs)} VGPRs, ${left} (${likely ? "likely, but it may spill" : basis})`;
  return make("li", make("div.grow", code, make("small", make("b", outcome), costs.length > 0 && `. Mind: ${costs.join("; ")}.`)), copyButton(code));
}

/** @type {(url: URL, request: RequestInit) => Promise<void>} */
export async function showCures(url, request) {
  const [card, list] = [byId("cures"), byId("cures").querySelector("ul")];
  Object.assign(card, { hidden: true, ariaBusy: "true" });
  try {
    const [{ options, handoffs, notes }] = (await ask(url, request)).functions;
    const remarks = [...handoffs.map((each) => each.advice), ...notes];
    fill(list, ...options.map(row), ...remarks.map((text) => make("li.muted", text)));
  } catch (error) {
    if (request.signal.aborted) return;
    fill(list, make("li.muted", `No advice could be worked out: ${error.message}.`));
  }
  Object.assign(card, { hidden: !list.children.length, ariaBusy: "false" });
}
