import { endDialog, select } from "./api.js";
import { html, patch } from "./dom.js";
import { DIAGNOSING, diagnose, findingList } from "./findings.js";
import { count, utcTime, words } from "./format.js";
import { DatabasePicker, Fetched, heading, pageAddress } from "./page.js";
import { askFirst, badge, button, card, emptyState, facts, field, form, notice, table, toast } from "./widgets.js";

/** @import { Finding } from "./findings.js" */
/** @import { Visit } from "./page.js" */

const HANDLE_PATTERN = "\\s*[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\\s*";

// Both views are sought by the handle alone, so that neither is scanned.
const LOCAL_END = `DECLARE @wanted uniqueidentifier = @handle, @service int, @contract int;
  SELECT @service = service_id, @contract = service_contract_id
    FROM sys.conversation_endpoints WHERE conversation_handle = @wanted;
  SELECT *, (SELECT name FROM sys.services WHERE service_id = @service) AS service,
      (SELECT name FROM sys.service_contracts WHERE service_contract_id = @contract) AS contract
    FROM sys.conversation_endpoints WHERE conversation_handle = @wanted;
  SELECT TOP (20) message_sequence_number, message_type_name, enqueue_time, transmission_status
    FROM sys.transmission_queue WHERE conversation_handle = @wanted;`;

const ENDING = {
  title: "End this conversation?",
  text: "The far side is told that it has ended. Its messages that wait in this side's queue are deleted.",
  verb: "End it",
  isDestructive: true,
};
const CLEANUP = {
  title: "End it with cleanup?",
  text: "This end and all its messages, sent or not, are deleted. The far side is not told, and keeps its end.",
  verb: "Delete this end",
  isDestructive: true,
};

/** @param {Record<string, any>} endpoint */
function endpointFacts(endpoint) {
  const tone = endpoint.state === "ER" ? "error" : endpoint.state === "CO" ? "good" : "info";
  const mono = (/** @type {string} */ text) => html("span", { class: "mono" }, text);
  return facts([
    ["State", badge(tone, words(endpoint.state_desc))],
    ["Role", endpoint.is_initiator ? "Initiator" : "Target"],
    ["Service", endpoint.service],
    ["Far service", endpoint.far_service],
    ["Contract", endpoint.contract],
    ["Priority", String(endpoint.priority)],
    ["Next to send", count(endpoint.send_sequence)],
    ["Next to arrive", count(endpoint.receive_sequence)],
    ["Lifetime ends", utcTime(endpoint.lifetime)],
    ["Conversation id", mono(endpoint.conversation_id)],
    ["Group", mono(endpoint.conversation_group_id)],
    ["Far broker", endpoint.far_broker_instance ? mono(endpoint.far_broker_instance) : "Not known yet"],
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

  /** @param {{cleanup: boolean}} options */
  async function end({ cleanup }) {
    if (!(await askFirst(cleanup ? CLEANUP : ENDING))) return;
    await endDialog(database, handle, cleanup);
    toast("good", "The conversation is ended.");
    await reload();
  }

  /** @param {Finding[]} findings */
  function bothEnds(findings) {
    const isWell = findings.every(({ level }) => level === "INFO");
    return [...findingList(findings, reload), isWell && notice("good", "Nothing is wrong with this conversation.")];
  }

  /** @param {Record<string, any>[][]} results */
  function details([[endpoint], unacknowledged]) {
    if (!endpoint) {
      const advice = "It may have ended, or the handle may belong to another database or to the far end.";
      return html("div", { class: "card" }, emptyState("conversation", "No such conversation here", advice));
    }
    const actions = [
      button("Refresh", reload),
      button("End conversation", () => end({ cleanup: false }), "wary"),
      button("End with cleanup", () => end({ cleanup: true }), "wary"),
    ];
    return [
      card("This end", actions, endpointFacts(endpoint)),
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
export function conversationPage({ parameters }) {
  const [database, handle] = [parameters.get("database"), parameters.get("handle")];
  const picker = new DatabasePicker(database);
  const handleInput = html("input", {
    class: "mono",
    required: true,
    pattern: HANDLE_PATTERN,
    placeholder: "00000000-0000-0000-0000-000000000000",
    value: handle,
  });
  const lookUp = () => {
    location.hash = pageAddress("conversation", { database: picker.name, handle: handleInput.value.trim() });
  };
  const search = form("Look up", lookUp, field("Database", picker.element), field("Conversation handle", handleInput));
  search.className = "toolbar";
  const advice = "Paste a handle above, or follow the link from a message in a queue or from a held one.";
  return [
    heading("Conversation", "The state of one dialog at both of its ends."),
    search,
    database && handle
      ? conversationView(database, handle)
      : html("div", { class: "card" }, emptyState("conversation", "Choose a conversation", advice)),
  ];
}
