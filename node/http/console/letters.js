import { select } from "./api.js";
import { Browser } from "./browser.js";
import { html, patch } from "./dom.js";
import { count, plural, utcTime, words } from "./format.js";
import { DatabasePicker, Fetched, heading } from "./page.js";
import { askFirst, button, card, choices, emptyState, facts, field, mono, notice, toast } from "./widgets.js";

/** @import { Body } from "./body.js" */
/** @import { Visit } from "./page.js" */
/** @typedef {Record<string, any> & Body} Letter */
/** @typedef {keyof typeof ENCODINGS} Encoding */
/** @typedef {keyof typeof SCOPES} Scope */

const PAGE_LETTERS = 50;
const SHOWN_BYTES = 16_384;
const LETTERS = `SELECT TOP (${PAGE_LETTERS + 1}) id, dropped_time, cause, description, direction, conversation_id,
    service_name, far_service, service_contract_name, message_type_name, message_sequence_number, may_have_arrived,
    message_encoding, DATALENGTH(message_body) AS body_bytes, SUBSTRING(message_body, 1, ${SHOWN_BYTES}) AS start
  FROM duologue.dead_letters WHERE id >= CAST(@first AS bigint)`;

const ENCODINGS = { "UTF-8": "utf-8", "UTF-16": "utf-16le", "Windows-1252": "windows-1252" };

/** The letters that an action takes, by what they share with the chosen one. */
const SCOPES = {
  "This letter": "id = CAST(@id AS bigint)",
  "Its conversation": "conversation_id = CAST(@conversation_id AS uniqueidentifier) AND direction = @direction",
  "All like it": "cause = @cause AND direction = @direction AND service_name = @service AND far_service = @far_service",
};

/**
 * @param {Record<string, any>} row
 * @param {Encoding} encoding For a body that was not sent as text.
 * @returns {Letter}
 */
function withBody(row, encoding) {
  const pairs = /** @type {string[]} */ (row.start?.slice(2).match(/../g) ?? []);
  const start = Uint8Array.from(pairs, (pair) => Number.parseInt(pair, 16));
  const size = row.body_bytes ?? 0;
  const base64 = btoa(String.fromCharCode(...start));
  const decoder = new TextDecoder(row.message_encoding ?? ENCODINGS[encoding], { fatal: true });
  try {
    // As a stream, the start of a body may end inside a character.
    const text = decoder.decode(start, { stream: start.length < size });
    return { ...row, body_bytes: size, base64, text };
  } catch {
    return { ...row, body_bytes: size, base64, text: null };
  }
}

/**
 * Counts the letters, asks, and acts on no letter that has come since. False if nothing was done.
 * @param {"Resend" | "Discard"} verb
 * @param {string} database
 * @param {Letter} letter
 * @param {Scope} scope
 */
async function act(verb, database, letter, scope) {
  const { conversation_id, cause, direction, service_name: service, far_service } = letter;
  const shared = { id: String(letter.id), conversation_id, cause, direction, service, far_service };
  const tally = `SELECT COUNT(*) AS letters, MAX(id) AS last, SUM(CAST(may_have_arrived AS int)) AS doubtful
    FROM duologue.dead_letters WHERE ${SCOPES[scope]}`;
  const [[{ letters, last, doubtful }]] = await select(database, tally, shared);
  if (letters === 0) throw new Error("These letters are gone already. Refresh to see the others.");
  const isDiscard = verb === "Discard";
  const doubt =
    doubtful > 0 ? ` ${count(doubtful)} of them may have arrived already, and would then arrive twice.` : "";
  const text = isDiscard
    ? "Their bodies are deleted for good."
    : `They go to ${far_service} in order, on a new dialog for each old one.${doubt}`;
  const title = `${verb} ${plural(letters, "dead letter")}?`;
  if (!(await askFirst({ title, text, verb: `${verb} them`, isDestructive: isDiscard }))) return false;
  const statement = `${verb.toUpperCase()} DEAD LETTERS WHERE ${SCOPES[scope]} AND id <= CAST(@last AS bigint);
    SELECT @@ROWCOUNT AS letters`;
  const results = await select(database, statement, { ...shared, last: String(last) });
  toast("good", `${isDiscard ? "Discarded" : "Resent"} ${plural(results[results.length - 1][0].letters, "letter")}.`);
  return true;
}

