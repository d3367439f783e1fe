// What each panel shows. A panel has a `title`, may `explain` its terms, and `draw`s itself from a poll's answer.
import { dot, element, note, tag } from "./dom.js";
import { pager, partial, table } from "./lists.js";
import { current, toApplication, toPool } from "./route.js";
import { LIMITS, MOODS, NOT_PLAIN, ON_PRIMARY, applicationName, clock, count, duration, plural, poolName, spaced } from "./words.js";

const nodeColours = new Map();

const none = (text) => (current().get("filter") ? "Nothing matches the filter." : text);
const counted = (title, column, kind = "") => [title, (row) => count(row[column]), `number ${kind}`];
const timed = (title, column, kind = "") => [title, (row) => duration(row[column]), `number ${kind}`];
const statement = ["Statement", (row) => (row.query == null ? null : element("code", "", row.query)), "text"];
const readKind = ["Read", (row) => spaced(row.read), "minor"];
const command = (text) => element("code", { class: "command", tabindex: 0 }, text);
const commands = (title, ...texts) => element("p", "commands", element("span", "quiet", title), texts.map(command));
const levers = ({ query_id: id }) => id && commands("To stop it on every node", `FLEET LIMIT QUERY ${id} TO 1 FOR 600;`, `FLEET CANCEL QUERY ${id};`);
const limited = (row) => `waiting, limited by ${LIMITS[row.limited_by] ?? row.limited_by}`;

function nodeColour(node) {
  if (!nodeColours.has(node)) nodeColours.set(node, `--c${nodeColours.size % 6}`);
  return nodeColours.get(node);
}

function poolState(pool, list) {
  if (pool.waiting || pool.trouble) return tag(pool.state, MOODS[pool.severity] ?? "warn");
  return list.missing.length ? tag("partial", "quiet") : tag(pool.state, pool.supply ? "good" : "quiet");
}

export const pools = {
  title: "Pools",
  explain: "Demand is the clients that hold or await a server connection. Supply is the connections that are open.",
  draw: ({ pools: list }) => table("pools", list, {
    key: (row) => [row.database, row.user],
    empty: none("No client has connected yet."),
    columns: [
      ["Pool", (row) => element("a", { href: toPool(row) }, poolName(row)), "name"], ["State", (row) => poolState(row, list), "state"],
      counted("Demand", "demand", "minor"), counted("Supply", "supply", "minor"),
      counted("Idle in transaction", "idle_in_xact", "minor"), counted("Pinned", "pinned", "minor"), counted("Waiting", "waiting"), timed("Oldest wait", "oldest_wait_ms"),
    ],
  }),
};

function server({ server: address, budget, used, fenced, trouble, nodes }) {
  const parts = nodes.filter((row) => row.used > 0).map((row) => element("span",
    { "data-key": row.node, style: `background: var(${nodeColour(row.node)}); width: ${(100 * row.used) / Math.max(budget, used)}%` }, count(row.used)));
  const keys = nodes.map((row) => element("span", "", dot(nodeColour(row.node)), element("b", "", row.node),
    ` uses ${row.used}, `, row.demand == null ? "unreachable" : `wants ${row.demand}`));
  const exceeded = trouble === "budget_exceeded";
  return element("div", { class: "server", "data-key": address },
    element("div", "heading", element("h3", "", address),
      element("span", exceeded ? "bad" : "", `${used} of ${budget || "no limit"} in use `, exceeded && tag("exceeded", "bad"), " ",
        fenced ? tag("fenced", exceeded ? "quiet" : "good") : tag("not fenced", "warn"))),
    element("div", "bar", parts), element("div", "keys", keys));
}

export const budget = {
  title: "Connection budget",
  explain: "Fenced means that locks in PostgreSQL itself enforce the budget, so that it holds even if nodes lose each other.",
  draw: ({ budget: list }) => [partial(list), ...list.rows.map(server), !list.total && note("No server has a connection_budget."), pager("budget", list)],
};

