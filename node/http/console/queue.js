import { enableQueue } from "./api.js";
import { queueConcerns } from "./attention.js";
import { html, patch } from "./dom.js";
import { compact, count, duration } from "./format.js";
import { queueMessages } from "./messages.js";
import { counter, findQueue } from "./monitor.js";
import { heading, live, pageAddress, queueAddress } from "./page.js";
import { blamedMessage, watchPoison } from "./poison.js";
import { queueReaders } from "./readers.js";
import { watchRetries } from "./retry.js";
import { button, notice, tiles, toast } from "./widgets.js";

/** @import { Visit } from "./page.js" */

/** @param {Visit} visit */
export function queuePage(visit) {
  const { parameters, monitor } = visit;
  const databaseName = parameters.get("database") ?? "";
  const queueName = { schema: parameters.get("schema") ?? "dbo", name: parameters.get("name") ?? "" };
  const [parked, resting, policy] = [html("div"), html("div"), html("div")];
  const poison = watchPoison(visit, databaseName, queueName, () => {
    patch(parked, poison.parkedGroups());
    messages.redraw();
  });
  const retries = watchRetries(visit, databaseName, queueName, () => {
    patch(resting, retries.restingGroups());
    patch(policy, retries.policy());
    messages.redraw();
  });
  const messages = queueMessages(visit, databaseName, queueName, (its) => poison.markOf(its) ?? retries.markOf(its));

  async function enable() {
    await enableQueue(databaseName, queueName);
    toast("good", "The queue is enabled.");
    await Promise.all([monitor.refresh(), messages.reload()]);
  }

  const health = live(visit, (status) => {
    const found = findQueue(status, databaseName, queueName);
    if (!found) return notice("warning", "The node has no such queue. It may have been dropped.");
    const { database, queue } = found;
    const blamed = blamedMessage(queue);
    const href = blamed && queueAddress(databaseName, queue, { conversation_handle: blamed.handle });
    const culprit = href && html("a", { href }, "Show the poison message");
    const concerns = [...queueConcerns(queue)].map(({ tone, title, detail }, place) =>
      notice(tone, html("b", {}, title), html("p", {}, detail), place === 0 && culprit),
    );
    if (!queue.is_enabled) concerns[0].append(button("Enable the queue", enable, "primary"));
    const rate = monitor.perSecond(counter.received(database, queue));
    return [
      ...concerns,
      tiles([
        ["Ready messages", count(queue.ready_messages), "With those in open transactions"],
        ["Oldest message", duration(queue.oldest_message_seconds), "Time spent waiting"],
        ["Received per second", compact(rate), `${count(queue.messages_received)} since the node started`],
        ["Activated readers", count(queue.active_readers), `${count(queue.waiting_readers)} waiting for a message`],
      ]),
    ];
  });
  const trail = [html("a", { href: pageAddress("queues") }, "Queues"), ` / ${databaseName} / ${queueName.schema}`];
  const readers = queueReaders(visit, databaseName, queueName);
  return [heading(queueName.name, trail), health, parked, resting, ...messages.parts, readers, policy];
}
