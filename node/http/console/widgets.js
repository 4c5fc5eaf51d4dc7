import { ApiError } from "./api.js";
import { html } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Content } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {"good" | "info" | "warning" | "error"} Tone */

const TOAST_MS = 6000;

/** @param {unknown} failure */
export function explain(failure) {
  if (failure instanceof ApiError && failure.number) return `${failure.message} (Error ${failure.number})`;
  return failure instanceof Error ? failure.message : String(failure);
}

/**
 * @param {Tone} tone
 * @param {Content[]} content
 */
export function notice(tone, ...content) {
  const role = tone === "error" ? "alert" : null;
  return html("div", { class: `notice ${tone}`, role }, icon(tone), html("div", {}, ...content));
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function toast(tone, text) {
  const shown = notice(tone, text);
  document.getElementById("toasts")?.append(shown);
  setTimeout(() => shown.remove(), tone === "error" ? 3 * TOAST_MS : TOAST_MS);
}

/**
 * Runs an action unless the control's last one is still running, and tells of a failure.
 * @param {Element} control
 * @param {() => unknown} action
 */
async function whileBusy(control, action) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await action();
  } catch (failure) {
    toast("error", explain(failure));
  } finally {
    control.removeAttribute("aria-busy");
  }
}

/**
 * @param {Content} label
 * @param {() => unknown} action
 * @param {string} look
 */
export function button(label, action, look = "") {
  const element = html("button", { type: "button", class: `button ${look}` }, label);
  element.onclick = ({ currentTarget }) => currentTarget instanceof Element && whileBusy(currentTarget, action);
  return element;
}

/**
 * @param {Content} label
 * @param {boolean} isChosen
 * @param {() => void} choose
 */
export function choice(label, isChosen, choose) {
  const element = button(label, choose, "choice");
  element.setAttribute("aria-pressed", String(isChosen));
  return element;
}

/**
 * @template {string} Option
 * @param {string} label
 * @param {Option[]} options
 * @param {Option} chosen
 * @param {(option: Option) => void} choose
 */
export function choices(label, options, chosen, choose) {
  const buttons = options.map((option) => choice(option, option === chosen, () => choose(option)));
  return html("div", { class: "segments", role: "group", "aria-label": label }, buttons);
}

/**
 * @param {string} submitLabel
 * @param {() => unknown} action
 * @param {Content[]} content
 */
export function form(submitLabel, action, ...content) {
  const submit = html("button", { type: "submit", class: "button primary" }, submitLabel);
  const element = html("form", {}, ...content, submit);
  element.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, action);
  };
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  control.setAttribute("aria-label", label);
  return html("label", { class: "field" }, html("span", {}, label), control);
}

/**
 * @param {HTMLSelectElement | HTMLDataListElement} list
 * @param {string[]} names
 * @param {string | null} [chosen]
 */
export function offer(list, names, chosen) {
  list.replaceChildren(...names.map((name) => html("option", { value: name, selected: name === chosen }, name)));
}

/**
 * @param {{title: string, text: string, sql?: string, fields?: Content, verb: string, isDestructive?: boolean}} question
 * @returns {Promise<boolean>}
 */
export function askFirst({ title, text, sql, fields, verb, isDestructive }) {
  const cancel = button("Cancel", () => dialog.close());
  const proceed = html("button", { value: "yes", class: `button ${isDestructive ? "danger" : "primary"}` }, verb);
  const answer = html("form", { method: "dialog" }, fields, html("div", { class: "actions" }, cancel, proceed));
  const code = sql && html("pre", { class: "code" }, sql);
  const dialog = html("dialog", { "aria-label": title }, html("h2", {}, title), html("p", {}, text), code, answer);
  document.body.append(dialog);
  dialog.showModal();
  (answer.querySelector("input") ?? cancel).focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** @param {string} text */
export function copyButton(text) {
  return button("Copy", async () => {
    if (!navigator.clipboard) throw new Error("The browser allows copying only over HTTPS. Select the text instead.");
    await navigator.clipboard.writeText(text);
    toast("good", "Copied.");
  });
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return html("span", { class: `badge ${tone}` }, text);
}

/** @param {string} text */
export function mono(text) {
  return html("span", { class: "mono" }, text);
}

/**
 * @param {string} title
 * @param {Content} aside
 * @param {Content[]} content
 */
export function card(title, aside, ...content) {
  const header = html("header", {}, html("h2", {}, title), html("div", { class: "actions" }, aside));
  return html("section", { class: "card", "aria-label": title }, header, ...content);
}

/**
 * @param {IconName} picture
 * @param {string} title
 * @param {Content[]} advice
 */
export function emptyState(picture, title, ...advice) {
  return html("div", { class: "empty" }, icon(picture), html("h3", {}, title), html("p", {}, ...advice));
}

/** @param {string} text */
export function loading(text) {
  return html("p", { class: "loading" }, text);
}

/** @param {[label: string, value: string, note: string][]} figures */
export function tiles(figures) {
  const shown = figures.map(([label, value, note]) =>
    html("div", { class: "card tile" }, html("span", {}, label), html("strong", {}, value), html("small", {}, note)),
  );
  return html("div", { class: "tiles" }, shown);
}

/** @param {([term: string, value: Content, look?: string] | false)[]} entries */
export function facts(entries) {
  const shown = entries
    .filter((entry) => entry !== false)
    .map(([term, value, look]) => html("div", { class: look }, html("dt", {}, term), html("dd", {}, value)));
  return html("dl", { class: "facts" }, shown);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[title: string, cell: (row: Row) => Content, look?: string][]} columns
 */
export function table(rows, columns) {
  const titles = columns.map(([title, , look]) => html("th", { scope: "col", class: look }, title));
  const cellsOf = (/** @type {Row} */ row) => columns.map(([, cell, look]) => html("td", { class: look }, cell(row)));
  const lines = rows.map((row) => html("tr", {}, cellsOf(row)));
  const grid = html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, lines));
  return html("div", { class: "scroller" }, grid);
}
