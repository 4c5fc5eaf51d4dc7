// What a queue does about rollbacks, and the groups that rest before their next attempt.

import { select } from "./api.js";
import { html } from "./dom.js";
import { count, duration, exactDuration, plural, utcTime, words } from "./format.js";
import { Fetched, groupLink } from "./page.js";
import { Paged } from "./paged.js";
import { resumeButton } from "./poison.js";
import { card, facts, table } from "./widgets.js";

/** @import { Message, QueueName } from "./api.js" */
/** @import { Visit } from "./page.js" */
/** @import { Mark } from "./poison.js" */

/** The wait is by the node's clock, which the browser's may not agree with. */
export const RESTS = `SELECT conversation_group_id, attempts, last_error, retry_time,
  DATEDIFF_BIG(millisecond, GETUTCDATE(), retry_time) AS wait_ms FROM duologue.resting_groups`;

const POLL_INTERVAL_MS = 2000;
const OF_QUEUE = "WHERE schema_name = @schema AND queue_name = @name";
const POLICY = `SELECT poison_action, max_attempts, first_backoff_seconds, longest_backoff_seconds
  FROM duologue.queues ${OF_QUEUE}`;
const RESTING_GROUPS = `DECLARE @first int = @skip, @rows int = @top;
  ${RESTS} ${OF_QUEUE} ORDER BY retry_time, conversation_group_id OFFSET @first ROWS FETCH NEXT @rows ROWS ONLY`;

/** @type {Record<string, string>} */
const ACTIONS = {
  DISABLE_QUEUE: "the queue is switched off",
  PARK: "the group is parked",
  RETRY: "the group rests, and is tried again",
};

/**
 * A group stays in the view after its rest, until a reader commits.
 * @param {Record<string, any>} rest
 */
export function nextAttempt({ wait_ms: wait }) {
  return wait > 0 ? `in ${duration(Math.ceil(wait / 1000))}` : "due now";
}

/**
 * @param {string} database
 * @param {Record<string, any>} rest
 * @param {() => unknown} onResumed
 */
export function tryNowButton(database, rest, onResumed) {
  return rest.wait_ms > 0 && resumeButton(database, rest.conversation_group_id, onResumed, "Try now");
}

/** @param {Record<string, any>} policy */
function policyFacts({ poison_action: action, max_attempts: most, ...backoff }) {
  if (!action) return facts([["Action", "None: the message comes again at once"]]);
  const [first, longest] = [backoff.first_backoff_seconds, backoff.longest_backoff_seconds];
  const growth = longest > first && `, doubling up to ${exactDuration(longest)}`;
  return facts([
    ["Action", `${action}: ${ACTIONS[action]}`],
    first !== null && ["Back-off", [exactDuration(first), growth]],
    [action === "DISABLE_QUEUE" ? "Switched off after" : "Parked after", plural(most, "attempt")],
  ]);
}

/**
 * @param {Visit} visit
 * @param {string} database
 * @param {QueueName} queue
 * @param {() => void} onChange
 */
export function watchRetries({ monitor, leaving }, database, queue, onChange) {
  const policy = new Fetched(async () => (await select(database, POLICY, queue))[0], onChange);
  const groups = new Paged(
    async (range) => (await select(database, RESTING_GROUPS, { ...queue, ...range }, leaving))[0],
    onChange,
  );
  // The status has only their number, which stays the same from one attempt to the next.
  groups.reloadEvery(POLL_INTERVAL_MS, leaving);
  policy.reloadEvery(POLL_INTERVAL_MS, leaving);

  /**
   * @param {Message} message
   * @returns {Mark | null}
   */
  function markOf({ conversation_group_id: group }) {
    const rest = groups.rows.find((row) => row.conversation_group_id === group && row.wait_ms > 0);
    if (!rest) return null;
    const text = `This message's group rests after a rollback. Its next attempt is ${nextAttempt(rest)}.`;
    return { tone: "warning", label: "Resting", text };
  }

  /** @param {Record<string, any>[]} rows */
  function groupTable(rows) {
    const afterResuming = () => Promise.all([groups.reload(), monitor.refresh()]);
    const grid = table(rows, [
      ["Group", (row) => groupLink(database, row.conversation_group_id), "mono"],
      ["Attempts", (row) => count(row.attempts), "number"],
      ["Last error", (row) => row.last_error ?? "–"],
      ["Next attempt", (row) => [words(nextAttempt(row)), html("small", {}, utcTime(row.retry_time))], "whole"],
      ["Action", (row) => tryNowButton(database, row, afterResuming), "number"],
    ]);
    return html("div", { class: "dense bounded" }, grid);
  }

  return {
    markOf,
    policy: () => policy.view("", ([row]) => row && card("After rollbacks", null, policyFacts(row))),
    restingGroups: () => !groups.isBlank && groups.view("Resting groups", groupTable, null),
  };
}
