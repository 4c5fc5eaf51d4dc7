import { ApiError, currentLogin, loginEvents, logOut } from "./api.js";
import { clusterPage } from "./cluster.js";
import { conversationPage } from "./conversation.js";
import { conversationsPage } from "./conversations.js";
import { html, patch } from "./dom.js";
import { compact, sum } from "./format.js";
import { groupPage } from "./group.js";
import { heldPage } from "./held.js";
import { icon } from "./icons.js";
import { lettersPage } from "./letters.js";
import { brand, loginPage } from "./login.js";
import { mapPage } from "./map.js";
import { memberPage } from "./member.js";
import { allHeld, Monitor } from "./monitor.js";
import { overviewPage } from "./overview.js";
import { pageAddress } from "./page.js";
import { forgetDraft, queryPage } from "./query.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { replicasPage } from "./replicas.js";
import { sendPage } from "./send.js";
import { topicPage } from "./topic.js";
import { topicsPage } from "./topics.js";
import { badge, button, explain, notice } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Visit } from "./page.js" */

const THEME_KEY = "duologue.theme";

/** @type {{name: string, section: IconName, title: string, draw: (visit: Visit) => Content}[]} */
const PAGES = [
  { name: "overview", section: "overview", title: "Overview", draw: overviewPage },
  { name: "cluster", section: "cluster", title: "Cluster", draw: clusterPage },
  { name: "member", section: "cluster", title: "Member", draw: memberPage },
  { name: "map", section: "map", title: "Map", draw: mapPage },
  { name: "queues", section: "queues", title: "Queues", draw: queuesPage },
  { name: "queue", section: "queues", title: "Queue", draw: queuePage },
  { name: "topics", section: "topics", title: "Topics", draw: topicsPage },
  { name: "topic", section: "topics", title: "Topic", draw: topicPage },
  { name: "held", section: "held", title: "Held messages", draw: heldPage },
  { name: "letters", section: "letters", title: "Dead letters", draw: lettersPage },
  { name: "conversations", section: "conversations", title: "Conversations", draw: conversationsPage },
  { name: "conversation", section: "conversations", title: "Conversation", draw: conversationPage },
  { name: "group", section: "conversations", title: "Conversation group", draw: groupPage },
  { name: "replicas", section: "replicas", title: "Replicas", draw: replicasPage },
  { name: "send", section: "send", title: "Send a message", draw: sendPage },
  { name: "query", section: "query", title: "Query", draw: queryPage },
];

let shell = new AbortController();

function destination() {
  const [name, query] = location.hash.slice(2).split("?");
  return { page: PAGES.find((page) => page.name === name) ?? PAGES[0], parameters: new URLSearchParams(query) };
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if ((localStorage.getItem(THEME_KEY) ?? system) !== system) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, system === "dark" ? "light" : "dark");
  applyTheme();
}

/** @param {Monitor} monitor */
function navigationLinks({ status }) {
  const stuck = status ? sum(allHeld(status), ({ held }) => (held.cause === "delayed" ? 0 : held.messages)) : 0;
  const dead = status ? sum(status.databases, (database) => database.dead_letters) : 0;
  return PAGES.filter((page) => page.name === page.section).map(({ section, title }) =>
    html(
      "a",
      { href: pageAddress(section), "aria-current": section === destination().page.section && "page" },
      icon(section),
      title,
      section === "cluster" && status?.cluster_problem && badge("error", "!"),
      section === "held" && stuck > 0 && badge("error", compact(stuck)),
      section === "letters" && dead > 0 && badge("warning", compact(dead)),
      section === "replicas" && status?.replicas?.tolerated_failures === 0 && badge("warning", "!"),
    ),
  );
}

/** @param {Monitor} monitor */
function nodeSummary({ status, failure }) {
  if (failure instanceof ApiError && failure.status === 403) return badge("info", "Limited access");
  if (failure) return badge("error", "Offline");
  return status && [badge("good", "Live"), html("small", {}, status.version)];
}

/** @param {string} loginName */
function consoleShell(loginName) {
  const monitor = new Monitor(shell.signal);
  const navigation = html("nav", { "aria-label": "Pages" });
  const node = html("div", { class: "node-summary" });
  const nodeName = html("b");
  const staleWarning = html("div", { class: "stale" });
  const main = html("main", { class: "stack" });
  let visit = new AbortController();

  function drawFrame() {
    const { status, failure } = monitor;
    // A login that may not see the status still has to tell its tabs apart.
    const name = status?.name ?? (status || failure ? location.host : "");
    document.title = [destination().page.title, name, "Duologue"].filter(Boolean).join(" · ");
    patch(nodeName, name);
    patch(navigation, navigationLinks(monitor));
    patch(node, nodeSummary(monitor));
    patch(staleWarning, status && !!failure && notice("error", explain(failure), " These are its last figures."));
  }

  function drawPage() {
    visit.abort();
    visit = new AbortController();
    const { page, parameters } = destination();
    main.replaceChildren();
    patch(main, page.draw({ parameters, monitor, leaving: AbortSignal.any([visit.signal, shell.signal]) }));
    drawFrame();
    main.querySelector("h1")?.focus();
  }

  monitor.addEventListener("change", drawFrame);
  addEventListener("hashchange", drawPage, { signal: shell.signal });
  monitor.refresh();
  drawPage();

  const skip = button("Skip to the page", () => main.querySelector("h1")?.focus(), "skip");
  const theme = button([icon("theme"), "Switch theme"], switchTheme, "quiet");
  const leave = button([icon("leave"), `Log out ${loginName}`], logOut, "quiet");
  const whereabouts = html("div", { class: "node-name" }, html("small", {}, "Node"), nodeName);
  const sidebar = html("aside", {}, skip, brand(), whereabouts, navigation, html("footer", {}, node, theme, leave));
  return html("div", { class: "shell" }, sidebar, html("div", { class: "content" }, staleWarning, main));
}

function start() {
  shell.abort();
  shell = new AbortController();
  const login = currentLogin();
  if (!login) forgetDraft();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.getElementById("app")?.replaceChildren(login ? consoleShell(login.name) : loginPage(start));
  document.querySelector("input")?.focus();
}

applyTheme();
loginEvents.addEventListener("ended", start);
start();
