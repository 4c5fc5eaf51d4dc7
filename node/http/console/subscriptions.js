// Lists of subscriptions. The view works through all of a database's for each page, so they are read only on request.

import { select } from "./api.js";
import { html, patch } from "./dom.js";
import { count, utcTime, words } from "./format.js";
import { pageAddress, topicAddress, topicLink } from "./page.js";
import { Paged } from "./paged.js";
import { badge, emptyState, field, form, mono, offer, table } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Visit } from "./page.js" */
/** @import { Tone } from "./widgets.js" */
/** @typedef {Record<string, any>} Subscription */

const LONGEST_SEARCH = 256;
const STATES = ["Any", "Current", "Behind", "Lapsed"];
/** @type {Record<string, Tone>} */
const TONES = { CURRENT: "good", SUBSCRIBED: "good", STARTING: "info", BEHIND: "warning", LAPSED: "error" };

// Only a topic knows a lag, so that tells the subscriptions that it serves from those to another of its name.
const OF_TOPIC = `WHERE topic_name = @name AND lag IS NOT NULL AND @state IN ('ANY', state) AND (@search = ''
    OR CHARINDEX(@search, CONCAT(subscription_name, ' ', far_node) COLLATE DATABASE_DEFAULT) > 0
    OR CHARINDEX(@search, CONCAT(service_name, ' ', subject) COLLATE DATABASE_DEFAULT) > 0)
  ORDER BY lag DESC, IIF(state = 'LAPSED', 0, 1), subscription_name, conversation_handle`;
const ELSEWHERE = "WHERE lag IS NULL ORDER BY IIF(state = 'SUBSCRIBED', 1, 0), subscription_name";
const DATABASES = "SELECT name, service_broker_guid FROM sys.databases";

/**
 * A region with one list at a time. The request of a list that is no longer wanted is cancelled.
 * @param {string} title
 * @param {string} clauses A WHERE and an ORDER BY.
 * @param {(database: string, rows: Subscription[]) => Content} draw
 * @param {AbortSignal} leaving
 */
function subscriptionList(title, clauses, draw, leaving) {
  const region = html("div");
  const sql = `DECLARE @first int = @skip, @rows int = @top;
    SELECT * FROM duologue.subscriptions ${clauses} OFFSET @first ROWS FETCH NEXT @rows ROWS ONLY; ${DATABASES}`;
  let latest = new AbortController();

  /**
   * @param {string} database
   * @param {Record<string, string>} parameters
   * @param {() => Content} nothing
   */
  function show(database, parameters, nothing) {
    latest.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([latest.signal, leaving]);
    const list = new Paged(async (range) => {
      const [rows, databases] = await select(database, sql, { ...parameters, ...range }, signal);
      const names = new Map(databases.map((row) => [row.service_broker_guid, row.name]));
      return rows.map((row) => ({ ...row, far_database: row.far_node ? null : names.get(row.far_broker_instance) }));
    }, redraw);

    function redraw() {
      if (signal.aborted) return;
      const shown = list.view(title, (rows) => html("div", { class: "dense" }, draw(database, rows)), nothing());
      patch(region, shown);
    }

    redraw();
  }

  return { region, show };
}

/**
 * @param {string} database
 * @param {Subscription} row
 */
function nameOf(database, { subscription_name: name, conversation_handle: handle }) {
  const href = handle && pageAddress("conversation", { database, handle });
  return href ? html("a", { href, title: "Its conversation" }, name) : name;
}

/** @param {Subscription} row */
function patternOf({ subject }) {
  return subject === null ? "Any subject" : mono(subject);
}

/** @param {Subscription} row */
function stateOf({ state, behind_since: since }) {
  return [badge(TONES[state] ?? "info", words(state)), since && html("small", {}, `Since ${utcTime(since)}`)];
}

/** @param {Subscription} row */
function farEndOf({ far_node: node, far_database: database, far_broker_instance: broker }) {
  if (database) return ["This node", html("small", {}, database)];
  return node ?? (broker ? html("small", {}, `Broker ${broker}`) : "Not known yet");
}

/**
 * @param {string} database
 * @param {Subscription[]} rows
 */
function servedTable(database, rows) {
  return table(rows, [
    ["Subscription", (row) => nameOf(database, row)],
    ["Service", (row) => row.service_name],
    ["Pattern", patternOf],
    ["Node", farEndOf],
    ["State", stateOf],
    ["Lag", (row) => count(row.lag), "number"],
  ]);
}

/**
 * @param {string} database
 * @param {Subscription[]} rows
 */
function elsewhereTable(database, rows) {
  const grid = table(rows, [
    ["Subscription", (row) => nameOf(database, row)],
    ["Topic", (row) => (row.far_database ? topicLink(row.far_database, row.topic_name) : row.topic_name)],
    ["Topic's node", farEndOf],
    ["To service", (row) => row.service_name],
    ["Pattern", patternOf],
    ["Start", (row) => words(row.start)],
    ["State", stateOf],
  ]);
  const note = "A subscription's lag is on its topic's page. One that its topic has not answered is also listed here.";
  return [grid, html("p", { class: "footnote" }, note)];
}

/**
 * @param {Visit} visit
 * @param {string} database
 * @param {string} name
 */
export function subscriptionsOfTopic({ parameters, leaving }, database, name) {
  const list = subscriptionList("Subscriptions, slowest first", OF_TOPIC, servedTable, leaving);
  const search = html("input", {
    type: "search",
    maxlength: LONGEST_SEARCH,
    placeholder: "Part of a name, service, pattern or node",
    value: parameters.get("search"),
  });
  const state = html("select");
  offer(state, STATES, parameters.get("state"));

  function show() {
    const wanted = { search: search.value.trim(), state: state.value };
    const nothing = () =>
      wanted.search || wanted.state !== "Any"
        ? emptyState("topics", "No subscription matches", "Search for nothing, in any state, to see them all.")
        : emptyState("topics", "No subscriptions", "CREATE SUBSCRIPTION makes one, in the subscriber's database.");
    list.show(database, { name, search: wanted.search, state: wanted.state.toUpperCase() }, nothing);
    return wanted;
  }

  const searchAgain = () => history.replaceState(null, "", topicAddress(database, name, show()));
  state.onchange = searchAgain;
  show();
  const toolbar = form("Search", searchAgain, field("State", state), field("Find", search));
  toolbar.className = "toolbar";
  return [toolbar, list.region];
}

/** @param {AbortSignal} leaving */
export function subscriptionsElsewhere(leaving) {
  const { region, show } = subscriptionList("Subscriptions to topics elsewhere", ELSEWHERE, elsewhereTable, leaving);
  const nothing = () => html("p", { class: "footnote" }, "This database subscribes to no topic of another.");
  return { region, show: (/** @type {string} */ database) => show(database, {}, nothing) };
}
