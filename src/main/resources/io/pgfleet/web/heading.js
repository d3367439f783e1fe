// The top of every view: whether all is well, what is wrong, and the main figures.
import { byId, element, patch, patchUnlessSelected, tag } from "./dom.js";
import { pager } from "./lists.js";
import { current, to, toPool } from "./route.js";
import { MOODS, age, applicationName, clock, count, duration, plural, poolName } from "./words.js";

const since = (ms, now) => (ms == null ? "" : `since ${clock(ms)} (${age(now - ms)})`);

function headline(mood, text, ...rest) {
  byId("health").className = mood;
  patch(byId("verdict"), text);
  patch(byId("since"), ...rest);
  document.title = `${text} · pgfleet`;
}

function particulars(problem) {
  return [
    problem.clients > 0 && `${plural(problem.clients, "client")} · `,
    `seen by ${problem.node.replaceAll(",", ", ")} `,
    problem.user != null && element("a", { href: toPool(problem) }, ["waiting", "pinned"].includes(problem.kind) ? `Who holds ${poolName(problem)}?` : `Open ${poolName(problem)}`),
  ];
}

export function showHealth({ verdict, problems, now_ms: now }) {
  headline(MOODS[verdict.state], verdict.text, since(verdict.since_ms, now), verdict.more > 0 && ` · and ${plural(verdict.more, "more problem")}`);
  const lines = problems.rows.map((problem, at) => {
    const key = { "data-key": `${problem.kind} ${problem.subject}` };
    // The headline has said the first.
    if (problems.from + at === 0) return element("li", key, element("span", "quiet", particulars(problem)));
    return element("li", { ...key, class: "further" }, tag(problem.severity, MOODS[problem.severity]), ` ${problem.detail} `,
      element("span", "quiet", problem.since_ms != null && `${since(problem.since_ms, now)} · `, particulars(problem)));
  });
  patchUnlessSelected(byId("problems"), lines.length > 0 && element("ul", "", lines), pager("problems", problems));
}

export function showFigures({ figures, node }) {
  const whole = figures.missing.length === 0;
  const figure = (value, name, mood = "") => element("p", "", element("b", mood, value), " ", element("span", "quiet", name));
  const least = (text) => (whole ? text : `≥ ${text}`);
  patchUnlessSelected(byId("summary"),
    figure(`${figures.up} of ${figures.nodes}`, "nodes up", figures.up < figures.nodes ? "bad" : ""),
    figure(least(count(figures.clients)), "clients"),
    figure(least(count(figures.servers)), "server connections"),
    figure(least(count(figures.idle_in_xact)), "idle in transaction"),
    figure(least(count(figures.pinned)), "pinned"),
    figure(least(count(figures.waiting)), "waiting", figures.waiting ? "warn" : ""),
    figure(least(duration(figures.oldest_wait_ms)), "oldest wait", figures.waiting ? "warn" : ""),
    figure(count(figures.generation), "pushed generation"));
  patch(byId("served"), `Served by ${node}`);
}

/** In place of the verdict, while there is none. `oldMs` is the age of the figures, if any are shown. */
export function showFailure(failure, oldMs) {
  const figures = oldMs == null ? "" : `These figures are ${age(oldMs)} old. `;
  if (failure?.status === 401) {
    headline("unknown", "Log in to see the fleet", figures, "This node asks for one of stats_users or admin_users. ",
      element("button", { type: "button", id: "login" }, "Log in"));
  } else if (failure?.status) {
    headline("unknown", `This node gives no figures: ${failure.message || `status ${failure.status}`}`, figures);
  } else {
    headline("unknown", "This node does not answer", figures, "Any other node shows the same page.");
  }
  patch(byId("problems"));
}

export function showTrail() {
  const here = Object.fromEntries(current());
  const view = here.view ?? "overview";
  const link = (name, href, text) => element("a", { href, "data-key": name, "aria-current": name === view ? "page" : null }, text);
  patch(byId("trail"),
    link("overview", to({}), "Overview"),
    ["pool", "application"].includes(view) && link("pool", toPool(here), `› ${poolName(here)}`),
    view === "application" && link("application", location.hash, `› ${applicationName(here)}`),
    link("planner", to({ view: "planner" }), "Planner"));
}
