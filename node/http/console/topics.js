import { html } from "./dom.js";
import { bytes, compact, count, duration } from "./format.js";
import { counter, isHeldBack } from "./monitor.js";
import { DatabasePicker, heading, live, pageAddress, topicLink } from "./page.js";
import { subscriptionsElsewhere } from "./subscriptions.js";
import { badge, emptyState, field, table } from "./widgets.js";

/** @import { Database, Topic } from "./api.js" */
/** @import { Monitor } from "./monitor.js" */
/** @import { Visit } from "./page.js" */

const MOST_TOPICS = 200;

/** @param {Topic} topic */
function topicState(topic) {
  if (topic.subscriptions === 0) return badge("info", "No subscribers");
  if (!isHeldBack(topic)) return badge("good", "Flowing");
  const culprit = `By ${topic.held_back_by}, for ${duration(topic.behind_seconds)}`;
  return [badge("warning", "Held back"), html("small", {}, culprit)];
}

/**
 * @param {{database: Database, topic: Topic}[]} entries
 * @param {Monitor} monitor
 */
function topicTable(entries, monitor) {
  const grid = table(entries, [
    ["Topic", ({ database, topic }) => topicLink(database.name, topic.name)],
    ["Database", ({ database }) => database.name],
    ["State", ({ topic }) => topicState(topic)],
    ["Subscriptions", ({ topic }) => count(topic.subscriptions), "number"],
    ["Greatest lag", ({ topic }) => count(topic.greatest_lag), "number"],
    ["Kept", ({ topic }) => count(topic.kept_messages), "number"],
    ["Size", ({ topic }) => bytes(topic.kept_bytes), "number"],
    [
      "Published / s",
      ({ database, topic }) => compact(monitor.perSecond(counter.published(database, topic))),
      "number",
    ],
  ]);
  return html("div", { class: "dense" }, grid);
}

/** @param {Visit} visit */
function topicList(visit) {
  const filter = html("input", { type: "search", placeholder: "Filter by topic or database", "aria-label": "Filter" });
  const list = live(visit, (status, redraw) => {
    filter.oninput = redraw;
    const wanted = filter.value.trim().toLowerCase();
    const matches = status.databases
      .flatMap((database) => database.topics.map((topic) => ({ database, topic })))
      .filter(({ database, topic }) => `${database.name}.${topic.name}`.toLowerCase().includes(wanted));
    const editor = html("a", { href: pageAddress("query") }, "query editor");
    const nothing = wanted
      ? emptyState("topics", "No topic matches", "Try a shorter part of its name.")
      : emptyState("topics", "No topics yet", "Run CREATE TOPIC in the ", editor, ", and it will appear here.");
    const note = `These are ${MOST_TOPICS} of ${count(matches.length)} topics. Filter to find the others.`;
    return html(
      "div",
      { class: "card" },
      matches.length > 0 ? topicTable(matches.slice(0, MOST_TOPICS), visit.monitor) : nothing,
      matches.length > MOST_TOPICS && html("p", { class: "footnote" }, note),
    );
  });
  return [filter, list];
}

/** @param {Visit} visit */
export function topicsPage(visit) {
  const elsewhere = subscriptionsElsewhere(visit.leaving);
  const picker = new DatabasePicker(visit.parameters.get("database"), () => elsewhere.show(picker.name));
  return [
    heading("Topics", "Choose a topic to see what it keeps, and how far each of its subscriptions has come."),
    ...topicList(visit),
    html("div", { class: "toolbar" }, field("Subscriptions of the database", picker.element)),
    elsewhere.region,
  ];
}
