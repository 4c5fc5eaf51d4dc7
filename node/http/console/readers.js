import { select } from "./api.js";
import { html, patch } from "./dom.js";
import { duration, words } from "./format.js";
import { Fetched } from "./page.js";
import { badge, card, table } from "./widgets.js";

/** @import { QueueName } from "./api.js" */
/** @import { Visit } from "./page.js" */

const POLL_INTERVAL_MS = 2000;
const MOST_READERS = 20;
// Those that hold messages come first, since one of them may be what a queue waits for.
const READERS = `SELECT TOP (${MOST_READERS + 1}) * FROM duologue.queue_readers
  WHERE schema_name = @schema AND queue_name = @name ORDER BY IIF(state = 'IN_TRANSACTION', 0, 1), session_id`;

/** @param {Record<string, any>[]} readers */
function readerTable(readers) {
  if (readers.length === 0) return html("p", { class: "footnote" }, "No session is reading this queue.");
  return [
    table(readers.slice(0, MOST_READERS), [
      ["Session", (row) => String(row.session_id)],
      ["State", (row) => badge(row.state === "WAITING" ? "good" : "info", words(row.state))],
      ["Login", (row) => row.login_name],
      ["Program", (row) => (row.is_activated ? "Activated procedure" : row.program_name || "–")],
      ["Host", (row) => row.host_name || "–"],
      ["Since its last request began", (row) => duration(row.request_seconds), "number"],
    ]),
    readers.length > MOST_READERS && html("p", { class: "footnote" }, "The view duologue.queue_readers has the rest."),
  ];
}

/**
 * @param {Visit} visit
 * @param {string} database
 * @param {QueueName} queue
 */
export function queueReaders({ leaving }, database, queue) {
  const region = html("div");
  const readers = new Fetched(async () => (await select(database, READERS, queue))[0], redraw);
  readers.reloadEvery(POLL_INTERVAL_MS, leaving);

  function redraw() {
    patch(region, card("Readers", null, readers.view("Looking…", readerTable)));
  }

  redraw();
  return region;
}
