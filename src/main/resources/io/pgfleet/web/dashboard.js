"use strict";
// Clients choose some of the names shown here, so everything goes into the page as text.

const SECONDS_KEPT = 120;
const MOST_POOLS = 12;
const LIMITS = { pool: "the pool's size", budget: "the budget", postgres: "PostgreSQL", pause: "a pause" };
const SLIDERS = [
  ["instances", 3, 1, 30], ["pools", 2, 1, 50], ["pool_size", 20, 1, 200], ["reserve_pool_size", 0, 0, 50],
  ["max_connections", 100, 10, 2000], ["reserved", 3, 0, 20], ["direct", 10, 0, 100], ["demand", 100, 0, 2000],
];
const pools = new Map();
const nodeColours = new Map();

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);
const sum = (rows, column) => rows.reduce((total, row) => total + (row[column] ?? 0), 0);
const time = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
const tag = (text, mood) => element("span", `tag ${mood}`, text);

function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

function painted(made, variable) {
  made.style.background = `var(${variable})`;
  return made;
}

function key(variable, ...children) {
  return element("span", "", painted(element("i", "dot"), variable), ...children);
}

function nodeColour(node) {
  if (!nodeColours.has(node)) nodeColours.set(node, `--c${nodeColours.size % 6}`);
  return nodeColours.get(node);
}

function groups(rows, keyOf) {
  const found = new Map();
  rows.forEach((row) => found.set(keyOf(row), [...(found.get(keyOf(row)) ?? []), row]));
  return found;
}

function table(id, rows, empty, columns) {
  const line = (cell, values) => element("tr", "", ...values.map((value) => element(cell, "", value ?? "–")));
  const lines = rows.slice(0, 50).map((row) => line("td", Object.values(columns).map((read) => read(row))));
  byId(id).replaceChildren(rows.length ? element("table", "", line("th", Object.keys(columns)), ...lines) : element("p", "quiet", empty));
}

function showBudget(claims) {
  const servers = [...groups(claims, (claim) => claim.server)].map(([server, rows]) => {
    const budget = Math.max(...rows.map((row) => row.budget ?? 0));
    const used = sum(rows, "used");
    const parts = rows.filter((row) => row.used > 0).map((row) => {
      const part = painted(element("span", "", String(row.used)), nodeColour(row.node));
      part.style.width = `${(100 * row.used) / Math.max(budget, used)}%`;
      return part;
    });
    const keys = rows.map((row) => key(nodeColour(row.node), element("b", "", row.node), ` uses ${row.used}, `, row.demand == null ? "unreachable" : `wants ${row.demand}`));
    const fence = rows.every((row) => row.fenced) ? tag("fenced", "good") : tag("not fenced", "warn");
    return element("div", "server",
      element("div", "heading", element("h3", "", server), element("span", "", `${used} of ${budget || "no limit"} in use `, fence)),
      element("div", "bar", ...parts), element("div", "keys", ...keys));
  });
  byId("budget").replaceChildren(...(servers.length ? servers : [element("p", "quiet", "No server has a connection_budget.")]));
}

function newChart(box) {
  const axis = { stroke: () => colour("--quiet"), ticks: { show: false }, grid: { stroke: () => colour("--line"), width: 1 } };
  const line = (variable, more) => ({ stroke: () => colour(variable), width: 2, points: { show: false }, ...more });
  const fromZero = (least) => ({ range: (chart, low, high) => [0, Math.max(least, high * 1.15)] });
  return new uPlot({
    width: 300, height: 150, legend: { show: false }, cursor: { show: false },
    scales: { x: { time: false, range: (chart) => [Math.min(chart.data[0][0] ?? Infinity, Date.now() / 1000 - 30), Date.now() / 1000] }, y: fromZero(4), wait: fromZero(100) },
    series: [{}, line("--c0", { fill: () => `${colour("--c0").trim()}22` }), line("--good"), line("--warn", { scale: "wait", width: 1.5, dash: [4, 3] })],
    axes: [
      { ...axis, size: 24, space: 90, grid: { show: false }, values: (chart, ticks) => ticks.map((tick) => new Date(tick * 1000).toTimeString().slice(0, 8)) },
      { ...axis, size: 34 },
      { ...axis, scale: "wait", side: 1, size: 56, grid: { show: false }, values: (chart, ticks) => ticks.map(time) },
    ],
  }, [[], [], [], []], box);
}

