// Building elements and asking the API. Users' text only ever becomes a text node.

/** @typedef {Node | string | number | null | undefined | false} Child */

/**
 * @param {string} shape A tag and its classes, such as `span.pill.pass`.
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function make(shape, ...children) {
  const [tag, ...classes] = shape.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children, leaving out those that are null or false.
 * @param {Element} element
 * @param {...Child} children
 * @returns {void}
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child || child === 0));
}

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => document.getElementById(id);

/** @type {(value: number | null | undefined) => string} */
export const number = (value) => value?.toLocaleString("en") ?? "?";

/** @type {(amount: number, noun: string) => string} */
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/**
 * In KiB where that is exact.
 * @param {number | null | undefined} value
 * @returns {string}
 */
export function bytes(value) {
  if (!value) return number(value);
  return value % 1024 ? `${number(value)} B` : `${number(value / 1024)} KiB`;
}

/**
 * A long file name gives way, and never the line.
 * @type {(source: {file: string, line: number}) => string}
 */
export function sourceLine({ file, line }) {
  const name = file.split(/[\\/]/).pop();
  return `${name.length > 28 ? `${name.slice(0, 13)}…${name.slice(-14)}` : name}:${line}`;
}

/**
 * One of the service's messages. What it has between backticks is code, and where the page has a field for an option,
 * it names that in place of the flag.
 * @type {(message: string) => Child[]}
 */
export function prose(message) {
  const named = message.replace(/--[a-z-]+ \((\w+)= over HTTP\)/g, (flag, name) => {
    const label = document.querySelector(`#upload [name=${name}]`)?.labels[0].firstChild.textContent.trim();
    return label ? `the field “${label}”` : flag;
  });
  return named.split(/`([^`]+)`/).map((part, place) => (place % 2 ? make("code", part) : part));
}

/** @typedef {Error & {status?: number, kind?: string, line?: number, source_line?: string}} Failure It has no status if no answer came. */

/**
 * Throws a failure that has the problem's fields.
 * @param {string | URL} url
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
export async function ask(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(new Error("the service did not answer")));
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({ detail: `the service answered ${response.status}` }));
  throw Object.assign(new Error(problem.detail), problem, { status: response.status });
}

/** @type {(text: string, action: () => void) => HTMLElement} */
export const button = (text, action) => Object.assign(make("button.button", text), { type: "button", onclick: action });

/**
 * What failed and why, with a way to try again.
 * @type {(what: string, error: Failure, retry: () => void) => Child[]}
 */
export function failure(what, { message, status }, retry) {
  const [first, ...quoted] = message.split("\n");
  const token = Object.assign(make("a", "enter a token in a new tab"), { href: "/token", target: "_blank" });
  const why = status === 401 ? [token] : prose(first);
  return [make("strong", `${what}: `), ...why, ". ", button("Try again", retry), quoted.length > 0 && make("code.quoted", quoted.join("\n"))];
}

/**
 * A button that copies the text of the element before it.
 * @type {(element: HTMLElement) => HTMLElement}
 */
export function copier(element) {
  element.onclick = () => {
    // Over plain http a page has no `navigator.clipboard`, and this is the only way.
    getSelection().selectAllChildren(element.previousElementSibling);
    fill(element, document.execCommand("copy") ? "Copied" : "Selected");
  };
  return element;
}

/**
 * @param {string} url
 * @param {Record<string, string | number | boolean | null | undefined>} parameters Empty ones are taken out.
 * @returns {URL}
 */
export function withParameters(url, parameters) {
  const full = new URL(url, location.href);
  for (const [name, value] of Object.entries(parameters)) {
    if (value) full.searchParams.set(name, String(value));
    else full.searchParams.delete(name);
  }
  return full;
}
