import { ApiError, runSql } from "./api.js";
import { html, patch } from "./dom.js";
import { count, plural } from "./format.js";
import { DatabasePicker, heading } from "./page.js";
import { batchesOf, tokensOf } from "./script.js";
import { button, card, explain, field, notice, table } from "./widgets.js";

/** @import { ResultSet } from "./api.js" */
/** @import { Visit } from "./page.js" */

const DRAFT_KEY = "duologue.draft";
const FIRST_DRAFT = "SELECT queue_name, ready_messages, oldest_message_seconds, is_enabled\nFROM duologue.queues;\n";
const MOST_ROWS = 1000;
const LONGEST_CELL = 4000;
const HINT =
  "Ctrl+Enter runs the selection, or else everything. Each batch between GO lines has a session of its own, " +
  "and only USE carries over.";

export function forgetDraft() {
  sessionStorage.removeItem(DRAFT_KEY);
}

/** @param {string} script */
function colouredLines(script) {
  const lines = [html("div")];
  for (const { kind, text } of tokensOf(script)) {
    text.split("\n").forEach((piece, place) => {
      if (place > 0) lines.push(html("div"));
      if (piece) lines[lines.length - 1].append(kind === "plain" ? piece : html("span", { class: kind }, piece));
    });
  }
  return lines;
}

/** A transparent text area over a coloured copy, so that editing, undo and screen readers are the browser's own. */
function editor() {
  const input = html("textarea", { "aria-label": "SQL", spellcheck: "false", autocapitalize: "off" });
  const copy = html("pre", { "aria-hidden": "true" });
  input.value = sessionStorage.getItem(DRAFT_KEY) ?? FIRST_DRAFT;
  input.oninput = () => {
    patch(copy, colouredLines(input.value));
    sessionStorage.setItem(DRAFT_KEY, input.value);
  };
  patch(copy, colouredLines(input.value));
  return { input, element: html("div", { class: "card editor" }, html("div", {}, copy, input)) };
}

/** @param {unknown} value */
function cell(value) {
  if (value === null) return html("span", { class: "comment" }, "NULL");
  const text = typeof value === "object" ? JSON.stringify(value) : String(value);
  return text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
}

/** @param {ResultSet} result */
function resultCard({ columns, rows }) {
  const shown = rows.slice(0, MOST_ROWS);
  const grid = table(
    shown,
    columns.map((name, place) => [
      name || "(no name)",
      (row) => cell(row[place]),
      shown.some((row) => typeof row[place] === "number") ? "number mono" : "mono",
    ]),
  );
  const note = rows.length > MOST_ROWS && html("small", {}, `The first ${count(MOST_ROWS)} are shown`);
  return card(plural(rows.length, "row"), note, grid);
}

/**
 * @param {unknown} failure
 * @param {number} firstLine
 */
function failureNotice(failure, firstLine) {
  const line = failure instanceof ApiError && failure.line;
  return notice("error", line ? html("b", {}, `Line ${firstLine + line - 1}: `) : null, explain(failure));
}

/** @param {Visit} visit */
export function queryPage({ parameters, leaving }) {
  const picker = new DatabasePicker(parameters.get("database"));
  const { input, element } = editor();
  const output = html("div", { class: "stack results" });
  const progress = html("small", { role: "status" });
  let stopper = new AbortController();
  const runButton = button("Run", run, "primary");
  const stopButton = button("Stop", () => stopper.abort());
  stopButton.disabled = true;

  function chosenBatches() {
    const { value, selectionStart: start, selectionEnd: end } = input;
    if (start === end) return batchesOf(value, 1);
    return batchesOf(value.slice(start, end), value.slice(0, start).split("\n").length);
  }

  async function run() {
    stopper = new AbortController();
    const [signal, began] = [AbortSignal.any([stopper.signal, leaving]), performance.now()];
    let [database, line, verdict] = [picker.name, 1, "Finished"];
    output.replaceChildren();
    progress.textContent = "Running…";
    stopButton.disabled = false;
    try {
      for (const { sql, firstLine, times, usedDatabase } of chosenBatches()) {
        line = firstLine;
        for (let round = 0; round < times; round++) {
          const { results, messages } = await runSql(database || undefined, sql, {}, signal);
          output.append(...results.map(resultCard));
          if (messages.length > 0) output.append(html("pre", { class: "code" }, messages.join("\n")));
          database = usedDatabase ?? database;
        }
      }
    } catch (failure) {
      verdict = signal.aborted ? "Stopped" : "Failed";
      output.append(
        signal.aborted ? notice("info", "Stopped. What had committed stays.") : failureNotice(failure, line),
      );
    }
    const elapsed = Math.round(performance.now() - began);
    stopButton.disabled = true;
    if (!leaving.aborted) await picker.reload(database);
    progress.textContent = `${verdict} in ${count(elapsed)} ms`;
  }

  input.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    runButton.click();
  };
  const toolbar = html("div", { class: "toolbar" }, field("Database", picker.element), runButton, stopButton, progress);
  return [heading("Query", HINT), toolbar, element, output];
}
