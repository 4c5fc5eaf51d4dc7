import { html, patch } from "./dom.js";
import { endpointTable, selectEndpoints } from "./endpoints.js";
import { DatabasePicker, GUID_PATTERN, heading, pageAddress } from "./page.js";
import { Paged } from "./paged.js";
import { emptyState, field, form, offer } from "./widgets.js";

/** @import { Visit } from "./page.js" */

const GUID = new RegExp(`^${GUID_PATTERN}$`);
const LONGEST_NAME = 256;

/** @type {Record<string, string>} */
const STATES = {
  Any: "",
  "Started outbound": "SO",
  Conversing: "CO",
  "Disconnected inbound": "DI",
  "Disconnected outbound": "DO",
  Error: "ER",
  Closed: "CD",
};

const IN_STATE = "SELECT * FROM sys.conversation_endpoints WHERE @state IN ('', state)";
const WITH_NAME = `${IN_STATE} AND (CHARINDEX(@search, far_service COLLATE DATABASE_DEFAULT) > 0
  OR service_id IN (SELECT service_id FROM sys.services WHERE CHARINDEX(@search, name COLLATE DATABASE_DEFAULT) > 0))`;
// Each of the three is a lookup, where an OR of them would scan.
const WITH_ID = `${IN_STATE} AND conversation_handle = @id
  UNION ALL ${IN_STATE} AND conversation_id = @id AND conversation_handle <> @id
  UNION ALL ${IN_STATE} AND conversation_group_id = @id AND @id NOT IN (conversation_handle, conversation_id)`;

/**
 * @param {{database: string, search: string, state: string}} wanted
 * @param {AbortSignal} signal
 */
function conversationList({ database, search, state }, signal) {
  const region = html("div");
  const guid = GUID.test(search) ? search : "";
  const source = guid ? WITH_ID : search ? WITH_NAME : IN_STATE;
  const endpoints = new Paged(
    (range) => selectEndpoints(database, source, { ...range, search, guid, state: STATES[state] }, signal),
    redraw,
  );

  function redraw() {
    const nothing =
      search || STATES[state]
        ? emptyState("conversations", "No conversation matches", "It may have ended, or belong to another database.")
        : emptyState("conversations", "No conversations", "BEGIN DIALOG makes one, and it is listed until it ends.");
    const list = endpoints.view("Oldest first", (rows) => endpointTable(database, rows), nothing);
    patch(region, list);
  }

  redraw();
  return region;
}

/** @param {Visit} visit */
export function conversationsPage({ parameters, leaving }) {
  const region = html("div");
  const picker = new DatabasePicker(parameters.get("database"), show);
  const search = html("input", {
    type: "search",
    maxlength: LONGEST_NAME,
    placeholder: "Part of a service's name, or a handle or an id",
    value: parameters.get("search"),
  });
  const state = html("select");
  offer(state, Object.keys(STATES), parameters.get("state"));
  state.onchange = show;
  // A search for a name may read every endpoint, so one that is no longer wanted is cancelled.
  let latest = new AbortController();

  function show() {
    if (leaving.aborted) return;
    latest.abort();
    latest = new AbortController();
    const wanted = { database: picker.name, search: search.value.trim(), state: state.value };
    history.replaceState(null, "", pageAddress("conversations", wanted));
    region.replaceChildren(conversationList(wanted, AbortSignal.any([latest.signal, leaving])));
  }

  const toolbar = form("Search", show, field("Database", picker.element), field("State", state), field("Find", search));
  toolbar.className = "toolbar";
  return [heading("Conversations", "Each row is this node's end of a dialog."), toolbar, region];
}
