// Asks whether pools fit a server, starting from the fleet's live values.
import { element, note, patch } from "./dom.js";
import { ask, current, to } from "./route.js";

const FIELDS = {
  instances: "Nodes", pools: "Pools on each node", pool_size: "Connections in a pool", reserve_pool_size: "Reserve of a pool",
  connection_budget: "The fleet's budget, or 0 for none", max_connections: "PostgreSQL's limit", reserved: "Slots that PostgreSQL reserves",
  direct: "Connections that bypass the fleet", demand: "Clients that want one at once",
};

export class Planner {
  #servers = element("div", "");
  #form = element("form", { id: "inputs" });
  #fit = element("p", { id: "fit", role: "status" });
  #lines = element("pre", { id: "plan", class: "scroll" });
  #live;
  #asked = 0;

  constructor(box) {
    const reset = element("button", { type: "button" }, "Use the live values");
    this.#form.append(...Object.entries(FIELDS).map(([name, text]) => element("label", "", element("span", "", text, " ", element("code", "", name)),
      element("input", { type: "number", name, min: 0, max: 999_999, step: 1, required: "required" }))));
    this.#form.addEventListener("input", () => {
      this.#keepInAddress(Object.fromEntries(new FormData(this.#form)));
      this.#plan();
    });
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    reset.addEventListener("click", () => {
      this.#keepInAddress({});
      this.#fill();
    });
    box.append(this.#servers, this.#form, reset, this.#fit, this.#lines);
  }

  /** Only the first answer fills the fields, which then are the reader's. */
  show({ planner: { server, servers, total, values } }) {
    const links = servers.map((each) => element("a", { href: to({ view: "planner", server: each }), "aria-current": each === server ? "page" : null }, each));
    patch(this.#servers, total > 0 && element("p", "keys", "Server", links), total > servers.length && note(`These are the ${servers.length} most used of ${total} servers.`));
    const first = !this.#live;
    this.#live = values;
    if (first) this.#fill();
  }

  #keepInAddress(values) {
    const kept = [...current()].filter(([name]) => !Object.hasOwn(FIELDS, name));
    history.replaceState(null, "", to([...kept, ...Object.entries(values)]));
  }

  /** After the reader has opened another address of the same view. */
  follow() {
    if (this.#live) this.#fill();
  }

  /** The address's values come before the live ones. */
  #fill() {
    Object.keys(FIELDS).forEach((name) => (this.#form.elements[name].value = current().get(name) ?? this.#live?.[name] ?? ""));
    this.#plan();
  }

  #answer(mood, text, lines = []) {
    Object.assign(this.#fit, { className: mood, textContent: text });
    this.#lines.textContent = lines.join("\n");
  }

  async #plan() {
    const turn = ++this.#asked;
    const wrong = this.#form.querySelector("input:invalid");
    if (wrong) {
      const unknown = wrong.name === "max_connections" && this.#live?.max_connections == null;
      this.#answer("quiet", unknown ? "Enter max_connections. The nodes know it only of a server whose budget is fenced." : `Enter ${wrong.name}, as a whole number below a million.`);
      return;
    }
    this.#answer("quiet", "Asking…");
    try {
      const report = await ask(`plan?${new URLSearchParams(Object.keys(FIELDS).map((name) => [name, this.#form.elements[name].valueAsNumber]))}`);
      const fit = report.lines.find((line) => line.startsWith("It "));
      if (turn === this.#asked) this.#answer(report.fits ? "good" : "bad", fit, report.lines.filter((line) => line !== fit));
    } catch (failure) {
      if (turn === this.#asked) this.#answer("quiet", `There is no answer for these values: ${failure.status ? failure.message : "the node does not answer"}.`);
    }
  }

  destroy() {}
}
