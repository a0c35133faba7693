// @ts-check
// Finds out who is calling, and shows the page that the address names.

import { address, here } from "./address.js";
import { get, token } from "./api.js";
import { fill, h, part } from "./dom.js";
import { isAdmin, may, sourceOf } from "./grants.js";
import { conflictsPage } from "./pages/conflicts.js";
import { feedPage } from "./pages/feed.js";
import { feedsPage } from "./pages/feeds.js";
import { heldPage } from "./pages/held.js";
import { passPage } from "./pages/pass.js";
import { seriesPage } from "./pages/series.js";
import { signInPage } from "./pages/sign-in.js";
import { sourcePage } from "./pages/source.js";
import { sourcesPage } from "./pages/sources.js";
import { streamPage } from "./pages/stream.js";
import { streamsPage } from "./pages/streams.js";
import { tapPage } from "./pages/tap.js";
import { latestOnly } from "./tasks.js";
import { button, failure, heading, toolbar } from "./widgets.js";
import { zonePicker } from "./zone-picker.js";
import { useZoneOf } from "./zone.js";

/**
 * Each page, and the entry of the menu that it belongs under.
 * @type {Map<string, [(visit: Visit) => Content, string]>}
 */
const PAGES = new Map([
  ["sources", [sourcesPage, "sources"]],
  ["source", [sourcePage, "sources"]],
  ["pass", [passPage, "sources"]],
  ["series", [seriesPage, "sources"]],
  ["conflicts", [conflictsPage, "sources"]],
  ["streams", [streamsPage, "streams"]],
  ["stream", [streamPage, "streams"]],
  ["feeds", [feedsPage, "feeds"]],
  ["feed", [feedPage, "feeds"]],
  ["held", [heldPage, "held"]],
  ["tap", [tapPage, "tap"]],
]);

/** The pages that are about one source, and show its times in the zone that was chosen for it. */
const ZONED = ["source", "pass", "series", "conflicts"];

/**
 * The entries of the menu that a token has any use for.
 * @param {Api.Me} me
 */
const entriesFor = (me) => [
  ["read", "ingest", "approve", "correct"].some((action) => may(me, action)) && address("sources"),
  may(me, "read") && address("streams"),
  may(me, "work") && address("feeds"),
  isAdmin(me) && address("held"),
  may(me, "tap") && address("tap"),
];

const nextVisit = latestOnly(new AbortController().signal);
/** @type {Api.Me | undefined} */
let caller;

/** @param {Content} content */
function show(content) {
  fill(part("main"), content);
  document.title = `${part("h1").textContent} · Thalweg`;
  scrollTo(0, 0);
}

/** @param {Api.Me | undefined} me */
function setCaller(me) {
  caller = me;
  part("nav").hidden = !me;
  for (const anchor of part("nav").querySelectorAll("a"))
    anchor.hidden = !me || !entriesFor(me).includes(anchor.hash);
  fill(
    part("#caller"),
    me && [
      h(
        "span",
        { title: `Thalweg ${me.version} on ${me.device}. Grants: ${me.grants.join(" ")}` },
        me.station ?? "Local access",
      ),
      token.get() && button("Sign out", () => signOut()),
    ],
  );
}

async function visit() {
  const signal = nextVisit();
  try {
    if (!caller) setCaller(await get("me", {}, signal));
  } catch (error) {
    if (!signal.aborted)
      show([
        heading("The console cannot start", null),
        failure(error),
        toolbar(button("Try again", visit)),
      ]);
  }
  if (!caller || signal.aborted) return;
  const { page, query } = here();
  const [render, entry] = PAGES.get(page) ?? [
    () => heading("No such page", "Choose one from the menu."),
    "",
  ];
  for (const anchor of part("nav").querySelectorAll("a")) {
    anchor.setAttribute("aria-current", anchor.hash === address(entry) ? "page" : "false");
  }
  const source = ZONED.includes(page) ? sourceOf(query.get("name") ?? "") : undefined;
  useZoneOf(source);
  show(render({ query, signal, me: caller }));
  if (source) part(".heading").append(zonePicker(source, signal));
}

/** Visits, and takes a keyboard or a screen reader to the top of the new page. */
async function move() {
  await visit();
  if (caller) part("h1").focus();
}

/** @param {string} [reason] Why the token that was in use is no good. */
function signOut(reason) {
  nextVisit();
  token.forget();
  setCaller(undefined);
  show(signInPage(reason, move));
  part("main input").focus();
}

addEventListener("hashchange", move);
addEventListener("zonechange", () => visit().then(() => part(".zone select").focus()));
addEventListener("unauthorized", (event) =>
  signOut(token.get() ? /** @type {CustomEvent} */ (event).detail : undefined),
);
// Otherwise a file that is dropped on a page with no use for it replaces the console.
for (const name of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(
    name,
    (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
  );
}
part("#skip").addEventListener("click", () => part("h1")?.focus());
visit();
