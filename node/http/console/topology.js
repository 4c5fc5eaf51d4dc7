// Works out from the status where each route leads, and how that way is faring.

/** @import { Database, Held, Link, Route, Status } from "./api.js" */
/** @typedef {{name: string, address: string, links: Link[], isUnreachable: boolean}} Peer */
/** @typedef {{name: string, service: string, held: Held[], peer?: Peer, address?: string}} Way */

const NETWORK_ADDRESS = /^\w+:\/\/([^/]+)/;

/** @param {string} address */
function hostOf(address) {
  return address.slice(0, address.lastIndexOf(":"));
}

/**
 * A link knows the IP address and the certificate's name, where a route may have a host name or a member's name.
 * @param {Link} link
 * @param {string} address
 */
function leadsTo({ peer_address: linked, peer_name: name }, address) {
  const port = linked.slice(hostOf(linked).length);
  const isLoopback = linked.startsWith("127.") || linked.startsWith("[::1]");
  const spellings = [linked, name, `${name}${port}`, isLoopback ? `localhost${port}` : null];
  return spellings.some((spelling) => spelling?.toLowerCase() === address.toLowerCase());
}

/**
 * @param {Database} database
 * @param {Held} held
 */
function routesTaken({ routes }, held) {
  if (held.cause === "no_route") return [];
  const named = routes.filter((route) => route.service === held.to_service);
  const candidates = named.length > 0 ? named : routes.filter((route) => !route.service);
  const blamed = candidates.filter((route) => {
    const address = hostAndPort(route);
    return address && held.status.includes(address);
  });
  if (blamed.length > 0) return blamed;
  return held.cause === "unreachable" ? candidates.filter((route) => route.address !== "LOCAL") : candidates;
}

/** @param {Route} route */
function hostAndPort({ address, service }) {
  return NETWORK_ADDRESS.exec(address === "TRANSPORT" ? (service ?? "") : address)?.[1];
}

/** @param {Status} status */
export function topologyOf(status) {
  /** @type {Peer[]} */
  const peers = [];

  /** @param {string} address */
  function peerAt(address) {
    const known = peers.find((peer) => peer.address === address || peer.links.some((link) => leadsTo(link, address)));
    if (known) return known;
    /** @type {Peer} */
    const peer = { name: "", address, links: [], isUnreachable: false };
    peers.push(peer);
    return peer;
  }

  /**
   * @param {Database} database
   * @returns {Way[]}
   */
  function waysOf(database) {
    const stuck = database.held
      .filter(({ cause }) => cause !== "delayed")
      .map((held) => ({ held, routes: routesTaken(database, held) }));
    const routed = database.routes.flatMap((route) => {
      const address = hostAndPort(route);
      const peer = address ? peerAt(address) : undefined;
      const held = stuck.filter(({ routes }) => routes.includes(route)).map((entry) => entry.held);
      if (peer?.links.length === 0 && held.some(({ cause }) => cause === "unreachable")) peer.isUnreachable = true;
      const way = { name: route.name, peer, address: route.address };
      if (route.service) return [{ ...way, service: route.service, held }];
      const blocked = held.map((entry) => ({ ...way, service: entry.to_service, held: [entry] }));
      return [{ ...way, service: "any service", held: [] }, ...blocked];
    });
    const unrouted = stuck.filter(({ routes }) => routes.length === 0);
    return [...routed, ...unrouted.map(({ held }) => ({ name: "No route", service: held.to_service, held: [held] }))];
  }

  // An accepted link comes from a passing port, so it joins the dialled link to the same node, if there is one.
  for (const link of status.links.toSorted((a, b) => Number(a.is_accepted) - Number(b.is_accepted))) {
    const isSameNode = (/** @type {Peer} */ { name, address }) =>
      name === link.peer_name && hostOf(address) === hostOf(link.peer_address);
    const peer = (link.is_accepted && peers.find(isSameNode)) || peerAt(link.peer_address);
    peer.links.push(link);
    peer.name ||= link.peer_name ?? "";
  }
  const databases = status.databases
    .map((database) => ({ database, ways: waysOf(database) }))
    .filter(
      ({ database, ways }) =>
        database.services.length + database.topics.length > 0 || ways.some((way) => way.address !== "LOCAL"),
    );
  return { databases, peers: peers.sort((a, b) => a.address.localeCompare(b.address)) };
}
