import { withEffects } from "./causes.js";
import { html } from "./dom.js";
import { count, duration, words } from "./format.js";
import { consoleLink, liveCluster, memberLink, memberState } from "./members.js";
import { heading, pageAddress } from "./page.js";
import { badge, card, emptyState, facts, mono, notice, table, tiles } from "./widgets.js";

/** @import { Cause, Cluster, ClusterNode, Health } from "./api.js" */
/** @import { Visit } from "./page.js" */

/**
 * @param {string} name
 * @param {Cause[]} attention
 */
function troubleNotices(name, attention) {
  return attention.flatMap((cause) =>
    withEffects(cause)
      .filter(({ node }) => node === name)
      .map((own) => {
        const reason =
          own !== cause && html("p", {}, "The cause is at ", memberLink(cause.node), `. ${cause.trouble.text}`);
        return notice(own.trouble.is_error ? "error" : "warning", html("b", {}, own.trouble.text), reason);
      }),
  );
}

/** @param {ClusterNode} node */
function summary(node) {
  const way = node.is_local
    ? html("a", { href: pageAddress("overview") }, "Overview")
    : consoleLink(node, "Its console");
  const entries = facts([
    ["State", memberState(node)],
    ["Role", node.is_first ? "First node" : "Member"],
    ["Version", node.health?.version ?? "Unknown"],
    ["Running for", duration(node.health?.uptime_seconds ?? null)],
    ["Address for nodes", node.address ? mono(node.address) : "None: it only dials out"],
    ["Address for SQL", node.sql_address ? mono(node.sql_address) : "Not listed"],
  ]);
  return card("This member", way, entries);
}

/** @param {Health} health */
function replicaSet({ replicas }) {
  const grid = table(replicas, [
    ["Replica", (replica) => replica.name],
    ["Role", (replica) => words(replica.role)],
    ["State", (replica) => (replica.is_connected ? badge("good", "Connected") : badge("error", "Not connected"))],
  ]);
  return replicas.length > 0 && card("Replica set", null, grid);
}

/**
 * @param {Health} health
 * @param {Cluster} cluster
 */
function openLinks({ links }, { nodes }) {
  const names = links.map((name) =>
    nodes.some((node) => node.name === name) ? memberLink(name) : html("span", {}, name),
  );
  const list = html("div", { class: "names" }, names.length > 0 ? names : "It has no connection with another node.");
  return card("Open links", count(links.length), list);
}

/** @param {Visit} visit */
export function memberPage(visit) {
  const name = visit.parameters.get("name") ?? "";
  const details = liveCluster(visit, (cluster) => {
    const node = cluster.nodes.find((each) => each.name === name);
    if (!node)
      return html("div", { class: "card" }, emptyState("cluster", "No such member", "It may have been removed."));
    const { health } = node;
    const figures =
      health &&
      tiles([
        ["Ready messages", count(health.ready_messages), "In all its queues"],
        ["Held messages", count(health.held_messages), "That it cannot deliver yet"],
        ["Dead letters", count(health.dead_letters), "To resend or discard"],
        ["Services", count(node.services), "That it tells the others of"],
      ]);
    const parts = health ? [replicaSet(health), openLinks(health, cluster)] : [];
    return [...troubleNotices(name, cluster.attention), figures, summary(node), ...parts];
  });
  return [heading(name, [html("a", { href: pageAddress("cluster") }, "Cluster"), " / Member"]), details];
}
