import { html } from "./dom.js";
import { DIAGNOSING, diagnose, findingList } from "./findings.js";
import { plural, sum, words } from "./format.js";
import { allHeld } from "./monitor.js";
import { conversationLink, Fetched, heading, live } from "./page.js";
import { badge, button, card, emptyState, notice } from "./widgets.js";

/** @import { Database, Held } from "./api.js" */
/** @import { Finding } from "./findings.js" */
/** @import { Visit } from "./page.js" */
/** @typedef {{database: Database, held: Held}} Entry */

const MOST_UNASKED_DIAGNOSES = 4;
const MOST_ENTRIES_OF_A_CAUSE = 25;

/** @param {Entry} entry */
function keyOf({ database, held }) {
  return JSON.stringify([database.name, held.to_service, held.cause, held.oldest_conversation_handle]);
}

/** @param {Visit} visit */
export function heldPage(visit) {
  /** @type {Map<string, Fetched<Finding[]>>} */
  const diagnoses = new Map();

  /**
   * @param {Entry} entry
   * @param {() => void} redraw
   */
  function entryView(entry, redraw) {
    const { database, held } = entry;
    const handle = held.oldest_conversation_handle;
    const begin = () => {
      diagnoses.set(keyOf(entry), new Fetched(() => diagnose(database.name, handle, { describeEnds: false }), redraw));
    };
    const restart = () => {
      begin();
      redraw();
    };
    const afterFix = async () => {
      await visit.monitor.refresh();
      await diagnoses.get(keyOf(entry))?.reload();
    };
    if (!diagnoses.has(keyOf(entry)) && held.cause !== "delayed" && diagnoses.size < MOST_UNASKED_DIAGNOSES) begin();
    const diagnosis = diagnoses.get(keyOf(entry));
    const amount = `${plural(held.messages, "message")} in ${plural(held.conversations, "conversation")}`;
    const summary = html(
      "div",
      {},
      html("h3", {}, `${database.name} → ${held.to_service}`),
      html("p", {}, held.status),
      html("small", {}, `${amount}. The oldest is `, conversationLink(database.name, handle)),
    );
    return html(
      "article",
      { class: "held" },
      html("header", {}, summary, button(diagnosis ? "Diagnose again" : "Diagnose", restart)),
      diagnosis?.view(DIAGNOSING, (findings) =>
        findings.length > 0
          ? findingList(findings, afterFix)
          : notice("good", "Nothing is wrong now. These messages will leave at their next attempt."),
      ),
    );
  }

  const causes = live(visit, (status, redraw) => {
    const entries = allHeld(status);
    const current = new Set(entries.map(keyOf));
    for (const key of diagnoses.keys()) if (!current.has(key)) diagnoses.delete(key);
    if (entries.length === 0) {
      const advice = "A message that cannot be delivered would appear here, with the reason and what mends it.";
      return html("div", { class: "card" }, emptyState("good", "Nothing is held", advice));
    }
    const codes = [...new Set(entries.map(({ held }) => held.cause))];
    codes.sort((a, b) => Number(a === "delayed") - Number(b === "delayed") || a.localeCompare(b));
    return codes.map((cause) => {
      const own = entries.filter(({ held }) => held.cause === cause);
      const total = sum(own, ({ held }) => held.messages);
      const shown = own.slice(0, MOST_ENTRIES_OF_A_CAUSE).map((entry) => entryView(entry, redraw));
      const unlisted = own.length - shown.length;
      const rest = unlisted > 0 && html("p", { class: "footnote" }, `And ${plural(unlisted, "more service")}.`);
      return card(words(cause), badge(cause === "delayed" ? "info" : "error", plural(total, "message")), shown, rest);
    });
  });
  return [heading("Held messages", "They are safe with their sender, and flow once the cause is mended."), causes];
}
