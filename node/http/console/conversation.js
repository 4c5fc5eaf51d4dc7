import { select } from "./api.js";
import { conversationsPage } from "./conversations.js";
import { html, patch } from "./dom.js";
import { endButtons } from "./ending.js";
import { conversationsTrail, endpointState, QUEUE_OR_TOPIC } from "./endpoints.js";
import { DIAGNOSING, diagnose, findingList } from "./findings.js";
import { count, utcTime } from "./format.js";
import { Fetched, groupLink, heading, queueAddress, topicLink } from "./page.js";
import { button, card, emptyState, facts, mono, notice, table } from "./widgets.js";

/** @import { Finding } from "./findings.js" */
/** @import { Visit } from "./page.js" */

const SUBSCRIPTION =
  "A topic serves a subscription on this dialog. To stop that, run DROP SUBSCRIPTION in the subscriber's database. End it here only if the subscriber is gone for good.";

// Both views are sought by the handle alone, so that neither is scanned.
const LOCAL_END = `DECLARE @wanted uniqueidentifier = @handle, @service int, @contract int;
  SELECT @service = service_id, @contract = service_contract_id
    FROM sys.conversation_endpoints WHERE conversation_handle = @wanted;
  SELECT *, (SELECT name FROM sys.services WHERE service_id = @service) AS service,
      (SELECT name FROM sys.service_contracts WHERE service_contract_id = @contract) AS contract
    FROM sys.conversation_endpoints WHERE conversation_handle = @wanted;
  SELECT TOP (20) message_sequence_number, message_type_name, enqueue_time, transmission_status
    FROM sys.transmission_queue WHERE conversation_handle = @wanted;
  ${QUEUE_OR_TOPIC}`;

/**
 * @param {string} database
 * @param {Record<string, any>} endpoint
 * @param {any} queue Missing if the login may not see it.
 * @param {any} topic If this is a topic's end of a subscription.
 */
function endpointFacts(database, endpoint, queue, topic) {
  const href = queue && queueAddress(database, queue, { conversation_handle: endpoint.conversation_handle });
  return facts([
    ["State", endpointState(endpoint)],
    ["Role", endpoint.is_initiator ? "Initiator" : "Target"],
    topic ? ["Topic", topicLink(database, topic.name)] : ["Service", endpoint.service],
    [topic ? "Subscriber" : "Far service", endpoint.far_service],
    ["Contract", endpoint.contract],
    ["Priority", String(endpoint.priority)],
    ["Next to send", count(endpoint.send_sequence)],
    ["Next to arrive", count(endpoint.receive_sequence)],
    ["Lifetime ends", utcTime(endpoint.lifetime)],
    ["Conversation id", mono(endpoint.conversation_id)],
    ["Group", groupLink(database, endpoint.conversation_group_id)],
    ["Far broker", endpoint.far_broker_instance ? mono(endpoint.far_broker_instance) : "Not known yet"],
    !topic && ["Queue", queue ? html("a", { href }, `Its messages in ${queue.name}`) : "–"],
  ]);
}

/** @param {Record<string, any>[]} messages */
function unacknowledgedTable(messages) {
  return table(messages, [
    ["Sequence", (row) => String(row.message_sequence_number)],
    ["Type", (row) => row.message_type_name],
    ["Sent", (row) => utcTime(row.enqueue_time)],
    ["Status", (row) => row.transmission_status || "On its way"],
  ]);
}

/**
 * @param {string} database
 * @param {string} handle
 */
function conversationView(database, handle) {
  const region = html("div", { class: "stack" });
  const localEnd = new Fetched(() => select(database, LOCAL_END, { handle }), redraw);
  const diagnosis = new Fetched(() => diagnose(database, handle, { describeEnds: true }), redraw);
  const reload = () => Promise.all([localEnd.reload(), diagnosis.reload()]);

  /** @param {Finding[]} findings */
  function bothEnds(findings) {
    const isWell = findings.every(({ level }) => level === "INFO");
    return [...findingList(findings, reload), isWell && notice("good", "Nothing is wrong with this conversation.")];
  }

  /** @param {Record<string, any>[][]} results */
  function details([[endpoint], unacknowledged, [queue], [topic]]) {
    if (!endpoint) {
      const advice = "It may have ended, or the handle may belong to another database or to the far end.";
      return html("div", { class: "card" }, emptyState("conversations", "No such conversation here", advice));
    }
    const actions = [button("Refresh", reload), ...endButtons(database, handle, reload)];
    return [
      topic && notice("info", SUBSCRIPTION),
      card("This end", actions, endpointFacts(database, endpoint, queue, topic)),
      card("Both ends, and the way between", null, diagnosis.view(DIAGNOSING, bothEnds)),
      unacknowledged.length > 0 &&
        card("First messages not yet acknowledged", null, unacknowledgedTable(unacknowledged)),
    ];
  }

  function redraw() {
    patch(region, localEnd.view("Looking it up…", details));
  }

  redraw();
  return region;
}

/** @param {Visit} visit */
export function conversationPage(visit) {
  const [database, handle] = [visit.parameters.get("database"), visit.parameters.get("handle")];
  if (!database || !handle) return conversationsPage(visit);
  return [heading("Conversation", conversationsTrail(database, handle)), conversationView(database, handle)];
}
