// Lists of conversation endpoints, as the pages of conversations share them.

import { select } from "./api.js";
import { html } from "./dom.js";
import { count, words } from "./format.js";
import { conversationLink, pageAddress } from "./page.js";
import { badge, table } from "./widgets.js";

/** @typedef {Record<string, any>} Endpoint */

/** For a batch that has set `@service`. Two results, of which a topic has a row in the second and none in the first. */
export const QUEUE_OR_TOPIC = `SELECT SCHEMA_NAME(q.schema_id) AS [schema], q.name
  FROM sys.services AS s JOIN sys.service_queues AS q ON q.object_id = s.service_queue_id WHERE s.service_id = @service;
  DECLARE @service_name sysname = (SELECT name FROM sys.services WHERE service_id = @service);
  SELECT topic_name AS name FROM duologue.topics WHERE topic_name = @service_name;`;

/** From the end, since the ids of one node begin alike. */
const GROUP_DIGITS = 8;

/**
 * One page, in the order in which the view gives them: sorting would read them all.
 * @param {string} database
 * @param {string} source A SELECT of endpoints, which may use `@id` as a uniqueidentifier.
 * @param {{skip: string, top: string, guid?: string} & Record<string, string>} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<Endpoint[]>}
 */
export async function selectEndpoints(database, source, parameters, signal) {
  const sql = `DECLARE @first int = @skip, @rows int = @top${parameters.guid ? ", @id uniqueidentifier = @guid" : ""};
    SELECT conversation_handle, conversation_group_id, is_initiator, state, state_desc, far_service, send_sequence,
        receive_sequence, (SELECT name FROM sys.services AS s WHERE s.service_id = page.service_id) AS service
      FROM (SELECT * FROM (${source}) AS found ORDER BY (SELECT NULL) OFFSET @first ROWS FETCH NEXT @rows ROWS ONLY) AS page`;
  return (await select(database, sql, parameters, signal))[0];
}

/** @param {Endpoint} endpoint */
export function endpointState({ state, state_desc }) {
  return badge(state === "ER" ? "error" : state === "CO" ? "good" : "info", words(state_desc));
}

/**
 * @param {string} database
 * @param {Endpoint[]} endpoints
 */
export function endpointTable(database, endpoints) {
  const group = (/** @type {Endpoint} */ { conversation_group_id: id }) =>
    html("a", { href: pageAddress("group", { database, id }), title: id }, `…${id.slice(-GROUP_DIGITS)}`);
  const parties = (/** @type {Endpoint} */ row) => [
    row.service ?? "–",
    html("small", {}, `${row.is_initiator ? "Initiator, to" : "Target, from"} ${row.far_service}`),
  ];
  const grid = table(endpoints, [
    ["Handle", (row) => conversationLink(database, row.conversation_handle), "mono"],
    ["Service", parties],
    ["State", endpointState],
    ["Sent", (row) => count(row.send_sequence), "number"],
    ["Arrived", (row) => count(row.receive_sequence), "number"],
    ["Group", group, "mono"],
  ]);
  return html("div", { class: "dense" }, grid);
}

/**
 * @param {string} database
 * @param {string} id
 */
export function conversationsTrail(database, id) {
  return [html("a", { href: pageAddress("conversations", { database }) }, "Conversations"), ` / ${database} / ${id}`];
}
