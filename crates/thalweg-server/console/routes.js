// @ts-check
// The routes that fill feeds, with their schedules and how far behind they are.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { count, counted, moment } from "./format.js";
import { panel } from "./panel.js";
import { table } from "./table.js";
import { badge, button, code, confirmed, empty, figure, link, muted } from "./widgets.js";

/** @param {AbortSignal} signal @param {string} [feed] Only those into this one. */
export function routesPanel(signal, feed) {
  /** @param {Api.RouteStatus} status */
  async function resume({ route, consumer, missed }) {
    const question = `Let ${route.name} go on from the oldest event that is kept?`;
    const loss = `The ${counted(missed, "event")} that it missed will never reach ${route.feed}.`;
    if (!(await confirmed(question, "Go on", loss))) return;
    await routes.act(async () => {
      await post("consumers", { name: consumer }, { reset: "oldest" });
      return `${route.name} goes on.`;
    });
  }

  /** @param {Api.RouteStatus} status */
  const progress = (status) =>
    status.missed === 0
      ? figure(status.lag, "warn")
      : [
          badge(`stopped: missed ${count(status.missed)} to a trim`, "bad"),
          button("Go on…", () => resume(status), { label: `Let ${status.route.name} go on` }),
        ];

  /** @type {ReturnType<typeof panel>} */
  const routes = panel(signal, {
    title: "Routes and schedules",
    isLive: true,
    isRare: feed !== undefined,
    async load(signal) {
      /** @type {Api.RouteStatus[]} */
      const all = await get("routes/status", {}, signal);
      return all.filter(({ route }) => feed === undefined || route.feed === feed);
    },
    show: (all) =>
      all.length === 0
        ? feed === undefined &&
          empty(
            "No routes",
            "To turn events into work, run ",
            code("thalweg route add NAME PATTERN FEED"),
            ".",
          )
        : table("Routes", all, [
            ["Route", ({ route }) => route.name],
            ["From", origin],
            ["To feed", ({ route }) => link("feed", route.feed)],
            ["Rules", ({ route }) => (route.rules.length ? route.rules.map(rule) : muted("none"))],
            ["Yet to copy", progress, "number"],
          ]),
  });
  return routes;
}

/** @param {Api.RouteStatus} status */
function origin({ route: { pattern, schedule }, next_tick }) {
  if (!schedule) return code(pattern);
  const next = next_tick ? `next at ${moment(next_tick)} UTC` : "it has had its last tick";
  return [code(schedule.cron), ` in ${schedule.zone}`, h("div", {}, muted(next))];
}

/** @param {Api.Rule} rule */
function rule({ name, action, subject = "*", key, min_size, max_size }) {
  const tests = [
    subject !== "*" && `stream ${subject}`,
    key && `key ${key}`,
    typeof min_size === "number" && `at least ${count(min_size)} B`,
    typeof max_size === "number" && `at most ${count(max_size)} B`,
  ].filter(Boolean);
  return h(
    "div",
    {},
    `${name}: `,
    action === "hold" ? "hold" : ["divert to ", link("feed", action.divert)],
    muted(` ${tests.length ? `if ${tests.join(", ")}` : "all"}`),
  );
}
