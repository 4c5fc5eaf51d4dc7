// The charts of the overview: the node's own hour of samples, and the finer ones that this tab has taken.

import { fetchHistory } from "./api.js";
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { bytes, compact } from "./format.js";
import { HISTORY_MS } from "./monitor.js";
import { Fetched } from "./page.js";
import { choices } from "./widgets.js";

/** @import { Totals } from "./api.js" */
/** @import { Sample } from "./monitor.js" */
/** @import { Visit } from "./page.js" */
/** @typedef {"Last hour" | "Last 5 minutes"} Span */

const NODE_INTERVAL_MS = 10_000;
/** @type {Span[]} */
const SPANS = ["Last hour", "Last 5 minutes"];

/**
 * @param {Totals[]} totals
 * @returns {Sample[]}
 */
function samplesOf(totals) {
  // The newest is at most one interval old, so any more is the difference between the two clocks.
  const age = Date.now() - (totals.at(-1)?.time ?? 0);
  const skew = age - Math.min(Math.max(age, 0), NODE_INTERVAL_MS);
  return totals.slice(1).flatMap((now, place) => {
    const before = totals[place];
    if (now.time <= before.time) return [];
    const rate = (/** @type {keyof Totals} */ total) =>
      (Math.max(0, now[total] - before[total]) * 1000) / (now.time - before.time);
    return {
      time: now.time + skew,
      sent: rate("messages_sent"),
      received: rate("messages_received"),
      ready: now.ready_messages,
      held: now.held_messages,
      bytesOut: rate("sent_bytes"),
      bytesIn: rate("received_bytes"),
    };
  });
}

/**
 * @param {Span} span
 * @param {Sample[]} kept By the node.
 * @param {Sample[]} taken By this tab.
 */
function within(span, kept, taken) {
  if (span === "Last hour") {
    const end = kept.at(-1)?.time ?? 0;
    return [...kept, ...taken.filter(({ time }) => time > end)];
  }
  const [start, end] = [Date.now() - HISTORY_MS, taken[0]?.time ?? Infinity];
  return [...kept.filter(({ time }) => time > start && time < end), ...taken];
}

/** @param {Visit} visit */
export function trafficCharts({ monitor, leaving }) {
  let span = SPANS[0];
  let redrawPage = () => {};
  /** @type {Sample[]} It outlasts a failed request, as the status does. */
  let kept = [];
  const fetched = new Fetched(
    async () => samplesOf(await fetchHistory()),
    () => {
      kept = fetched.value ?? kept;
      redrawPage();
    },
  );
  fetched.reloadEvery(NODE_INTERVAL_MS, leaving);

  /** @param {Span} other */
  function choose(other) {
    span = other;
    redrawPage();
  }

  return (/** @type {() => void} */ redraw) => {
    redrawPage = redraw;
    const history = within(span, kept, monitor.history);
    return html(
      "div",
      { class: "stack" },
      html("div", { class: "actions span" }, html("h2", {}, "Traffic"), choices("Show", SPANS, span, choose)),
      html(
        "div",
        { class: "charts" },
        chart("Messages per second", history, { Sent: "sent", Received: "received" }, compact),
        chart("Backlog", history, { Ready: "ready", Held: "held" }, compact),
        chart("Link traffic per second", history, { Out: "bytesOut", In: "bytesIn" }, bytes),
      ),
    );
  };
}