function showPools(vitals) {
  const present = groups(vitals, (row) => JSON.stringify([row.database, row.user]));
  const urgency = ([, rows]) => sum(rows, "waiting") * 1000 + sum(rows, "supply");
  const shown = new Map([...present].sort((a, b) => urgency(b) - urgency(a)).slice(0, MOST_POOLS).sort(([a], [b]) => a.localeCompare(b)));
  for (const [name, pool] of pools) {
    if (!shown.has(name)) {
      pool.chart.destroy();
      pools.delete(name);
    }
  }
  for (const [name, rows] of shown) {
    if (!pools.has(name)) {
      const text = element("div", "");
      const card = element("div", "pool", text);
      pools.set(name, { text, card, chart: newChart(card), history: [] });
    }
    const pool = pools.get(name);
    const oldest = rows.reduce((a, b) => (b.oldest_wait_ms > a.oldest_wait_ms ? b : a));
    const [demand, supply, waiting] = ["demand", "supply", "waiting"].map((column) => sum(rows, column));
    const limit = LIMITS[oldest.limited_by ?? rows.find((row) => row.limited_by)?.limited_by];
    pool.history = [...pool.history.slice(1 - SECONDS_KEPT), [Date.now() / 1000, demand, supply, oldest.oldest_wait_ms]];
    pool.text.replaceChildren(
      element("div", "heading", element("h3", "", `${oldest.database} / ${oldest.user}`), waiting ? tag(`${waiting} waiting, limited by ${limit}`, "warn") : tag("nobody waits", "good")),
      element("div", "keys", key("--c0", "demand ", element("b", "", demand)), key("--good", "supply ", element("b", "", supply)), key("--warn", "oldest wait ", element("b", "", time(oldest.oldest_wait_ms)))));
  }
  byId("pools").replaceChildren(...[...shown.keys()].map((name) => pools.get(name).card));
  for (const { chart, card, history } of pools.values()) {
    chart.setSize({ width: card.clientWidth, height: 150 });
    chart.setData([0, 1, 2, 3].map((column) => history.map((sample) => sample[column])));
  }
  byId("pools-note").textContent = present.size === 0 ? "No client has connected yet." : present.size > shown.size ? `${present.size - shown.size} calmer pools are not shown.` : "";
}

function showEndpoints(endpoints) {
  const health = (rows) => rows.some((row) => row.healthy === 0) ? tag("failing", "bad") : rows.some((row) => row.healthy) ? tag("healthy", "good") : "not checked";
  table("endpoints", [...groups(endpoints, (row) => JSON.stringify([row.database, row.addr, row.role])).values()], "No database is configured.", {
    Database: (rows) => rows[0].database, Address: (rows) => rows[0].addr, Role: (rows) => rows[0].role, Health: health,
    "Used by": (rows) => `${sum(rows, "in_use")} nodes`, Stale: (rows) => sum(rows, "stale_connections"),
  });
}

function show(fleet) {
  const newest = Math.max(...fleet.nodes.map((node) => node.generation ?? 0));
  const up = fleet.nodes.filter((node) => node.state === "up").length;
  fleet.nodes.sort((a, b) => a.node.localeCompare(b.node)).forEach((node) => nodeColour(node.node));
  byId("summary").textContent = `${up} of ${fleet.nodes.length} nodes up · ${sum(fleet.nodes, "clients")} clients · ${sum(fleet.vitals, "waiting")} waiting · generation ${newest}`;
  showBudget(fleet.budget);
  showPools(fleet.vitals);
  showEndpoints(fleet.endpoints);
  table("nodes", fleet.nodes, "", {
    Node: (row) => key(nodeColour(row.node), row.node), State: (row) => tag(row.state, { up: "good", draining: "warn" }[row.state] ?? "bad"),
    Generation: (row) => (row.generation < newest && row.generation != null ? tag(`${row.generation}, behind`, "warn") : row.generation),
    Version: (row) => row.version, Clients: (row) => row.clients, Servers: (row) => row.servers,
  });
  table("hazards", fleet.hazards, "No application has left session state behind.", {
    Pool: (row) => `${row.database} / ${row.user}`, Application: (row) => row.application_name, Kind: (row) => row.kind, Count: (row) => row.count, Pinned: (row) => row.pinned,
  });
}

async function ask(path) {
  // By the origin, since fetch refuses an address that holds a login.
  const answer = await fetch(`${location.origin}${location.pathname}api/v1/${path}`, { signal: AbortSignal.timeout(5000) });
  if (!answer.ok) throw new Error(`status ${answer.status}`);
  return answer.json();
}

async function refresh() {
  const fleet = await ask("overview").catch(() => null);
  setTimeout(refresh, 1000);
  const warnings = fleet?.warnings ?? ["This node does not answer, so these figures are old. Any other node shows the same page."];
  byId("warnings").replaceChildren(...warnings.map((warning) => element("p", "", warning)));
  document.querySelector("main").classList.toggle("stale", !fleet);
  if (fleet) show(fleet);
}

async function plan() {
  const asked = () => new URLSearchParams(new FormData(byId("planner"))).toString();
  const query = asked();
  byId("planner").querySelectorAll("input").forEach((slider) => (slider.previousSibling.value = slider.value));
  const report = await ask(`plan?${query}`);
  if (query !== asked()) return;
  const verdict = report.lines.find((line) => line.startsWith("It "));
  Object.assign(byId("verdict"), { textContent: verdict, className: report.fits ? "good" : "bad" });
  byId("plan").textContent = report.lines.filter((line) => line !== verdict).join("\n");
}

byId("planner").append(...SLIDERS.map(([name, value, min, max]) =>
  element("label", "", name, element("output", ""), Object.assign(element("input", ""), { type: "range", name, min, max, value }))));
byId("planner").addEventListener("input", plan);
plan();
refresh();
