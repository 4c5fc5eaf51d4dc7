import { html } from "./dom.js";
import { duration, plural } from "./format.js";
import { icon } from "./icons.js";
import { isHeldBack } from "./monitor.js";
import { pageAddress, queueAddress, topicAddress } from "./page.js";
import { badge, card, notice } from "./widgets.js";

/** @import { Database, Queue, Status, Topic } from "./api.js" */
/** @typedef {{tone: "error" | "warning", title: string, detail: string, database?: string, href?: string}} Concern */

const CERTIFICATE_NOTICE_SECONDS = 30 * 86_400;
const UNREAD_NOTICE_SECONDS = 300;
const MOST_CONCERNS = 12;

/**
 * @param {Queue} queue
 * @returns {Generator<Concern>}
 */
export function* queueConcerns(queue) {
  const { name, oldest_message_seconds: age } = queue;
  if (!queue.is_enabled) {
    yield { tone: "error", title: `The queue ${name} is disabled`, detail: queue.disabled_reason ?? "" };
  }
  if (queue.is_activation_failing) {
    yield { tone: "error", title: `Activation of ${name} is failing`, detail: queue.last_activation_error ?? "" };
  }
  if (queue.parked_groups > 0) {
    const title = `${name} has ${plural(queue.parked_groups, "parked group")}`;
    yield {
      tone: "error",
      title,
      detail: "A group is parked after repeated rollbacks, and waits until it is resumed.",
    };
  } else if (queue.is_enabled && (age ?? 0) > UNREAD_NOTICE_SECONDS && queue.active_readers === 0) {
    const detail = `The oldest of ${plural(queue.ready_messages, "message")} has waited for ${duration(age)}.`;
    yield { tone: "warning", title: `Messages are waiting in ${name}`, detail };
  }
}

/**
 * @param {Topic} topic
 * @returns {Generator<Concern>}
 */
export function* topicConcerns(topic) {
  if (!isHeldBack(topic)) return;
  const [lag, age] = [plural(topic.greatest_lag, "message"), duration(topic.behind_seconds)];
  const detail = `The topic keeps ${lag} for that subscription, the oldest for ${age} now.`;
  yield { tone: "warning", title: `${topic.name} is held back by ${topic.held_back_by}`, detail };
}

/**
 * @param {Database} database
 * @returns {Generator<Concern>}
 */
function* databaseConcerns(database) {
  for (const held of database.held.filter(({ cause }) => cause !== "delayed")) {
    const title = `${plural(held.messages, "message")} held for ${held.to_service}`;
    yield { tone: "error", title, detail: held.status, href: pageAddress("held") };
  }
  if (database.dead_letters > 0) {
    const detail = "They were committed and never received. Resend or discard them before they expire.";
    const href = pageAddress("letters", { database: database.name });
    yield { tone: "warning", title: plural(database.dead_letters, "dead letter"), detail, href };
  }
  if (!database.is_broker_enabled && database.services.length + database.topics.length > 0) {
    const detail = "Nothing is delivered until ALTER DATABASE ... SET ENABLE_BROKER.";
    yield { tone: "warning", title: "The broker is disabled", detail };
  }
  for (const queue of database.queues) {
    for (const concern of queueConcerns(queue)) yield { ...concern, href: queueAddress(database.name, queue) };
  }
  for (const topic of database.topics) {
    for (const concern of topicConcerns(topic)) yield { ...concern, href: topicAddress(database.name, topic.name) };
  }
}

/**
 * @param {Status} status
 * @returns {Generator<Concern>}
 */
function* nodeConcerns(status) {
  if (status.cluster_problem) {
    const title = "This node does not take its full part in the cluster";
    yield { tone: "error", title, detail: status.cluster_problem, href: pageAddress("cluster") };
  }
  const left = (status.certificate_expires ?? Infinity) - Date.now() / 1000;
  const detail =
    status.cluster_members > 0
      ? "A member's renews by itself while the first node can be reached. For any other, run duologue certs --renew."
      : "duologue certs --renew makes a new one.";
  if (status.is_certificate_revoked) {
    yield { tone: "error", title: "The node's certificate has been revoked", detail };
  } else if (left < CERTIFICATE_NOTICE_SECONDS) {
    const title = `The node's certificate ${left > 0 ? `expires in ${duration(left)}` : "has expired"}`;
    yield { tone: left > 0 ? "warning" : "error", title, detail };
  }
  for (const database of status.databases) {
    for (const concern of databaseConcerns(database)) yield { ...concern, database: database.name };
  }
}

/** @param {Concern} concern */
export function concernRow({ tone, title, detail, database, href }) {
  return html(
    href ? "a" : "div",
    { class: `concern ${tone}`, href },
    icon(tone),
    html("div", {}, html("b", {}, title), html("p", {}, detail)),
    html("small", {}, database),
    href && html("span", { class: "more" }, "Look into it →"),
  );
}

/** @param {Status} status */
export function needsAttention(status) {
  const concerns = [...nodeConcerns(status)].sort((a, b) => Number(b.tone === "error") - Number(a.tone === "error"));
  if (concerns.length === 0) {
    return notice("good", html("b", {}, "Nothing needs attention. "), "No message is stuck, and every queue is on.");
  }
  const rows = concerns.slice(0, MOST_CONCERNS).map(concernRow);
  const unlisted = concerns.length - rows.length;
  const rest =
    unlisted > 0 && html("p", { class: "footnote" }, `And ${unlisted} more, under Queues, Topics and Held messages.`);
  return card("Needs attention", badge(concerns[0].tone, String(concerns.length)), rows, rest);
}
