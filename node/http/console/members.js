// What the pages of the cluster and of one member share. All that a member says of itself comes from another machine.

import { fetchCluster } from "./api.js";
import { html, patch } from "./dom.js";
import { Fetched, pageAddress } from "./page.js";
import { badge } from "./widgets.js";

/** @import { Cluster, ClusterNode } from "./api.js" */
/** @import { Content } from "./dom.js" */
/** @import { Visit } from "./page.js" */

/** Longer than that of the status, since each poll asks every member. */
const POLL_INTERVAL_MS = 5000;

/**
 * A region that is drawn again after each poll of the cluster.
 * @param {Visit} visit
 * @param {(cluster: Cluster, redraw: () => void) => Content} draw
 */
export function liveCluster({ leaving }, draw) {
  const region = html("div", { class: "stack" });
  const cluster = new Fetched(fetchCluster, redraw);
  cluster.reloadEvery(POLL_INTERVAL_MS, leaving);

  function redraw() {
    const content = cluster.view("Asking the members…", (value) => draw(value, redraw));
    patch(region, content);
  }

  redraw();
  return region;
}

/** @param {string} name */
export function memberLink(name) {
  return html("a", { href: pageAddress("member", { name }) }, name);
}

/**
 * Null unless the member has given a web address.
 * @param {ClusterNode} node
 * @param {string} label
 */
export function consoleLink({ console: address }, label) {
  const url = URL.parse(address ?? "");
  if (url?.protocol !== "http:" && url?.protocol !== "https:") return null;
  return html("a", { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" }, `${label} ↗`);
}

/**
 * The lower, the worse.
 * @param {ClusterNode} node
 */
export function wellness({ health }) {
  if (!health) return 0;
  if (health.troubles.some((trouble) => trouble.is_error)) return 1;
  return health.troubles.length > 0 ? 2 : 3;
}

/** @param {ClusterNode} node */
export function memberState(node) {
  const states = /** @type {const} */ ([
    ["error", "Unreachable"],
    ["error", "In trouble"],
    ["warning", "Warning"],
    ["good", "Well"],
  ]);
  const [tone, text] = states[wellness(node)];
  return badge(tone, text);
}