export const nodes = {
  title: "Nodes",
  explain: "An unreachable node is silent and may still serve; one that is down has no connection left. A generation is a pushed configuration.",
  draw: ({ nodes: list }) => table("nodes", { ...list, missing: [] }, {
    key: (row) => row.node,
    columns: [
      ["Node", (row) => [dot(nodeColour(row.node)), row.node], "name"], ["State", (row) => tag(row.state, { up: "good", draining: "warn", unknown: "quiet" }[row.state] ?? "bad")],
      ["Generation", (row) => (row.behind ? tag(`${row.generation}, behind`, "warn") : row.generation), "number"],
      ["Version", (row) => row.version, "minor"], counted("Clients", "clients"), counted("Servers", "servers", "minor"),
    ],
  }),
};

function endpointHealth(row) {
  if (row.trouble) return [tag(row.state, MOODS[row.severity]), row.error ? note(row.error) : null];
  if (row.not_used_because) return [tag(row.state, "warn"), note(row.not_used_because)];
  return tag(row.state, row.checked ? "good" : "quiet");
}

export const endpoints = {
  title: "Endpoints",
  explain: "Lag is how far a standby's replay is behind, and reads are its share of the plain ones. Stale connections have yet to move to a new address.",
  draw: ({ endpoints: list }) => table("endpoints", list, {
    key: (row) => [row.database, row.addr],
    empty: none("No database is configured."),
    columns: [
      ["Database", (row) => row.database, "name"], ["Address", (row) => row.addr], ["Health", endpointHealth, "state text"], ["Role", (row) => row.role || null, "minor"],
      timed("Lag", "lag_ms"), ["Reads", (row) => (row.read_percent == null ? null : `${row.read_percent}%`), "number"],
      ["Used by", (row) => (row.in_use || row.reads == null ? plural(row.in_use, "node") : null), "number minor"], counted("Stale", "stale_connections", "minor"),
    ],
  }),
};

function reasons(title, counts, prefix, words) {
  const found = Object.entries(counts).filter(([name, number]) => name.startsWith(prefix) && number > 0).sort((a, b) => b[1] - a[1]);
  const said = (name) => words[name.slice(prefix.length)] ?? spaced(name.slice(prefix.length));
  return found.length > 0 && element("div", { class: "reasons", "data-key": prefix }, element("h3", "", title),
    found.map(([name, number]) => element("p", "heading", element("span", "", said(name)), element("span", "", count(number)))));
}

function lazyTransactions({ lazy_begun: begun = 0, lazy_ended: ended = 0, lazy_possible: possible = 0 }) {
  const line = (text, number) => number > 0 && element("p", "heading", element("span", "", text), element("span", "", count(number)));
  return begun + possible > 0 && element("div", { class: "reasons", "data-key": "lazy" }, element("h3", "", "Transactions that"),
    line("began without a server connection", begun), line("never needed one", ended), line("would gain from lazy_transactions", possible));
}

export const reads = {
  title: "Reads",
  explain: "A plain read is safe to run twice, so it can be pipelined with others, taken back to the queue, retried, or sent to a standby. Counted since the nodes started.",
  draw: ({ reads: all }) => [
    partial(all),
    element("div", "keys", Object.entries({ plain: "plain", pipelined: "pipelined", taken_back: "taken back", retried: "retried", standby: "on a standby" })
      .map(([name, text]) => element("span", "", element("b", "", count(all.counts[name] ?? 0)), ` ${text}`))),
    lazyTransactions(all.counts),
    reasons("Not plain, because it", all.counts, "not_plain_", NOT_PLAIN),
    reasons("Stayed on the primary, because", all.counts, "primary_", ON_PRIMARY),
  ],
};

export const hazards = {
  title: "Session hazards",
  explain: "State that transactions left on a server connection. A pinned client keeps its connection between transactions.",
  draw: ({ hazards: list }) => table("hazards", list, {
    key: (row) => [row.database, row.user, row.application_name, row.kind],
    empty: none("No application has left session state behind."),
    columns: [
      ["Pool", poolName, "name"], ["Application", (row) => element("a", { href: toApplication(row) }, applicationName(row)), "name"],
      ["Kind", (row) => row.kind], counted("Count", "count"), counted("Pinned", "pinned"),
    ],
  }),
};

