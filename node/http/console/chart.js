import { html, svg } from "./dom.js";
import { duration } from "./format.js";
import { card } from "./widgets.js";

/** @import { Sample } from "./monitor.js" */

const SHORTEST_SPAN_MS = 30_000;
const COLOURS = ["first", "second"];

/**
 * The least round number, with a round half, that is above the value.
 * @param {number} value
 */
function axisTop(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return magnitude * ([2, 4, 6, 8].find((step) => step * magnitude > value) ?? 10);
}

/**
 * @param {string} title
 * @param {Sample[]} history
 * @param {Record<string, keyof Sample>} measures By their labels.
 * @param {(value: number) => string} format
 */
export function chart(title, history, measures, format) {
  const series = Object.entries(measures);
  const latest = history.at(-1);
  const span = Math.max(SHORTEST_SPAN_MS, latest ? latest.time - history[0].time : 0);
  const top = axisTop(Math.max(0, ...series.flatMap(([, measure]) => history.map((sample) => sample[measure]))));
  const across = history.map((sample) => 100 - (100 * ((latest?.time ?? 0) - sample.time)) / span);

  const lines = series.map(([, measure], place) => {
    const points = history.map((sample, at) => `${across[at]},${100 - (100 * sample[measure]) / top}`).join(" ");
    const area = svg("polygon", { points: latest ? `${across[0]},100 ${points} 100,100` : "" });
    return svg("g", { class: COLOURS[place] }, area, svg("polyline", { points }));
  });
  const readouts = history.map((sample, at) => {
    const values = series.map(([label, measure]) => `${label}: ${format(sample[measure])}`);
    const [x, tip] = [across[Math.max(0, at - 1)], [new Date(sample.time).toLocaleTimeString(), ...values].join("\n")];
    return svg("rect", { x, width: across[at] - x, height: 100 }, svg("title", {}, tip));
  });
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title}, over time` },
    svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
    lines,
    readouts,
  );
  const legend = series.map(([label, measure], place) =>
    html("span", { class: COLOURS[place] }, label, html("b", {}, latest ? format(latest[measure]) : "–")),
  );
  const labels = (/** @type {string[]} */ texts) => texts.map((text) => html("span", {}, text));
  return card(
    title,
    null,
    html("div", { class: "legend" }, legend),
    html(
      "div",
      { class: "chart" },
      html("div", { class: "amounts" }, labels([top, top / 2, 0].map(format))),
      plot,
      html("div", { class: "times" }, labels([`${duration(span / 1000)} ago`, "now"])),
    ),
  );
}