/**
 * @param {Visit} visit
 * @param {string} database
 */
function lettersOf({ monitor }, database) {
  const region = html("div");
  /** The first id of each page up to the one that is shown. */
  const pages = ["0"];
  const rows = new Fetched(
    async () => (await select(database, LETTERS, { first: pages[pages.length - 1] }))[0],
    redraw,
  );
  const browser = new Browser({
    keyOf: (/** @type {Letter} */ letter) => String(letter.id),
    titleOf: (letter) => `${words(letter.cause)}: ${letter.message_type_name ?? "a dropped type"}`,
    describe,
    redraw,
  });
  /** @type {{encoding: Encoding, scope: Scope}} */
  const chosen = { encoding: "UTF-8", scope: "This letter" };

  /** @param {Partial<typeof chosen>} change */
  function choose(change) {
    Object.assign(chosen, change);
    redraw();
  }

  /** @param {Letter} letter */
  function describe(letter) {
    const isOutgoing = letter.direction === "outgoing";
    const ends = [letter.service_name, letter.far_service];
    const action = (/** @type {"Resend" | "Discard"} */ verb) => async () => {
      if (await act(verb, database, letter, chosen.scope)) await Promise.all([rows.reload(), monitor.refresh()]);
    };
    const scopes = /** @type {Scope[]} */ (Object.keys(SCOPES));
    return [
      notice("warning", letter.description),
      facts([
        ["From", ends[isOutgoing ? 0 : 1]],
        ["To", ends[isOutgoing ? 1 : 0]],
        ["Direction", words(letter.direction)],
        ["Contract", letter.service_contract_name],
        ["Sequence number", String(letter.message_sequence_number)],
        ["Dropped", utcTime(letter.dropped_time)],
        ["May have arrived", letter.may_have_arrived ? "Yes" : "No"],
        ["Conversation id", mono(letter.conversation_id)],
      ]),
      html(
        "div",
        { class: "actions" },
        choices("Act on", scopes, chosen.scope, (scope) => choose({ scope })),
        isOutgoing && button("Resend", action("Resend"), "primary"),
        button("Discard", action("Discard"), "wary"),
      ),
    ];
  }

  /** @param {Record<string, any>[]} found */
  function page(found) {
    const next = found[PAGE_LETTERS];
    const hasBytes = found.some((row) => row.body_bytes && !row.message_encoding);
    const encodings = /** @type {Encoding[]} */ (Object.keys(ENCODINGS));
    const tools = [
      hasBytes && choices("Read bytes as", encodings, chosen.encoding, (encoding) => choose({ encoding })),
      pages.length > 1 && button("Earlier", () => pages.pop() && rows.reload()),
      next && button("Later", () => pages.push(String(next.id)) && rows.reload()),
      button("Refresh", () => rows.reload()),
    ];
    const letters = found.slice(0, PAGE_LETTERS).map((row) => withBody(row, chosen.encoding));
    const advice = "A message that can no longer be delivered is kept here. It takes RECEIVE on its queue to see it.";
    const nothing = emptyState("good", pages.length > 1 ? "No later dead letters" : "No dead letters", advice);
    return card("Oldest first", tools, letters.length > 0 ? browser.view(letters) : nothing);
  }

  function redraw() {
    patch(region, rows.view("Reading…", page));
  }

  redraw();
  return region;
}

/** @param {Visit} visit */
export function lettersPage(visit) {
  const region = html("div");
  const first = visit.monitor.status?.databases.find((database) => database.dead_letters > 0)?.name;
  const picker = new DatabasePicker(visit.parameters.get("database") ?? first ?? null, () =>
    region.replaceChildren(lettersOf(visit, picker.name)),
  );
  return [
    heading("Dead letters", "Committed messages that were never received. They are kept for a limited time."),
    html("div", { class: "toolbar" }, field("Database", picker.element)),
    region,
  ];
}
