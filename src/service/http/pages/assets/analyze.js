// The one-off page: files that are dropped or chosen, and text that is pasted, as one module.

import { button, byId, fill, make, withParameters } from "./dom.js";
import { clear, explain, showFailure } from "./explanation.js";

/** @typedef {{name: string, bytes: Blob}} Part */

/** @type {HTMLFormElement} */
const form = byId("upload");
/** @type {HTMLInputElement} */
const picker = form.querySelector("[type=file]");
const functions = byId("functions").querySelector("select");
/** @type {File[]} */
let files = [];
/** Counts the changes of the inputs, so that an analysis of earlier ones is dropped. */
let edition = 0;

/**
 * The file as it is now. A browser refuses one that has changed since it was chosen.
 * @type {(file: File) => Promise<Part>}
 */
async function read(file) {
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} is a folder, or has changed on disk: choose the file again`);
  });
  return { name: file.name, bytes: new Blob([bytes]) };
}

/**
 * The service knows the parts by their places, and a line by its number and its text.
 * @type {(parts: Part[], error: import("./dom.js").Failure) => Promise<string>}
 */
async function inOurNames(parts, { message, line, source_line: quoted }) {
  const numbered = /^file (\d+) of \d+: /.exec(message);
  if (numbered) return `${parts[numbered[1] - 1].name}: ${message.slice(numbered[0].length)}`;
  let suspects = parts;
  if (line) {
    const texts = await Promise.all(parts.map(({ bytes }) => bytes.text()));
    suspects = parts.filter((_, place) => texts[place].split(/\r\n?|\n/, line)[line - 1]?.startsWith(quoted));
  }
  const names = (suspects.length ? suspects : parts).map(({ name }) => name).join(" and ");
  return `${names}: ${message.replace("the request is for", "the field “Target” is for")}`;
}

/** Takes the result away, as it is no longer that of the inputs. @type {(notice?: string) => void} */
function forget(notice) {
  edition++;
  byId("functions").hidden = true;
  clear(notice);
}

/** @type {() => Promise<void>} */
async function analyze() {
  forget();
  if (!form.reportValidity()) return;
  const own = edition;
  const { text, target, rules, dynamic_lds: lds, workgroup_size: size } = Object.fromEntries(new FormData(form));
  const parts = await Promise.all(files.map(read)).catch((error) => void (own === edition && showFailure(error, analyze)));
  if (!parts || own !== edition) return;
  if (text.trim()) parts.push({ name: "the pasted text", bytes: new Blob([text]) });
  if (!parts.length) return;
  const body = new FormData();
  for (const { bytes } of parts) body.append("file", bytes);
  const whole = (/** @type {string} */ typed) => typed && String(Number(typed));
  const options = { target: target.trim(), rules, dynamic_lds: whole(lds), workgroup_size: whole(size) };
  const source = {
    url: withParameters("/v1/explain", options).href,
    request: { method: "POST", body },
    loaded: offerFunctions,
    reword: (/** @type {import("./dom.js").Failure} */ error) => inOurNames(parts, error),
    overrides: (/** @type {any} */ explanation) => overrides(options, explanation),
  };
  functions.onchange = () => {
    clear();
    explain(source, { kernel: functions.value });
  };
  await explain(source, { kernel: functions.value });
}

/** @type {(options: Record<string, string>, explanation: any) => string[]} */
function overrides({ dynamic_lds: lds, workgroup_size: size, rules }, { overridden_target: own, function: { target } }) {
  return [
    own && `“Target” makes it ${target.cpu}, where the file says ${own}`,
    lds && `“Dynamic LDS bytes” gives it ${lds}`,
    size && `“Workgroup size” launches it with ${size}`,
    rules && `“Rules” are ${rules}`,
  ].filter(Boolean);
}

/** @type {(explanation: any) => void} */
function offerFunctions({ functions: all, function: shown }) {
  functions.replaceChildren();
  for (const { name, display_name: label } of all) functions.add(new Option(label, name, false, name === shown.name));
  byId("functions").hidden = false;
  byId("needs-token")?.remove();
}

/** @type {(chosen: File[]) => void} */
function setFiles(chosen) {
  files = chosen;
  const chip = (/** @type {File} */ file) => {
    const element = button("×", () => setFiles(files.filter((other) => other !== file)));
    element.prepend(make("span.clip", file.name));
    return Object.assign(element, { ariaLabel: `Remove ${file.name}` });
  };
  fill(byId("chosen"), ...files.map(chip));
  byId("chosen").hidden = !files.length;
  analyze();
}

/** Each takes the place of any file of its name. @type {(list: FileList) => void} */
function addFiles([...added]) {
  // Choosing the same file again must count as a change.
  picker.value = "";
  if (added.length) setFiles([...files.filter((file) => added.every(({ name }) => name !== file.name)), ...added]);
}

picker.onchange = () => addFiles(picker.files);
form.oninput = ({ target }) => {
  const hasResult = !byId("explanation").hidden || !byId("status").hidden;
  if (target !== picker) forget(hasResult ? "The inputs have changed. Press Analyse for their result." : "");
};
form.onsubmit = (event) => {
  event.preventDefault();
  if (files.length || form.elements.text.value.trim()) analyze();
  else picker.click();
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") addFiles(event.dataTransfer.files);
  });
}
