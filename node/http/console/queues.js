import { html } from "./dom.js";
import { compact, count, duration } from "./format.js";
import { allQueues, counter } from "./monitor.js";
import { heading, live, pageAddress, queueAddress } from "./page.js";
import { badge, emptyState, table } from "./widgets.js";

/** @import { Database, Queue } from "./api.js" */
/** @import { Monitor } from "./monitor.js" */
/** @import { Visit } from "./page.js" */

const MOST_QUEUES = 200;

/** @param {Queue} queue */
function queueState(queue) {
  if (!queue.is_enabled) return badge("error", "Disabled");
  if (queue.is_activation_failing) return badge("error", "Activation failing");
  if (queue.parked_groups > 0) return badge("warning", `${count(queue.parked_groups)} parked`);
  if (queue.resting_groups > 0) return badge("info", `${count(queue.resting_groups)} resting`);
  return badge("good", "On");
}

/** @param {Queue} queue */
function shortName({ schema, name }) {
  return schema === "dbo" ? name : `${schema}.${name}`;
}

/**
 * @param {{database: Database, queue: Queue}[]} entries
 * @param {Monitor} monitor
 */
export function queueTable(entries, monitor) {
  if (entries.length === 0) {
    const editor = html("a", { href: pageAddress("query") }, "query editor");
    return emptyState("queues", "No queues yet", "Run CREATE QUEUE in the ", editor, ", and it will appear here.");
  }
  return table(entries, [
    ["Queue", ({ database, queue }) => html("a", { href: queueAddress(database.name, queue) }, shortName(queue))],
    ["Database", ({ database }) => database.name],
    ["State", ({ queue }) => queueState(queue)],
    ["Ready", ({ queue }) => count(queue.ready_messages), "number"],
    ["Oldest", ({ queue }) => duration(queue.oldest_message_seconds), "number"],
    ["Received / s", ({ database, queue }) => compact(monitor.perSecond(counter.received(database, queue))), "number"],
    ["Activated readers", ({ queue }) => count(queue.active_readers), "number"],
    ["Waiting readers", ({ queue }) => count(queue.waiting_readers), "number"],
  ]);
}

/** @param {Visit} visit */
export function queuesPage(visit) {
  const filter = html("input", { type: "search", placeholder: "Filter by queue or database", "aria-label": "Filter" });
  const list = live(visit, (status, redraw) => {
    filter.oninput = redraw;
    const wanted = filter.value.trim().toLowerCase();
    const matches = allQueues(status).filter(({ database, queue }) =>
      `${database.name}.${queue.schema}.${queue.name}`.toLowerCase().includes(wanted),
    );
    const shown =
      wanted && matches.length === 0
        ? emptyState("queues", "No queue matches", "Try a shorter part of its name.")
        : queueTable(matches.slice(0, MOST_QUEUES), visit.monitor);
    const note = `These are ${MOST_QUEUES} of ${count(matches.length)} queues. Filter to find the others.`;
    return html(
      "div",
      { class: "card" },
      shown,
      matches.length > MOST_QUEUES && html("p", { class: "footnote" }, note),
    );
  });
  return [heading("Queues", "Choose a queue to look at its messages without receiving them."), filter, list];
}
