import { select } from "./api.js";
import { topicConcerns } from "./attention.js";
import { html, patch } from "./dom.js";
import { bytes, compact, count, exactDuration, utcTime } from "./format.js";
import { counter, findTopic } from "./monitor.js";
import { Fetched, heading, pageAddress } from "./page.js";
import { subscriptionsOfTopic } from "./subscriptions.js";
import { card, facts, notice, tiles } from "./widgets.js";

/** @import { Visit } from "./page.js" */

const POLL_INTERVAL_MS = 2000;
const TOPIC = "SELECT * FROM duologue.topics WHERE topic_name = @name";

/** @param {Record<string, any>} topic */
function keeping(topic) {
  const retention = topic.retention_seconds > 0 && `, and at least ${exactDuration(topic.retention_seconds)}`;
  return facts([
    ["Each message", ["Until all have it", retention]],
    ["The newest of each subject", topic.keeps_last ? "Until a newer one comes" : "No longer than any other"],
    ["Oldest message", topic.oldest_message_time ? utcTime(topic.oldest_message_time) : "–"],
    [
      "Held back by",
      topic.held_back_by ? `${topic.held_back_by}, to the service ${topic.held_back_by_service}` : "Nobody",
    ],
    ["Contract", topic.contract_name ?? "–"],
  ]);
}

/** @param {Visit} visit */
export function topicPage(visit) {
  const { parameters, monitor, leaving } = visit;
  const [database, name] = [parameters.get("database") ?? "", parameters.get("name") ?? ""];
  const region = html("div", { class: "stack" });
  // From the view, so that the topic's owner needs no right to the node's status.
  const topics = new Fetched(async () => (await select(database, TOPIC, { name }))[0], redraw);
  topics.reloadEvery(POLL_INTERVAL_MS, leaving);

  /** @param {Record<string, any>[]} rows */
  function details([topic]) {
    if (!topic) return notice("warning", "This login sees no such topic. It may have been dropped.");
    const found = findTopic(monitor.status, database, name);
    const concerns = found ? [...topicConcerns(found.topic)] : [];
    const rate = found && compact(monitor.perSecond(counter.published(found.database, found.topic)));
    return [
      ...concerns.map(({ tone, title, detail }) => notice(tone, html("b", {}, title), html("p", {}, detail))),
      tiles([
        ["Kept messages", count(topic.kept_messages), `${bytes(topic.kept_bytes)}, each stored once`],
        ["Published", count(topic.published_messages), rate ? `${rate} per second now` : "Since it was made"],
        ["Subscriptions", count(topic.subscriptions), "Of any database or node"],
        ["Greatest lag", count(topic.greatest_lag), "Messages, of any subject"],
      ]),
      card("What it keeps", null, keeping(topic)),
    ];
  }

  function redraw() {
    patch(region, topics.view("Looking it up…", details));
  }

  monitor.addEventListener("change", redraw, { signal: leaving });
  redraw();
  const trail = [html("a", { href: pageAddress("topics", { database }) }, "Topics"), ` / ${database}`];
  return [heading(name, trail), region, ...subscriptionsOfTopic(visit, database, name)];
}
