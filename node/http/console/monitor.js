import { fetchStatus } from "./api.js";
import { sum } from "./format.js";

/** @import { Database, Link, Queue, QueueName, Status, Topic } from "./api.js" */
/** @typedef {Record<"time" | "sent" | "received" | "ready" | "held" | "bytesOut" | "bytesIn", number>} Sample */

const POLL_INTERVAL_MS = 2000;
/** As in duologue.diagnose. A shorter lag is only messages on their way. */
const HELD_BACK_SECONDS = 10;
export const HISTORY_MS = 5 * 60 * 1000;

/** The names of the totals that rates are derived from. */
export const counter = {
  sent: (/** @type {Database} */ database) => JSON.stringify(["sent", database.name]),
  received: (/** @type {Database} */ database, /** @type {Queue} */ queue) =>
    JSON.stringify(["received", database.name, queue.schema, queue.name]),
  published: (/** @type {Database} */ database, /** @type {Topic} */ topic) =>
    JSON.stringify(["published", database.name, topic.name]),
  bytesOut: (/** @type {Link} */ link) => JSON.stringify(["out", link.peer_address, link.is_accepted]),
  bytesIn: (/** @type {Link} */ link) => JSON.stringify(["in", link.peer_address, link.is_accepted]),
};

/** @param {Status} status */
export function allQueues(status) {
  return status.databases.flatMap((database) => database.queues.map((queue) => ({ database, queue })));
}

/**
 * @param {Status | null} status
 * @param {string} databaseName
 * @param {QueueName} wanted
 */
export function findQueue(status, databaseName, { schema, name }) {
  const database = status?.databases.find((each) => each.name === databaseName);
  const queue = database?.queues.find((each) => each.schema === schema && each.name === name);
  return database && queue && { database, queue };
}

/**
 * @param {Status | null} status
 * @param {string} databaseName
 * @param {string} name
 */
export function findTopic(status, databaseName, name) {
  const database = status?.databases.find((each) => each.name === databaseName);
  const topic = database?.topics.find((each) => each.name === name);
  return database && topic && { database, topic };
}

/** @param {Topic} topic */
export function isHeldBack(topic) {
  return (topic.behind_seconds ?? 0) >= HELD_BACK_SECONDS;
}

/** @param {Status} status */
export function allHeld(status) {
  return status.databases.flatMap((database) => database.held.map((held) => ({ database, held })));
}

/** @param {Status} status */
function totalsOf(status) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const database of status.databases) {
    totals.set(counter.sent(database), database.messages_sent);
    for (const topic of database.topics) totals.set(counter.published(database, topic), topic.published_messages);
  }
  for (const { database, queue } of allQueues(status)) {
    totals.set(counter.received(database, queue), queue.messages_received);
  }
  for (const link of status.links) {
    totals.set(counter.bytesOut(link), link.sent_bytes).set(counter.bytesIn(link), link.received_bytes);
  }
  return totals;
}

/** Polls the node's status, and keeps a few minutes of rates. Fires `change` after each poll. */
export class Monitor extends EventTarget {
  /** @type {Status | null} */
  status = null;
  /** @type {unknown} */
  failure = null;
  /** @type {Sample[]} */
  history = [];
  /** @type {{time: number, totals: Map<string, number>} | null} */
  #baseline = null;
  /** @type {Map<string, number>} */
  #rates = new Map();
  #latestPoll = 0;
  #timer = 0;
  #stopSignal;

  /** @param {AbortSignal} stopSignal */
  constructor(stopSignal) {
    super();
    this.#stopSignal = stopSignal;
  }

  /** @param {string} name One of {@link counter}. */
  perSecond(name) {
    return this.#rates.get(name) ?? 0;
  }

  async refresh() {
    if (this.#stopSignal.aborted) return;
    clearTimeout(this.#timer);
    const poll = ++this.#latestPoll;
    const [answer] = await Promise.allSettled([fetchStatus()]);
    if (poll !== this.#latestPoll) return;
    this.#timer = setTimeout(() => this.refresh(), POLL_INTERVAL_MS);
    this.failure = answer.status === "rejected" ? answer.reason : null;
    if (answer.status === "fulfilled") this.#record(answer.value);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Status} status */
  #record(status) {
    this.status = status;
    const [before, time, totals] = [this.#baseline, Date.now(), totalsOf(status)];
    // A refresh just after an action would give rates that are mostly noise.
    if (before && Math.abs(time - before.time) < POLL_INTERVAL_MS / 2) return;
    this.#baseline = { time, totals };
    if (!before) return;
    this.#rates.clear();
    for (const [name, total] of totals) {
      const growth = Math.max(0, total - (before.totals.get(name) ?? total));
      this.#rates.set(name, (growth * 1000) / Math.abs(time - before.time));
    }
    const queues = allQueues(status);
    this.history = this.history.filter((sample) => sample.time > time - HISTORY_MS && sample.time < time);
    this.history.push({
      time,
      sent: sum(status.databases, (database) => this.perSecond(counter.sent(database))),
      received: sum(queues, ({ database, queue }) => this.perSecond(counter.received(database, queue))),
      ready: sum(queues, ({ queue }) => queue.ready_messages),
      held: sum(allHeld(status), ({ held }) => held.messages),
      bytesOut: sum(status.links, (link) => this.perSecond(counter.bytesOut(link))),
      bytesIn: sum(status.links, (link) => this.perSecond(counter.bytesIn(link))),
    });
  }
}
