/**
 * @typedef {object} Queue
 * @property {string} schema
 * @property {string} name
 * @property {boolean} is_enabled
 * @property {string | null} disabled_reason
 * @property {number} ready_messages
 * @property {number | null} oldest_message_seconds
 * @property {number} messages_received
 * @property {number} waiting_readers
 * @property {number} active_readers
 * @property {number} parked_groups
 * @property {number} resting_groups
 * @property {boolean} is_activation_failing
 * @property {string | null} last_activation_error
 *
 * @typedef {object} Topic
 * @property {string} name
 * @property {number} published_messages
 * @property {number} kept_messages
 * @property {number} kept_bytes
 * @property {number} subscriptions
 * @property {number} greatest_lag
 * @property {number | null} behind_seconds
 * @property {string | null} held_back_by
 *
 * @typedef {object} Held
 * @property {string} to_service
 * @property {string} cause
 * @property {string} status
 * @property {number} conversations
 * @property {number} messages
 * @property {string} oldest_conversation_handle
 *
 * @typedef {{name: string, queue: string, contracts: string[], endpoints: Record<string, number>}} Service
 * @typedef {{name: string, service: string | null, address: string}} Route
 *
 * @typedef {object} Database
 * @property {string} name
 * @property {boolean} is_broker_enabled
 * @property {number} messages_sent
 * @property {number} transmission_messages
 * @property {number} dead_letters
 * @property {Queue[]} queues
 * @property {Service[]} services
 * @property {Topic[]} topics
 * @property {Route[]} routes
 * @property {Held[]} held
 *
 * @typedef {object} Link
 * @property {string} peer_address
 * @property {string | null} peer_name
 * @property {boolean} is_accepted
 * @property {number} sent_bytes
 * @property {number} received_bytes
 *
 * @typedef {object} Member
 * @property {string} name
 * @property {string} address
 * @property {"leader" | "follower" | "learner"} role
 * @property {boolean} is_connected
 * @property {number} lag_bytes
 * @property {string | null} version
 * @property {number} clock_skew_ms
 * @property {boolean} is_nearly_full
 *
 * @typedef {object} ReplicaSet
 * @property {string} name
 * @property {Member[]} members
 * @property {number} tolerated_failures
 * @property {number} leader_changes
 *
 * @typedef {object} Status
 * @property {string | null} name
 * @property {number} cluster_members
 * @property {string | null} cluster_problem
 * @property {string} version
 * @property {string | null} listener
 * @property {number | null} certificate_expires
 * @property {boolean} is_certificate_revoked
 * @property {Link[]} links
 * @property {Database[]} databases
 * @property {ReplicaSet | null} replicas
 *
 * @typedef {{kind: string, is_error: boolean, text: string}} Trouble
 * @typedef {{node: string, trouble: Trouble, effects: Cause[]}} Cause
 * @typedef {{is_joined: boolean, nodes: ClusterNode[], attention: Cause[]}} Cluster
 *
 * @typedef {object} Health
 * @property {string} version
 * @property {number} uptime_seconds
 * @property {number} ready_messages
 * @property {number} held_messages
 * @property {number} dead_letters
 * @property {string[]} links
 * @property {{name: string, role: string, is_connected: boolean}[]} replicas
 * @property {Trouble[]} troubles
 *
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {boolean} is_first
 * @property {boolean} is_local
 * @property {string | null} address
 * @property {string | null} sql_address
 * @property {string | null} console
 * @property {number} services
 * @property {Health | null} health
 *
 * @typedef {object} Totals
 * @property {number} time
 * @property {number} messages_sent
 * @property {number} messages_received
 * @property {number} ready_messages
 * @property {number} held_messages
 * @property {number} sent_bytes
 * @property {number} received_bytes
 *
 * @typedef {object} Message
 * @property {string} conversation_handle
 * @property {string} conversation_group_id
 * @property {number} sequence_number
 * @property {string} service
 * @property {string} contract
 * @property {string} message_type
 * @property {string | null} subject
 * @property {string | null} traceparent
 * @property {number} delivery_count
 * @property {string} enqueued_at
 * @property {number} body_bytes
 * @property {string | null} base64
 * @property {string | null} text
 *
 * @typedef {{schema: string, name: string}} QueueName
 * @typedef {{search?: string, conversation_handle?: string, conversation_group_id?: string}} MessageFilter
 * @typedef {{columns: string[], types: string[], rows: unknown[][]}} ResultSet
 * @typedef {{results: ResultSet[], messages: string[]}} Outcome
 * @typedef {{name: string, id: string, token: string}} Login
 */

const LOGIN_KEY = "duologue.login";
const TOKEN_LIFETIME_SECONDS = 12 * 60 * 60;
const STATUS_TIMEOUT_MS = 15_000;

/** Fires `ended` when the token is given up or refused. */
export const loginEvents = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came.
   * @param {{message: string, number?: number | null, line?: number | null}} detail
   */
  constructor(status, { message, number, line }) {
    super(message);
    this.status = status;
    this.number = number;
    this.line = line;
  }
}

