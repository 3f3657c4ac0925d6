// What every page does: verdicts and cures that load once they are in view, and a few keys.

import { showBestCure } from "./cures.js";
import { ask, byId, copier, fill, make } from "./dom.js";

// A page that is half drawn must not pass for a whole one.
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
  addEventListener(kind, (event) => {
    if (event.message?.startsWith("ResizeObserver")) return;
    byId("broken").hidden = false;
    fill(byId("broken"), `A part of this page failed: ${event.message ?? event.reason ?? event.violatedDirective}`);
  });
}

/** @type {(link: HTMLElement) => Promise<void>} */
async function showVerdict(link) {
  const { verdict, summary } = await ask(link.dataset.verdict);
  const moved = ["regressed", "improved", "changed", "added", "removed"].filter((status) => summary[status]);
  const words = moved.slice(0, 2).map((status) => `${summary[status]} ${status}`);
  fill(link, make("small", words.join(", ")), make(`span.pill.${verdict}`, verdict));
}

/**
 * Each costs the service a comparison or an analysis, so those of one project take turns.
 * @type {Map<string, Promise<void>>}
 */
const turns = new Map();
const inView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inView.unobserve(target);
    const { verdict, cure } = target.dataset;
    const [, project] = /\/projects\/([^/]+)/.exec(verdict ?? cure);
    // A verdict that fails stays a plain link.
    const show = () => (cure ? showBestCure(target) : showVerdict(target).catch(() => {}));
    turns.set(project, Promise.resolve(turns.get(project)).then(show));
  }
}, { rootMargin: "400px" });
for (const element of document.querySelectorAll("[data-verdict], [data-cure]")) inView.observe(element);

for (const span of document.querySelectorAll("[data-origin]")) fill(span, location.origin);
for (const element of document.querySelectorAll("[data-copy]")) copier(element);

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  } else if (event.key === "Escape") {
    document.querySelector(".menu[open] summary")?.focus();
    document.querySelector(".menu[open]")?.removeAttribute("open");
  }
});
addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
});

// A browser that goes back restores what was typed last, over a list that was made before it.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[role=search], form.inline")) form.reset();
});

for (const field of document.querySelectorAll(".menu input")) {
  field.oninput = () => {
    const wanted = field.value.trim().toLowerCase();
    for (const link of field.parentElement.querySelectorAll("a")) link.hidden = !link.textContent.toLowerCase().includes(wanted);
  };
}
