// Which messages of a queue its readers have failed on, and the groups that are parked for them.

import { bracketed, runSql, select } from "./api.js";
import { html } from "./dom.js";
import { count, plural, utcTime } from "./format.js";
import { findQueue } from "./monitor.js";
import { Fetched, groupLink } from "./page.js";
import { askFirst, button, card, table, toast } from "./widgets.js";

/** @import { Message, Queue, QueueName } from "./api.js" */
/** @import { Visit } from "./page.js" */
/** @typedef {{tone: "error" | "warning", label: string, text: string}} Mark */

/** The start of a reason, since a reader's own error follows and may say anything. */
const BLAME = /^[^,]* rolled back, the last with message (-?\d+) of the conversation ([0-9a-f-]{36})\./i;
const MOST_GROUPS = 100;
const OF_QUEUE = "WHERE schema_name = @schema AND queue_name = @name";
const PARKED_GROUPS = `SELECT TOP (${MOST_GROUPS}) conversation_group_id, attempts, last_error, parked_time
  FROM duologue.parked_groups ${OF_QUEUE}`;
const COUNT_PARKED = `SELECT COUNT(*) AS groups FROM duologue.parked_groups ${OF_QUEUE}`;
const RESUME_ALL = `RESUME CONVERSATION GROUPS ${OF_QUEUE}; SELECT @@ROWCOUNT AS groups`;
const RESUME_GROUP = "DECLARE @group uniqueidentifier = @id; RESUME CONVERSATION GROUP @group;";

/**
 * The message that each parked group offers first. It goes by the handles, so that the queue is not scanned.
 * @param {QueueName} queue
 */
function firstMessages(queue) {
  return `SELECT head.conversation_handle, head.message_sequence_number FROM (${PARKED_GROUPS}) AS parked CROSS APPLY (
    SELECT TOP (1) own.* FROM sys.conversation_endpoints AS e CROSS APPLY (
      SELECT TOP (1) conversation_handle, message_sequence_number, priority, queuing_order FROM ${bracketed(queue)} AS q
        WHERE q.conversation_handle = e.conversation_handle AND q.status = 1) AS own
      WHERE e.conversation_group_id = parked.conversation_group_id ORDER BY own.priority DESC, own.queuing_order) AS head`;
}

/**
 * The message that has switched a queue off, if one has.
 * @param {Queue | undefined} queue
 */
export function blamedMessage(queue) {
  const [, sequence, handle] = queue?.disabled_reason?.match(BLAME) ?? [];
  return handle ? { handle: handle.toUpperCase(), sequence: Number(sequence) } : null;
}

/**
 * @param {string} database
 * @param {string} id
 * @param {() => unknown} onResumed
 */
export function resumeButton(database, id, onResumed, label = "Resume") {
  return button(label, async () => {
    await runSql(database, RESUME_GROUP, { id });
    toast("good", "The group is resumed.");
    await onResumed();
  });
}

/**
 * @param {string} database
 * @param {QueueName} queue
 * @param {() => unknown} onResumed
 */
function resumeAllButton(database, queue, onResumed) {
  return button("Resume all", async () => {
    const [[{ groups }]] = await select(database, COUNT_PARKED, queue);
    const title = `Resume ${plural(groups, "parked group")}?`;
    const text = `The readers of ${queue.name} get their messages again. A group that goes on failing is parked again.`;
    if (!(await askFirst({ title, text, verb: "Resume them" }))) return;
    const results = await select(database, RESUME_ALL, queue);
    toast("good", `Resumed ${plural(results[results.length - 1][0].groups, "group")}.`);
    await onResumed();
  });
}

/**
 * @param {Visit} visit
 * @param {string} database
 * @param {QueueName} queue
 * @param {() => void} onChange
 */
export function watchPoison({ monitor, leaving }, database, queue, onChange) {
  const state = () => findQueue(monitor.status, database, queue)?.queue;
  const summary = () => JSON.stringify([state()?.parked_groups, state()?.disabled_reason]);
  const groups = new Fetched(async () => (await select(database, PARKED_GROUPS, queue))[0], onChange);
  // Apart from the groups, since it takes the right to read the queue.
  const heads = new Fetched(async () => (await select(database, firstMessages(queue), queue))[0], onChange);
  const reload = () => Promise.all([groups.reload(), heads.reload()]);
  let known = summary();

  function reloadIfChanged() {
    if (summary() !== known) reload();
    known = summary();
  }

  /**
   * @param {Message} message
   * @returns {Mark | null}
   */
  function markOf({ conversation_handle: handle, conversation_group_id: group, sequence_number: sequence }) {
    const blamed = blamedMessage(state());
    if (blamed?.handle === handle && blamed.sequence === sequence) {
      const text = "The rollback that switched the queue off had received this message first.";
      return { tone: "error", label: "Poison", text };
    }
    if (!groups.value?.some((row) => row.conversation_group_id === group)) return null;
    return heads.value?.some((row) => row.conversation_handle === handle && row.message_sequence_number === sequence)
      ? { tone: "error", label: "Poison", text: "This message is the first of a group that rollbacks have parked." }
      : { tone: "warning", label: "Parked", text: "This message waits until its group is resumed." };
  }

  /** @param {Record<string, any>[]} rows */
  function groupTable(rows) {
    const afterResuming = () => Promise.all([reload(), monitor.refresh()]);
    const grid = table(rows, [
      ["Group", (row) => groupLink(database, row.conversation_group_id), "mono"],
      ["Attempts", (row) => count(row.attempts), "number"],
      ["Last error", (row) => row.last_error ?? "–"],
      ["Parked", (row) => utcTime(row.parked_time)],
      ["Action", (row) => resumeButton(database, row.conversation_group_id, afterResuming), "number"],
    ]);
    const total = state()?.parked_groups ?? 0;
    const tools = [
      total > MOST_GROUPS && html("small", {}, `${MOST_GROUPS} of ${count(total)}`),
      resumeAllButton(database, queue, afterResuming),
    ];
    return card("Parked groups", tools, html("div", { class: "dense bounded" }, grid));
  }

  monitor.addEventListener("change", reloadIfChanged, { signal: leaving });
  return { markOf, parkedGroups: () => groups.view("", (rows) => rows.length > 0 && groupTable(rows)) };
}