const eventTable = (name, list, empty) => table(name, list, {
  key: (row) => [row.first_ms, row.kind],
  empty: none(empty),
  columns: [
    ["Time", (row) => clock(row.epoch_ms)], ["Kind", (row) => spaced(row.kind), "state"],
    ["Detail", (row) => [row.detail, row.times > 1 && element("span", "quiet", ` (${row.times} times since ${clock(row.first_ms)})`)], "text"],
    ["Seen by", (row) => row.node, "name minor"],
  ],
});

export const events = {
  title: "Events",
  explain: "An event that several nodes saw, or that has been repeated, has one row. SHOW FLEET EVENTS lists every report.",
  draw: ({ events: list, routine }) => [
    ...eventTable("events", list, "Nothing has happened."),
    routine.total > 0 && element("div", { class: "reasons", "data-key": "routine" }, element("h3", "", "Routine events"), eventTable("routine", { ...routine, missing: [] })),
  ],
};

export const applications = {
  title: "Who holds it",
  explain: "By application_name, with the most server connections first. The totals count since the nodes started.",
  draw: ({ applications: list }) => table("applications", list, {
    key: (row) => row.application_name,
    empty: "No application is known here.",
    columns: [
      ["Application", (row) => element("a", { href: toApplication(row) }, applicationName(row)), "name"], counted("Holds", "held"),
      ["Waiting", (row) => (row.waiting ? tag(`${count(row.waiting)} ${limited(row)}`, "warn") : "none"), "state"], timed("Oldest wait", "oldest_wait_ms"),
      counted("Clients", "clients", "minor"), ["Cap", (row) => row.pool_size || null, "number minor"], counted("Transactions", "xact_count", "minor"),
      timed("Held in all", "held_ms", "minor"), timed("Idle in transaction", "idle_in_xact_ms", "minor"),
    ],
  }),
};

export const queries = {
  title: "Heaviest statements of the database",
  explain: "Statements are shown without their values. Read says whether one is a plain read, or why not.",
  draw: ({ queries: list }) => table("queries", list, {
    key: (row) => [row.query, row.query_id],
    empty: "No statement has run.",
    below: (row) => row === list.rows[0] && levers(row),
    columns: [statement, counted("Calls", "calls"), timed("Total", "total_ms"), timed("Longest", "max_ms", "minor"), counted("Errors", "errors", "minor"), readKind,
      ["query_id", (row) => row.query_id, "minor"]],
  }),
};

export const statements = {
  title: "Its statements now",
  explain: "What the connections that it holds run, or last ran, without the values. Calls and times are those of all applications in the database.",
  draw: ({ statements: list }) => table("statements", list, {
    key: (row) => [row.query, row.query_id],
    below: levers,
    empty: "It holds no connection at this moment.",
    columns: [statement, counted("Connections", "held"), timed("Held for", "held_ms"), counted("Calls", "calls", "minor"), timed("Total", "total_ms", "minor"), counted("Errors", "errors", "minor"), readKind],
  }),
};

export const ending = {
  title: "End it",
  explain: "On the console of any node, as an admin. This closes its clients in every pool and rolls back their transactions. It will connect again, so push a cap in [applications] first.",
  draw: (data) => [data.command ? command(data.command) : note("This row stands for many applications.")],
};

export const clients = {
  title: "Its clients that hold a connection",
  explain: "Longest first. The backend is the pid in pg_stat_activity. An abandoned connection's client has left.",
  draw: ({ clients: list }) => table("clients", list, {
    key: (row) => [row.node, row.id, row.backend_pid],
    empty: "None does at this moment.",
    below: (row) => row.command && commands("To end it", row.command),
    columns: [
      ["From", (row) => row.addr], ["Node", (row) => row.node, "minor"], ["Backend", (row) => row.backend_pid, "number minor"], ["State", (row) => (row.pinned ? `${row.state}, pinned by ${spaced(row.pinned)}` : row.state), "state"],
      timed("Held for", "held_ms"), [...statement.slice(0, 2), "text minor"],
    ],
  }),
};
