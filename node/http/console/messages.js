// The messages of a queue, with a search and in pages.

import { peek } from "./api.js";
import { Browser } from "./browser.js";
import { html, patch } from "./dom.js";
import { count, utcTime } from "./format.js";
import { conversationLink, GUID_PATTERN, groupLink, pageAddress, queueAddress } from "./page.js";
import { Paged } from "./paged.js";
import { badge, emptyState, facts, field, form, mono, notice, offer } from "./widgets.js";

/** @import { Message, MessageFilter, QueueName } from "./api.js" */
/** @import { Visit } from "./page.js" */
/** @import { Mark } from "./poison.js" */

const LONGEST_SEARCH = 200;

/** @type {Record<string, keyof MessageFilter>} */
const FILTERS = {
  "Body, type, subject or service": "search",
  "Conversation handle": "conversation_handle",
  Group: "conversation_group_id",
};

/**
 * @param {URLSearchParams} parameters
 * @param {() => void} onSearch
 */
function searchForm(parameters, onSearch) {
  const given = Object.keys(FILTERS).find((label) => parameters.has(FILTERS[label]));
  const kind = html("select");
  offer(kind, Object.keys(FILTERS), given);
  const text = html("input", { type: "search", maxlength: LONGEST_SEARCH, value: parameters.get(FILTERS[kind.value]) });

  function setPattern() {
    const isText = FILTERS[kind.value] === "search";
    text.pattern = isText ? ".*" : GUID_PATTERN;
    text.placeholder = isText ? "Any part, in any letter case" : "00000000-0000-0000-0000-000000000000";
  }

  kind.onchange = setPattern;
  setPattern();
  const element = form("Search", onSearch, field("Search by", kind), field("Find", text));
  element.className = "toolbar";
  /** @returns {MessageFilter} */
  const filter = () => (text.value.trim() ? { [FILTERS[kind.value]]: text.value.trim() } : {});
  return { element, filter };
}

/**
 * @param {string} database
 * @param {Message} message
 * @param {Mark | null} mark
 */
function describe(database, message, mark) {
  return [
    mark && notice(mark.tone, mark.text),
    facts([
      ["Conversation", conversationLink(database, message.conversation_handle)],
      ["Group", groupLink(database, message.conversation_group_id)],
      ["Service", message.service],
      ["Contract", message.contract],
      message.subject !== null && ["Subject", mono(message.subject)],
      ["Sequence number", String(message.sequence_number)],
      ["Enqueued", utcTime(message.enqueued_at)],
      ["Delivery count", count(message.delivery_count)],
      message.traceparent !== null && ["Traceparent", mono(message.traceparent), "wide"],
    ]),
  ];
}

/**
 * @param {Visit} visit
 * @param {string} database
 * @param {QueueName} queue
 * @param {(message: Message) => Mark | null} markOf
 */
export function queueMessages({ parameters, leaving }, database, queue, markOf) {
  const region = html("div");
  const search = searchForm(parameters, searchAgain);
  const browser = new Browser({
    keyOf: (/** @type {Message} */ message) =>
      JSON.stringify([message.conversation_handle, message.sequence_number, message.message_type]),
    titleOf: ({ subject, message_type: type }) => (subject ? `${subject} · ${type}` : type),
    markOf: (message) => {
      const mark = markOf(message);
      return mark && badge(mark.tone, mark.label);
    },
    describe: (message) => describe(database, message, markOf(message)),
    redraw,
  });
  let found = begin();

  /** A search may read the whole queue, so one that is no longer wanted is cancelled. */
  function begin() {
    const [filter, request] = [search.filter(), new AbortController()];
    const signal = AbortSignal.any([request.signal, leaving]);
    const messages = new Paged((range) => peek(database, queue, { ...filter, ...range }, signal), redraw);
    return { filter, request, messages };
  }

  function searchAgain() {
    found.request.abort();
    found = begin();
    history.replaceState(null, "", queueAddress(database, queue, found.filter));
    redraw();
  }

  function redraw() {
    const send = html("a", { href: pageAddress("send", { database }) }, "Send a test message");
    const nothing =
      Object.keys(found.filter).length > 0
        ? emptyState("queues", "No message matches", "Search for nothing to see them all.")
        : emptyState("queues", "No message is waiting", send, ", or refresh to look again.");
    const list = found.messages.view("Messages", (messages) => browser.view(messages), nothing);
    patch(region, list);
  }

  redraw();
  return { parts: [search.element, region], redraw, reload: () => found.messages.reload() };
}
