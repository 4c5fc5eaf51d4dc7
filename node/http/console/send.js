import { beginDialog, endDialog, select, sendMessage } from "./api.js";
import { html, patch } from "./dom.js";
import { conversationLink, DatabasePicker, heading } from "./page.js";
import { explain, field, form, notice, offer } from "./widgets.js";

/** @import { Visit } from "./page.js" */

// A topic is among the services, but begins no dialog and takes messages only from PUBLISH.
const CHOICES = `SELECT name FROM sys.services EXCEPT SELECT topic_name FROM duologue.topics ORDER BY name;
  SELECT DISTINCT remote_service_name AS name FROM sys.routes WHERE remote_service_name IS NOT NULL;
  SELECT name FROM sys.service_contracts ORDER BY name;
  SELECT name FROM sys.service_message_types ORDER BY name;`;
const BUILT_IN_PREFIX = "http://schemas.microsoft.com/SQL/";

/** @type {Record<string, (typed: string) => {text: string, encoding?: string} | {base64: string}>} */
const ENCODINGS = {
  "Text, XML or JSON in UTF-8": (text) => ({ text }),
  "Text in UTF-16, as nvarchar": (text) => ({ text, encoding: "utf-16" }),
  "Binary, typed as Base64": (typed) => ({ base64: typed.replace(/\s/g, "") }),
};

/** @param {Visit} visit */
export function sendPage({ parameters, monitor }) {
  const picker = new DatabasePicker(parameters.get("database"), loadChoices);
  const [from, contract, messageType, encoding] = [1, 2, 3, 4].map(() => html("select", { required: true }));
  const targets = html("datalist", { id: "targets" });
  const to = html("input", { required: true, list: targets.id, autocomplete: "off", spellcheck: "false" });
  const body = html("textarea", { class: "mono", rows: 9, spellcheck: "false" }, "Hello from the console");
  const outcome = html("div", { "aria-live": "polite" });
  offer(encoding, Object.keys(ENCODINGS));

  async function loadChoices() {
    const database = picker.name;
    try {
      const [services, routed, contracts, types] = (await select(database, CHOICES)).map((rows) =>
        rows.map((row) => String(row.name)).filter((name) => !name.startsWith(BUILT_IN_PREFIX)),
      );
      if (database !== picker.name) return;
      offer(from, services);
      offer(targets, [...new Set([...services, ...routed])]);
      offer(contract, contracts, "DEFAULT");
      offer(messageType, types, "DEFAULT");
      const advice = "This database has no service to send from. Choose another, or run CREATE SERVICE.";
      patch(outcome, services.length === 0 && notice("info", advice));
    } catch (failure) {
      patch(outcome, notice("error", explain(failure)));
    }
  }

  async function send() {
    const database = picker.name;
    const message = { message_type: messageType.value, ...ENCODINGS[encoding.value](body.value) };
    const parties = { from_service: from.value, to_service: to.value, contract: contract.value };
    try {
      const handle = await beginDialog(database, parties);
      await sendMessage(database, handle, message).catch(async (failure) => {
        // The dialog was begun only for this message, so a refusal must not leave it behind.
        if (failure.status >= 400 && failure.number) await endDialog(database, handle, { cleanup: true });
        throw failure;
      });
      patch(outcome, notice("good", "Sent. Follow it, or end its conversation: ", conversationLink(database, handle)));
      monitor.refresh();
    } catch (failure) {
      patch(outcome, notice("error", explain(failure)));
    }
  }

  const fields = html(
    "div",
    { class: "fields" },
    field("Database", picker.element),
    field("From service", from),
    field("To service", to),
    field("Contract", contract),
    field("Message type", messageType),
    field("Encoding", encoding),
  );
  return [
    heading("Send a test message", "It begins a new dialog, and is a real message: the target's readers will get it."),
    html("div", { class: "card padded" }, form("Send", send, fields, targets, field("Body", body))),
    outcome,
  ];
}
