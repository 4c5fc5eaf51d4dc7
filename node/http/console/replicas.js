import { html } from "./dom.js";
import { bytes, count, words } from "./format.js";
import { heading, live } from "./page.js";
import { badge, emptyState, notice, table, tiles } from "./widgets.js";

/** @import { Member, ReplicaSet } from "./api.js" */
/** @import { Visit } from "./page.js" */

const MOST_CLOCK_SKEW_MS = 1000;

/** @param {Member} member */
function memberState(member) {
  if (!member.is_connected) return badge("error", "Not connected");
  if (member.is_nearly_full) return badge("error", "Disk nearly full");
  if (member.role === "learner") return badge("warning", "Being filled");
  if (Math.abs(member.clock_skew_ms) >= MOST_CLOCK_SKEW_MS) return badge("warning", "Clock is off");
  return badge("good", "Connected");
}

/** @param {ReplicaSet} set */
function describe({ name, members, tolerated_failures, leader_changes }) {
  const connected = members.filter((member) => member.is_connected).length;
  return html(
    "div",
    { class: "stack" },
    tolerated_failures === 0 &&
      notice("warning", "The set is unprotected: it stops serving if one more of its voters fails."),
    tiles([
      ["May fail", count(tolerated_failures), "more members, with the set still serving"],
      ["Connected", count(connected), `of ${count(members.length)} members`],
      ["Elections", count(leader_changes), `since ${name} started`],
    ]),
    html(
      "div",
      { class: "card" },
      table(members, [
        ["Member", (member) => member.name],
        ["Role", (member) => words(member.role)],
        ["State", memberState],
        ["Lag", (member) => bytes(member.lag_bytes), "number"],
        ["Version", (member) => member.version ?? "Unknown"],
        ["Address", (member) => member.address],
      ]),
    ),
  );
}

/** @param {Visit} visit */
export function replicasPage(visit) {
  const alone = "If its disk is lost, so is all since its last backup. The flag --members makes it a set.";
  return [
    heading("Replicas", "The members that keep this node's data, as their leader sees them."),
    live(visit, ({ replicas }) =>
      replicas
        ? describe(replicas)
        : html("div", { class: "card" }, emptyState("replicas", "This node is not replicated", alone)),
    ),
  ];
}
