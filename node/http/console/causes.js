// What needs attention anywhere in the cluster, with each cause above the troubles that it explains.

import { concernRow } from "./attention.js";
import { html } from "./dom.js";
import { count, plural } from "./format.js";
import { pageAddress } from "./page.js";
import { badge, button, card, notice } from "./widgets.js";

/** @import { Cause } from "./api.js" */

const MOST_CAUSES = 6;
const MOST_EFFECTS = 3;

/**
 * @param {Cause} cause
 * @returns {Cause[]}
 */
export function withEffects(cause) {
  return [cause, ...cause.effects.flatMap(withEffects)];
}

/**
 * @param {Cause} cause
 * @param {number} mostEffects
 * @returns {HTMLElement}
 */
function causeView({ node, trouble, effects }, mostEffects) {
  const href = pageAddress("member", { name: node });
  const row = concernRow({ tone: trouble.is_error ? "error" : "warning", title: node, detail: trouble.text, href });
  const shown = effects.slice(0, mostEffects).map((effect) => causeView(effect, mostEffects));
  const lead = `This explains ${plural(effects.length, "other trouble")}`;
  const caption = html("small", {}, effects.length > shown.length ? `${lead}, among them:` : `${lead}:`);
  return html("div", { class: "cause" }, row, shown.length > 0 && html("div", { class: "effects" }, caption, shown));
}

/**
 * @param {Cause[]} causes
 * @param {boolean} showsAll
 * @param {() => void} toggle
 */
export function causeList(causes, showsAll, toggle) {
  if (causes.length === 0) {
    return notice("good", html("b", {}, "Nothing needs attention. "), "Every member answers, and none has a trouble.");
  }
  const all = causes.flatMap(withEffects);
  const isLong = causes.length > MOST_CAUSES || causes.some(({ effects }) => effects.length > MOST_EFFECTS);
  const [mostCauses, mostEffects] = showsAll ? [Infinity, Infinity] : [MOST_CAUSES, MOST_EFFECTS];
  const rows = causes.slice(0, mostCauses).map((cause) => causeView(cause, mostEffects));
  const unlisted = causes.length - rows.length;
  const tools = [
    isLong && button(showsAll ? "Show fewer" : "Show all", toggle),
    badge(all.some(({ trouble }) => trouble.is_error) ? "error" : "warning", count(all.length)),
  ];
  const rest = unlisted > 0 && html("p", { class: "footnote" }, `And ${plural(unlisted, "more cause")}.`);
  return card("Needs attention", tools, rows, rest);
}
