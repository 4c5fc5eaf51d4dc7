import { ApiError, select } from "./api.js";
import { html, patch } from "./dom.js";
import { emptyState, explain, loading, notice, offer, toast } from "./widgets.js";

/** @import { MessageFilter, QueueName, Status } from "./api.js" */
/** @import { Content } from "./dom.js" */
/** @import { Monitor } from "./monitor.js" */
/** @typedef {{parameters: URLSearchParams, monitor: Monitor, leaving: AbortSignal}} Visit */

export const GUID_PATTERN = "\\s*[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\\s*";

const DATABASE_KEY = "duologue.database";

/**
 * @param {string} page
 * @param {Record<string, string>} parameters
 */
export function pageAddress(page, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return `#/${page}${query && "?"}${query}`;
}

/**
 * @param {string} database
 * @param {QueueName} queue
 * @param {MessageFilter} filter
 */
export function queueAddress(database, { schema, name }, filter = {}) {
  return pageAddress("queue", { database, schema, name, ...filter });
}

/**
 * @param {string} database
 * @param {string} name
 * @param {{search?: string, state?: string}} filter
 */
export function topicAddress(database, name, filter = {}) {
  return pageAddress("topic", { database, name, ...filter });
}

/**
 * @param {string} database
 * @param {string} name
 */
export function topicLink(database, name) {
  return html("a", { href: topicAddress(database, name) }, name);
}

/**
 * @param {string} database
 * @param {string} handle
 */
export function conversationLink(database, handle) {
  return html("a", { href: pageAddress("conversation", { database, handle }), class: "mono" }, handle);
}

/**
 * @param {string} database
 * @param {string} id
 */
export function groupLink(database, id) {
  return html("a", { href: pageAddress("group", { database, id }), class: "mono" }, id);
}

/**
 * @param {string} title
 * @param {Content} summary
 */
export function heading(title, summary) {
  return html("header", { class: "heading" }, html("h1", { tabindex: -1 }, title), html("p", {}, summary));
}

/**
 * A region that is drawn again after each poll of the status.
 * @param {Visit} visit
 * @param {(status: Status, redraw: () => void) => Content} draw
 */
export function live({ monitor, leaving }, draw) {
  const region = html("div", { class: "stack" });
  const redraw = () => patch(region, monitor.status ? draw(monitor.status, redraw) : withoutStatus(monitor.failure));
  monitor.addEventListener("change", redraw, { signal: leaving });
  redraw();
  return region;
}

/** @param {unknown} failure */
function withoutStatus(failure) {
  if (!failure) return loading("Asking the node…");
  if (!(failure instanceof ApiError && failure.status === 403)) return notice("error", explain(failure));
  const advice = "Ask an administrator to grant it. You can still send messages and run queries.";
  return html("div", { class: "card" }, emptyState("info", "This login lacks VIEW SERVER STATE", advice));
}

/**
 * A value that is fetched in the background, and its view in the meantime.
 * @template T
 */
export class Fetched {
  /** @type {PromiseSettledResult<T> | null} */
  #result = null;
  #latestLoad = 0;
  #fetch;
  #onChange;

  /**
   * @param {() => Promise<T>} fetch
   * @param {() => void} onChange
   */
  constructor(fetch, onChange) {
    this.#fetch = fetch;
    this.#onChange = onChange;
    this.reload();
  }

  async reload() {
    const load = ++this.#latestLoad;
    const [result] = await Promise.allSettled([this.#fetch()]);
    if (load !== this.#latestLoad) return;
    this.#result = result;
    this.#onChange();
  }

  /**
   * Rests while the tab is hidden.
   * @param {number} pauseMs From one answer to the next request.
   * @param {AbortSignal} leaving
   */
  reloadEvery(pauseMs, leaving) {
    setTimeout(async () => {
      if (leaving.aborted) return;
      if (!document.hidden) await this.reload();
      this.reloadEvery(pauseMs, leaving);
    }, pauseMs);
  }

  get value() {
    return this.#result?.status === "fulfilled" ? this.#result.value : undefined;
  }

  get hasFailed() {
    return this.#result?.status === "rejected";
  }

  /**
   * @param {string} waitingText
   * @param {(value: T) => Content} draw
   */
  view(waitingText, draw) {
    if (!this.#result) return loading(waitingText);
    if (this.#result.status === "rejected") return notice("error", explain(this.#result.reason));
    return draw(this.#result.value);
  }
}

/** A list of the databases that remembers the choice from page to page. */
export class DatabasePicker {
  element = html("select", { required: true });
  #onChoice;

  /**
   * @param {string | null} preferred
   * @param {() => void} onChoice
   */
  constructor(preferred, onChoice = () => {}) {
    this.#onChoice = onChoice;
    this.element.onchange = () => this.#chosen();
    this.reload(preferred ?? sessionStorage.getItem(DATABASE_KEY));
  }

  get name() {
    return this.element.value;
  }

  /** @param {string | null} preferred */
  async reload(preferred) {
    try {
      const [rows] = await select(undefined, "SELECT name FROM sys.databases ORDER BY name");
      const names = rows.map((row) => String(row.name));
      const match = names.find((name) => name.toLowerCase() === preferred?.toLowerCase());
      offer(this.element, names, match ?? names.find((name) => !["master", "msdb", "tempdb"].includes(name)));
      this.#chosen();
    } catch (failure) {
      toast("error", explain(failure));
    }
  }

  #chosen() {
    sessionStorage.setItem(DATABASE_KEY, this.name);
    this.#onChoice();
  }
}
