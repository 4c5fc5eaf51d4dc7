import { svg } from "./dom.js";

const CIRCLE = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const OUTLINES = {
  overview: "M3 13h4l3-8 4 14 3-6h4",
  cluster: "M9 3h6v5H9zM2 16h6v5H2zM16 16h6v5h-6zM12 8v4M5 16v-4h14v4",
  map: "M3 9h6v6H3zM16 3h5v5h-5zM16 16h5v5h-5zM9 12h3.5M16 5.5h-3.5v13H16",
  queues: "M4 5h16v4H4zM4 14h16M4 19h16",
  topics: "M3 12a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0M8 12h13M21 5h-4c-4 0-3 7-7 7c4 0 3 7 7 7h4",
  held: `${CIRCLE}M10 9v6M14 9v6`,
  letters: "M3 5h18v14H3zM3 6l9 7 9-7",
  conversations: "M3 4h13v9H8l-5 4zM20 9h1v12l-4-3h-6v-1",
  replicas: "M4 4h16v4H4zM4 10h16v4H4zM4 16h16v4H4zM7 6h1M7 12h1M7 18h1",
  send: "M21 3 3 10l7 4 4 7zM10 14 21 3",
  query: "M3 4h18v16H3zM7 9l3 3-3 3M13 15h4",
  theme: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10z",
  leave: "M10 4H4v16h6M10 12h11M17 8l4 4-4 4",
  good: `${CIRCLE}M8 12l3 3 5-6`,
  info: `${CIRCLE}M12 11v5M12 8v.1`,
  warning: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  error: `${CIRCLE}M12 7.5v5M12 16v.1`,
};

/** @typedef {keyof typeof OUTLINES} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: OUTLINES[name] }));
}
