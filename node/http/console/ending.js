// The three ways to end a conversation. Each asks first.

import { endDialog } from "./api.js";
import { html } from "./dom.js";
import { askFirst, button, field, toast } from "./widgets.js";

const LARGEST_CODE = 2 ** 31 - 1;
const LONGEST_DESCRIPTION = 3000;

async function plainly() {
  const text = "The far side is told that it has ended. Its messages that wait in this side's queue are deleted.";
  return (await askFirst({ title: "End this conversation?", text, verb: "End it", isDestructive: true })) && {};
}

async function withError() {
  const code = html("input", { type: "number", required: true, min: 1, max: LARGEST_CODE });
  const description = html("input", { required: true, maxlength: LONGEST_DESCRIPTION });
  const isWanted = await askFirst({
    title: "End it with an error?",
    text: "The far side gets an Error message with this code and description. Its messages that wait in this side's queue are deleted, and those that this side has not delivered become dead letters.",
    fields: [field("Error code", code), field("Description", description)],
    verb: "Send the error",
    isDestructive: true,
  });
  return isWanted && { error: { code: code.valueAsNumber, description: description.value } };
}

async function withCleanup() {
  const text = "This end and all its messages, sent or not, are deleted. The far side is not told, and keeps its end.";
  const question = { title: "End it with cleanup?", text, verb: "Delete this end", isDestructive: true };
  return (await askFirst(question)) && { cleanup: true };
}

/**
 * @param {string} database
 * @param {string} handle
 * @param {() => unknown} onEnded
 */
export function endButtons(database, handle, onEnded) {
  const ways = { "End conversation": plainly, "End with an error": withError, "End with cleanup": withCleanup };
  return Object.entries(ways).map(([label, ask]) => {
    const end = async () => {
      const ending = await ask();
      if (!ending) return;
      await endDialog(database, handle, ending);
      toast("good", "The conversation is ended.");
      await onEnded();
    };
    return button(label, end, "wary");
  });
}
