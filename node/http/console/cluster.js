import { causeList } from "./causes.js";
import { html } from "./dom.js";
import { count, sum } from "./format.js";
import { consoleLink, liveCluster, memberLink, memberState, wellness } from "./members.js";
import { heading } from "./page.js";
import { card, emptyState, mono, table, tiles } from "./widgets.js";

/** @import { ClusterNode, Health } from "./api.js" */
/** @import { Visit } from "./page.js" */
/** @typedef {"ready_messages" | "held_messages" | "dead_letters"} Amount */

const MOST_NAMED_LINKS = 2;
const NAME_ORDER = new Intl.Collator("en", { numeric: true });

/** @param {ClusterNode[]} nodes */
function figures(nodes) {
  const answers = nodes.flatMap((node) => node.health ?? []);
  const silent = nodes.length - answers.length;
  const total = (/** @type {Amount} */ amount) => count(sum(answers, (health) => health[amount]));
  const scope = silent > 0 ? `On the ${count(answers.length)} that answer` : "On all members";
  return tiles([
    ["Members", count(nodes.length), silent > 0 ? `${count(silent)} cannot be reached` : "All of them answer"],
    ["Ready messages", total("ready_messages"), scope],
    ["Held messages", total("held_messages"), scope],
    ["Dead letters", total("dead_letters"), scope],
  ]);
}

/** @param {ClusterNode} node */
function standing({ is_first, is_local }) {
  return [is_first && "First node", is_local && "This node"].filter(Boolean).join(" · ");
}

/** @param {Health} health */
function setSummary({ replicas }) {
  const connected = replicas.filter((replica) => replica.is_connected).length;
  return replicas.length > 0 ? `${connected} of ${replicas.length} connected` : "None";
}

/** @param {Health} health */
function linkSummary({ links }) {
  return links.length > MOST_NAMED_LINKS ? `${count(links.length)} nodes` : links.join(", ") || "None";
}

/** @param {ClusterNode[]} nodes */
function memberTable(nodes) {
  if (nodes.length === 0) return emptyState("cluster", "No member matches", "Try a shorter part of its name.");
  const ifKnown = (/** @type {(health: Health) => string} */ cell) => (/** @type {ClusterNode} */ node) =>
    node.health ? cell(node.health) : "–";
  const amount = (/** @type {Amount} */ name) => ifKnown((health) => count(health[name]));
  const grid = table(nodes, [
    ["Member", (node) => [memberLink(node.name), html("small", {}, standing(node))]],
    ["State", memberState],
    ["Ready", amount("ready_messages"), "number"],
    ["Held", amount("held_messages"), "number"],
    ["Dead letters", amount("dead_letters"), "number"],
    ["Replica set", ifKnown(setSummary), "whole"],
    ["Links", ifKnown(linkSummary)],
    ["Console", (node) => consoleLink(node, "Open") ?? "–", "number"],
  ]);
  return html("div", { class: "dense" }, grid);
}

/**
 * @param {ClusterNode} a
 * @param {ClusterNode} b
 */
function worstFirst(a, b) {
  return wellness(a) - wellness(b) || Number(b.is_first) - Number(a.is_first) || NAME_ORDER.compare(a.name, b.name);
}

/** @param {Visit} visit */
export function clusterPage(visit) {
  const filter = html("input", { type: "search", placeholder: "Filter by name or address", "aria-label": "Filter" });
  let showsAll = false;
  const overview = liveCluster(visit, ({ is_joined, nodes, attention }, redraw) => {
    if (!is_joined) {
      const advice = [mono("duologue invite NAME"), " prints a token with which another node joins this one."];
      return html("div", { class: "card" }, emptyState("cluster", "This node is in no joined cluster", advice));
    }
    const toggle = () => {
      showsAll = !showsAll;
      redraw();
    };
    const wanted = filter.value.trim().toLowerCase();
    const matches = nodes.filter(({ name, address }) => `${name} ${address ?? ""}`.toLowerCase().includes(wanted));
    filter.oninput = redraw;
    const members = card("Members", html("small", {}, "The worst first"), memberTable(matches.sort(worstFirst)));
    return [html("div", {}, causeList(attention, showsAll, toggle)), figures(nodes), filter, members];
  });
  return [
    heading("Cluster", "Every member, as this node finds it. To see a member's queues and messages, open its console."),
    overview,
  ];
}