/** @returns {Login | null} */
export function currentLogin() {
  return JSON.parse(sessionStorage.getItem(LOGIN_KEY) ?? "null");
}

/**
 * A bigint can have more digits than a JavaScript number holds, and is then kept as its text.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepLargeIntegers(_key, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

function forgetLogin() {
  sessionStorage.removeItem(LOGIN_KEY);
  loginEvents.dispatchEvent(new Event("ended"));
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, authorization?: string, signal?: AbortSignal}} options
 */
async function request(method, path, { body, authorization, signal } = {}) {
  const token = currentLogin()?.token;
  const headers = new Headers({ Authorization: authorization ?? `Bearer ${token}` });
  if (body) headers.set("Content-Type", "application/json");
  const response = await fetch(`/v1/${path}`, {
    method,
    headers,
    signal,
    body: JSON.stringify(body),
    credentials: "omit",
    cache: "no-store",
  }).catch(() => {
    throw new ApiError(0, { message: "The node does not answer. Check that it is running and can be reached." });
  });
  if (response.ok) return JSON.parse((await response.text()) || "null", keepLargeIntegers);
  if (response.status === 401 && token && token === currentLogin()?.token) forgetLogin();
  const answer = await response.json().catch(() => null);
  throw new ApiError(response.status, answer?.error ?? { message: `The node answered with ${response.status}.` });
}

/** @param {string[]} segments */
function databasePath(...segments) {
  return ["databases", ...segments].map(encodeURIComponent).join("/");
}

/**
 * @param {string} name
 * @param {string} password
 */
export async function logIn(name, password) {
  const credentials = btoa(String.fromCharCode(...new TextEncoder().encode(`${name}:${password}`)));
  const { id, token } = await request("POST", "tokens", {
    authorization: `Basic ${credentials}`,
    body: { name: "console", lifetime_seconds: TOKEN_LIFETIME_SECONDS },
  });
  sessionStorage.setItem(LOGIN_KEY, JSON.stringify({ name, id, token }));
}

export async function logOut() {
  try {
    await request("DELETE", `tokens/${encodeURIComponent(currentLogin()?.id ?? "")}`);
  } finally {
    forgetLogin();
  }
}

/** @returns {Promise<Status>} */
export function fetchStatus() {
  return request("GET", "status", { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) });
}

/** @returns {Promise<Cluster>} */
export function fetchCluster() {
  return request("GET", "cluster", { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) });
}

/** @returns {Promise<Totals[]>} */
export function fetchHistory() {
  return request("GET", "history", { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) });
}

/**
 * @param {string | undefined} database The login's own, if none is given.
 * @param {string} sql
 * @param {Record<string, string>} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<Outcome>}
 */
export function runSql(database, sql, parameters = {}, signal = undefined) {
  return request("POST", "sql", { body: { database, sql, parameters }, signal });
}

/**
 * Each result as a list of objects, keyed by column name.
 * @param {string | undefined} database
 * @param {string} sql
 * @param {Record<string, string>} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<Record<string, any>[][]>}
 */
export async function select(database, sql, parameters = {}, signal = undefined) {
  const { results } = await runSql(database, sql, parameters, signal);
  return results.map(({ columns, rows }) =>
    rows.map((row) => Object.fromEntries(columns.map((column, place) => [column, row[place]]))),
  );
}

/**
 * @param {string} database
 * @param {QueueName} queue
 * @param {MessageFilter & {skip: string, top: string}} wanted
 * @param {AbortSignal} signal
 * @returns {Promise<Message[]>}
 */
export async function peek(database, { schema, name }, wanted, signal) {
  const query = new URLSearchParams({ schema, ...wanted });
  return (await request("GET", `${databasePath(database, "queues", name, "messages")}?${query}`, { signal })).messages;
}

/** @param {QueueName} queue */
export function bracketed({ schema, name }) {
  return [schema, name].map((part) => `[${part.replaceAll("]", "]]")}]`).join(".");
}

/**
 * @param {string} database
 * @param {QueueName} queue
 */
export function enableQueue(database, queue) {
  return runSql(database, `ALTER QUEUE ${bracketed(queue)} WITH STATUS = ON`);
}

/**
 * @param {string} database
 * @param {{from_service: string, to_service: string, contract: string}} body
 * @returns {Promise<string>}
 */
export async function beginDialog(database, body) {
  return (await request("POST", databasePath(database, "dialogs"), { body })).conversation_handle;
}

/**
 * @param {string} database
 * @param {string} handle
 * @param {{message_type: string, text?: string, encoding?: string, base64?: string}} body
 */
export function sendMessage(database, handle, body) {
  return request("POST", databasePath(database, "dialogs", handle, "messages"), { body });
}

/**
 * @param {string} database
 * @param {string} handle
 * @param {{cleanup?: boolean, error?: {code: number, description: string}}} body
 */
export function endDialog(database, handle, body) {
  return request("POST", databasePath(database, "dialogs", handle, "end"), { body });
}
