import { select } from "./api.js";
import { html, patch } from "./dom.js";
import { conversationsTrail, endpointTable, QUEUE_OR_TOPIC, selectEndpoints } from "./endpoints.js";
import { plural, utcTime } from "./format.js";
import { Fetched, heading, queueAddress, topicLink } from "./page.js";
import { Paged } from "./paged.js";
import { resumeButton } from "./poison.js";
import { nextAttempt, RESTS, tryNowButton } from "./retry.js";
import { card, emptyState, facts, notice } from "./widgets.js";

/** @import { Visit } from "./page.js" */

const POLL_INTERVAL_MS = 2000;
const GROUP = `DECLARE @wanted uniqueidentifier = @id, @service int;
  SELECT @service = service_id FROM sys.conversation_groups WHERE conversation_group_id = @wanted;
  SELECT (SELECT name FROM sys.services WHERE service_id = @service) AS name WHERE @service IS NOT NULL;
  SELECT attempts, last_error, parked_time FROM duologue.parked_groups WHERE conversation_group_id = @wanted;
  ${RESTS} WHERE conversation_group_id = @wanted;
  ${QUEUE_OR_TOPIC}`;
const DIALOGS = "SELECT * FROM sys.conversation_endpoints WHERE conversation_group_id = @id";

/** @param {Visit} visit */
export function groupPage({ parameters, leaving }) {
  const [database, id] = [parameters.get("database") ?? "", parameters.get("id") ?? ""];
  const region = html("div", { class: "stack" });
  const group = new Fetched(() => select(database, GROUP, { id }), redraw);
  const dialogs = new Paged((range) => selectEndpoints(database, DIALOGS, { ...range, guid: id }, leaving), redraw);

  /** @param {Record<string, any>} parking */
  function parkingNotice({ attempts, last_error, parked_time }) {
    const title = `Parked since ${utcTime(parked_time)}, after ${plural(attempts, "attempt")}`;
    const shown = notice("error", html("b", {}, title), html("p", {}, last_error));
    shown.append(resumeButton(database, id, () => group.reload()));
    return shown;
  }

  /** @param {Record<string, any>} rest */
  function restNotice(rest) {
    const next = `${nextAttempt(rest)} (${utcTime(rest.retry_time)})`;
    const title = `${plural(rest.attempts, "attempt")} rolled back. The next is ${next}`;
    const shown = notice("warning", html("b", {}, title), html("p", {}, rest.last_error));
    shown.append(tryNowButton(database, rest, () => group.reload()) || "");
    return shown;
  }

  /** @param {any[][]} results */
  function details([[service], [parking], [rest], [queue], [topic]]) {
    const advice = "A group goes with the last of its conversations. It may also belong to another database.";
    const nothing = emptyState("conversations", "No such group here", advice);
    if (!service) return html("div", { class: "card" }, nothing);
    const href = queue && queueAddress(database, queue, { conversation_group_id: id });
    const summary = facts([
      topic ? ["Topic", topicLink(database, topic.name)] : ["Service", service.name ?? "–"],
      !topic && ["Queue", queue ? html("a", { href }, `Its messages in ${queue.name}`) : "–"],
    ]);
    return [
      parking && parkingNotice(parking),
      rest && restNotice(rest),
      card("This group", null, summary),
      dialogs.view("Dialogs", (rows) => endpointTable(database, rows), nothing),
    ];
  }

  function redraw() {
    patch(region, group.view("Looking it up…", details));
  }

  // A rest runs out, and the next attempt may fail, while the page is open.
  group.reloadEvery(POLL_INTERVAL_MS, leaving);
  redraw();
  return [heading("Conversation group", conversationsTrail(database, id)), region];
}
