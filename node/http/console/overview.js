import { needsAttention } from "./attention.js";
import { html } from "./dom.js";
import { count, duration, plural, sum } from "./format.js";
import { trafficCharts } from "./history.js";
import { allHeld, allQueues } from "./monitor.js";
import { heading, live, pageAddress } from "./page.js";
import { queueTable } from "./queues.js";
import { card, tiles } from "./widgets.js";

/** @import { Status } from "./api.js" */
/** @import { Visit } from "./page.js" */

const DEEPEST_QUEUES = 6;

/** @param {Status} status */
function figures(status) {
  const queues = allQueues(status).map(({ queue }) => queue);
  const services = status.databases.flatMap((database) => database.services);
  const ready = sum(queues, (queue) => queue.ready_messages);
  const oldest = queues.reduce((most, queue) => Math.max(most, queue.oldest_message_seconds ?? 0), 0);
  const held = sum(allHeld(status), (entry) => entry.held.messages);
  const unacknowledged = sum(status.databases, (database) => database.transmission_messages);
  const conversing = sum(services, (service) => service.endpoints.CONVERSING ?? 0);
  const listening = status.listener ? `Listening at ${status.listener}` : "Not listening for other nodes";
  return tiles([
    ["Ready messages", count(ready), ready ? `The oldest has waited ${duration(oldest)}` : "Every queue is empty"],
    ["Held messages", count(held), `Of ${count(unacknowledged)} not yet acknowledged`],
    ["Conversing endpoints", count(conversing), `Across ${plural(services.length, "service")}`],
    ["Open links", count(status.links.length), listening],
  ]);
}

/** @param {Visit} visit */
export function overviewPage(visit) {
  const charts = trafficCharts(visit);
  return [
    heading("Overview", "The health and traffic of this node, as it happens."),
    live(visit, (status, redraw) => {
      const deepest = allQueues(status).sort((a, b) => b.queue.ready_messages - a.queue.ready_messages);
      const allLink = html("a", { href: pageAddress("queues") }, "All queues");
      return [
        needsAttention(status),
        figures(status),
        charts(redraw),
        card("Deepest queues", allLink, queueTable(deepest.slice(0, DEEPEST_QUEUES), visit.monitor)),
      ];
    }),
  ];
}
