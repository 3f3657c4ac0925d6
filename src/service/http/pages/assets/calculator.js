// The calculator answers in place, so that an analysis above it stays.

import { byId, failure, fill, make } from "./dom.js";
import { drawCurves } from "./occupancy.js";

/** How long typing must rest before it is answered. */
const REST_MILLISECONDS = 400;

/** @type {HTMLFormElement} */
const form = byId("figures-form");
/** @type {uPlot[]} */
let plots = [];
let pending = new AbortController();
let timer = 0;

/** @type {() => void} */
function draw() {
  for (const plot of plots) plot.destroy();
  const holder = byId("calculator-curves");
  const { curves, most, waves } = holder?.dataset ?? {};
  plots = holder ? drawCurves(holder, JSON.parse(curves), { hardware_waves: Number(most), waves: Number(waves) }) : [];
}

/** Marks the answer as that of earlier figures. @type {() => void} */
function supersede() {
  clearTimeout(timer);
  pending.abort();
  pending = new AbortController();
  byId("calculated").ariaBusy = "true";
}

/** @type {() => Promise<void>} */
async function calculate() {
  supersede();
  const { signal } = pending;
  // An empty target stays, or a link with no figure at all would stand for the first example.
  const given = [...new FormData(form)].filter(([name, value]) => value || name === "target");
  const url = `/analyze?${new URLSearchParams(given)}`;
  const text = await fetch(url, { signal }).then((response) => response.text()).catch(() => "");
  if (signal.aborted) return;
  const answer = new DOMParser().parseFromString(text, "text/html").getElementById("calculated");
  const unanswered = failure("No answer", new Error("the service did not answer"), calculate);
  const unreadable = [...form.elements].find((field) => field.validity.badInput);
  let parts = answer?.children ?? [make("div.answer", make("p", ...unanswered))];
  if (unreadable) parts = [make("div.answer", make("p.worse", `${unreadable.labels[0].firstChild.textContent}must be a number.`))];
  fill(byId("calculated"), ...parts);
  byId("calculated").ariaBusy = "false";
  history.replaceState(null, "", `${url}#answer`);
  draw();
}

form.oninput = () => {
  supersede();
  timer = setTimeout(calculate, REST_MILLISECONDS);
};
form.onsubmit = (event) => {
  event.preventDefault();
  calculate();
};
draw();
// The charts make the page longer, so only now can it be scrolled that far.
if (new URLSearchParams(location.search).has("target")) byId("answer").scrollIntoView({ block: "center" });
