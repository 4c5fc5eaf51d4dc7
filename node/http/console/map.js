import { html, svg } from "./dom.js";
import { bytes, compact, count, plural, sum, words } from "./format.js";
import { counter, isHeldBack } from "./monitor.js";
import { heading, live, pageAddress, queueAddress, topicAddress } from "./page.js";
import { topologyOf } from "./topology.js";
import { card, emptyState, table } from "./widgets.js";

/** @import { Database, Link, Service, Status, Topic } from "./api.js" */
/** @import { Monitor } from "./monitor.js" */
/** @import { Visit } from "./page.js" */
/** @import { Peer, Way } from "./topology.js" */
/** @typedef {{title: string, detail: string, state: string, href?: string}} Box */

const WIDTH = 1100;
const BOX = { width: 270, height: 52, pitch: 62 };
const COLUMN = { services: 34, routes: 384, peers: WIDTH - BOX.width - 2 };
const NODE = { width: COLUMN.routes + BOX.width + 34, header: 52, inset: 18 };
const DATABASE_HEADER = 40;
const MOST_ROWS = 20;

/**
 * @param {string} text
 * @param {number} length
 */
function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length / 2 - 1)}…${text.slice(-length / 2)}` : text;
}

/**
 * @param {number} x
 * @param {number} y
 * @param {Box} box
 */
function boxAt(x, y, { title, detail, state, href }) {
  return svg(
    href ? "a" : "g",
    { class: `box ${state}`, href, transform: `translate(${x} ${y})` },
    svg("title", {}, `${title}\n${detail}`),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 8 }),
    svg("circle", { cx: 17, cy: 18, r: 4 }),
    svg("text", { x: 30, y: 22, class: "name" }, shortened(title, 30)),
    svg("text", { x: 30, y: 40 }, shortened(detail, 38)),
  );
}

/**
 * @param {[x: number, y: number]} from
 * @param {[x: number, y: number]} to
 * @param {string} state
 */
function edge([x1, y1], [x2, y2], state) {
  const [midX, midY] = [(x1 + x2) / 2, (y1 + y2) / 2];
  return svg(
    "g",
    { class: `edge ${state}` },
    svg("path", { class: "line", d: `M${x1} ${y1}C${midX} ${y1} ${midX} ${y2} ${x2} ${y2}` }),
    state === "broken" && [
      svg("circle", { cx: midX, cy: midY, r: 10 }),
      svg("path", { d: `M${midX - 4} ${midY - 4}l8 8m0-8l-8 8` }),
    ],
  );
}

/**
 * @param {Database} database
 * @param {Service} service
 * @param {Monitor} monitor
 * @returns {Box}
 */
function serviceBox(database, service, monitor) {
  const queue = database.queues.find(({ schema, name }) => [name, `${schema}.${name}`].includes(service.queue));
  if (!queue) return { title: service.name, detail: service.queue, state: "idle" };
  const rate = monitor.perSecond(counter.received(database, queue));
  const activity = queue.is_enabled ? `${compact(queue.ready_messages)} ready · ${compact(rate)}/s` : "disabled";
  const isBroken = !queue.is_enabled || queue.is_activation_failing;
  return {
    title: service.name,
    detail: `${queue.name} · ${activity}`,
    state: isBroken ? "broken" : rate > 0 ? "busy" : "well",
    href: queueAddress(database.name, queue),
  };
}

/**
 * @param {Database} database
 * @param {Topic} topic
 * @param {Monitor} monitor
 * @returns {Box}
 */
function topicBox(database, topic, monitor) {
  const rate = monitor.perSecond(counter.published(database, topic));
  const activity = isHeldBack(topic) ? "held back" : `${compact(rate)}/s`;
  return {
    title: topic.name,
    detail: `Topic · ${plural(topic.subscriptions, "subscriber")} · ${activity}`,
    state: isHeldBack(topic) ? "broken" : rate > 0 ? "busy" : "well",
    href: topicAddress(database.name, topic.name),
  };
}

/**
 * @param {Peer} peer
 * @param {Monitor} monitor
 * @returns {Box}
 */
function peerBox({ name, address, links, isUnreachable }, monitor) {
  if (isUnreachable) return { title: address, detail: "Unreachable", state: "broken", href: pageAddress("held") };
  if (links.length === 0) return { title: address, detail: "No open link is known", state: "idle" };
  const outward = sum(links, (link) => monitor.perSecond(counter.bytesOut(link)));
  const inward = sum(links, (link) => monitor.perSecond(counter.bytesIn(link)));
  return {
    title: name ? `${name} · ${address}` : address,
    detail: `${bytes(outward)}/s out · ${bytes(inward)}/s in`,
    state: outward + inward > 0 ? "busy" : "well",
  };
}

/**
 * @param {Way} way
 * @param {Monitor} monitor
 * @returns {Box}
 */
function wayBox({ name, service, held, peer, address }, monitor) {
  const title = `To ${service}`;
  if (held.length > 0) {
    const reason = held.length === 1 ? words(held[0].cause) : plural(held.length, "cause");
    const detail = `${compact(sum(held, ({ messages }) => messages))} held · ${reason}`;
    return { title, detail, state: "broken", href: pageAddress("held") };
  }
  if (peer) return { title, detail: `Route ${name}`, state: peerBox(peer, monitor).state };
  return { title, detail: `Route ${name} · ${address === "LOCAL" ? "this node" : address}`, state: "well" };
}

/**
 * The broken ones are kept when there are too many to draw.
 * @template {Box} T
 * @param {T[]} boxes
 */
function mostTelling(boxes) {
  if (boxes.length <= MOST_ROWS) return boxes;
  return boxes.sort((a, b) => Number(b.state === "broken") - Number(a.state === "broken")).slice(0, MOST_ROWS);
}

/**
 * @param {Status} status
 * @param {Monitor} monitor
 */
function diagram(status, monitor) {
  const { databases, peers } = topologyOf(status);
  if (databases.length + peers.length === 0) {
    return emptyState("map", "Nothing to draw yet", "Services, routes and other nodes appear here as they are made.");
  }
  const middle = BOX.height / 2;
  /** @type {{peer: Peer, y: number, state: string}[]} */
  const departures = [];
  let bottom = NODE.header;

  const bands = databases.map(({ database, ways }) => {
    const services = mostTelling([
      ...database.services.map((service) => serviceBox(database, service, monitor)),
      ...database.topics.map((topic) => topicBox(database, topic, monitor)),
    ]);
    const routes = mostTelling(ways.map((way) => ({ ...wayBox(way, monitor), peer: way.peer })));
    const unlisted = database.topics.length + database.services.length + ways.length - services.length - routes.length;
    const top = bottom;
    const height = DATABASE_HEADER + Math.max(services.length, routes.length) * BOX.pitch + 6;
    const rowTop = (/** @type {number} */ row) => top + DATABASE_HEADER + row * BOX.pitch;
    bottom += height + NODE.inset;
    routes.forEach(({ peer, state }, row) => {
      if (peer) departures.push({ peer, y: rowTop(row) + middle, state });
    });
    const busX = (COLUMN.services + BOX.width + COLUMN.routes) / 2;
    const spurs = [
      ...services.map(
        (_, row) => `M${COLUMN.services + BOX.width} ${rowTop(row) + middle}H${busX}V${rowTop(0) + middle}`,
      ),
      ...routes.map((_, row) => `M${COLUMN.routes} ${rowTop(row) + middle}H${busX}V${rowTop(0) + middle}`),
    ];
    const sent = `${compact(monitor.perSecond(counter.sent(database)))} sent/s`;
    const notes = [!database.is_broker_enabled && "Broker disabled", unlisted > 0 && `${unlisted} not drawn`, sent];
    return svg(
      "g",
      {},
      svg("rect", { class: "database", x: NODE.inset, y: top, width: NODE.width - 2 * NODE.inset, height, rx: 10 }),
      svg("text", { class: "name", x: COLUMN.services, y: top + 25 }, shortened(database.name, 40)),
      svg("text", { class: "end", x: COLUMN.routes + BOX.width, y: top + 25 }, notes.filter(Boolean).join(" · ")),
      services.length > 0 && routes.length > 0 && svg("path", { class: "bus", d: spurs.join("") }),
      services.map((box, row) => boxAt(COLUMN.services, rowTop(row), box)),
      routes.map((box, row) => boxAt(COLUMN.routes, rowTop(row), box)),
    );
  });

  const firstDeparture = (/** @type {Peer} */ peer) => departures.find((way) => way.peer === peer)?.y ?? 0;
  let peersBottom = NODE.header;
  const farNodes = peers
    .sort((a, b) => firstDeparture(a) - firstDeparture(b))
    .map((peer) => {
      const box = peerBox(peer, monitor);
      const top = Math.max(peersBottom, firstDeparture(peer) - middle);
      peersBottom = top + BOX.pitch + NODE.inset;
      const routed = departures.filter((way) => way.peer === peer);
      const edges = routed.map(({ y, state }) =>
        edge([COLUMN.routes + BOX.width, y], [COLUMN.peers, top + middle], state),
      );
      const unrouted = routed.length === 0 && edge([NODE.width, top + middle], [COLUMN.peers, top + middle], box.state);
      return svg("g", {}, edges, unrouted, boxAt(COLUMN.peers, top, box));
    });

  const height = Math.max(bottom, peersBottom);
  const picture = svg(
    "svg",
    { class: "map", viewBox: `0 0 ${WIDTH} ${height + 2}`, role: "group", "aria-label": "Services, routes and peers" },
    svg("rect", { class: "node", x: 1, y: 1, width: NODE.width - 1, height, rx: 14 }),
    svg("text", { class: "name", x: COLUMN.services, y: 32 }, `This node · ${status.listener ?? "not listening"}`),
    svg("text", { class: "name", x: COLUMN.peers, y: 32 }, peers.length > 0 ? "Other nodes" : "No other node is known"),
    bands,
    farNodes,
  );
  return html("div", { class: "scroller padded" }, picture);
}

/** @param {Link[]} links */
function linkTable(links) {
  return table(links, [
    ["Peer", (link) => link.peer_name ?? "–"],
    ["Address", (link) => link.peer_address, "mono"],
    ["Opened by", (link) => (link.is_accepted ? "The peer" : "This node")],
    ["Sent", (link) => bytes(link.sent_bytes), "number"],
    ["Received", (link) => bytes(link.received_bytes), "number"],
  ]);
}

/** @param {Visit} visit */
export function mapPage(visit) {
  const states = Object.entries({ busy: "Traffic", well: "Quiet", idle: "No link", broken: "Broken" });
  const legend = () => states.map(([state, label]) => html("span", { class: state }, label));
  return [
    heading(
      "Map",
      "Each database's services and topics, the routes that their messages leave by, and the nodes that those reach.",
    ),
    live(visit, (status) => [
      card("Services, routes and peers", html("div", { class: "legend" }, legend()), diagram(status, visit.monitor)),
      status.links.length > 0 && card("Open links", count(status.links.length), linkTable(status.links)),
    ]),
  ];
}
