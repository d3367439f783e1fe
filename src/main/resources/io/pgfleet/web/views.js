// Which panels each view has, and a view on the page.
import { element, note, patchUnlessSelected } from "./dom.js";
import * as panels from "./panels.js";
import { Planner } from "./planner.js";
import { Plot } from "./plots.js";
import { changed, current } from "./route.js";

/** A panel with a `Widget` owns its elements, and is not drawn anew. */
const PANELS = {
  ...panels,
  history: { title: "The last 15 minutes", Widget: Plot },
  planner: { title: "Planner", explain: "Do the pools fit the server? Where pools differ in size, it starts from their mean. Nothing here changes the fleet.", Widget: Planner },
};

/** A row of two is side by side. */
const LAYOUTS = {
  overview: ["history", "pools", "events", "budget", ["nodes", "reads"], "endpoints", "hazards"],
  pool: ["pools", "applications", "history", "queries", "reads", "endpoints", "events"],
  application: ["applications", "statements", "ending", "clients"],
  planner: ["planner"],
};

const TITLES = { pool: { pools: "Pool" }, application: { applications: "Application" } };

function filter() {
  const field = element("input", { type: "search", id: "filter", maxlength: 200, placeholder: "name, address or error" });
  field.addEventListener("input", () => location.replace(changed({ filter: field.value, pools: 0, endpoints: 0, events: 0, routine: 0, hazards: 0 })));
  return element("label", "filter", "Filter pools, endpoints, events and hazards ", field);
}

export class View {
  #shown = [];
  #filter;

  constructor(main) {
    const name = current().get("view") ?? "overview";
    const sections = (Object.hasOwn(LAYOUTS, name) ? LAYOUTS[name] : []).flatMap((row) => [row].flat().map((id) => {
      const { title, explain, draw, Widget } = PANELS[id];
      const box = element("div", { id, tabindex: -1 });
      const extra = name === "overview" && id === "pools" ? filter() : null;
      this.#filter ??= extra?.lastChild;
      this.#shown.push({ box, draw, widget: Widget && new Widget(box) });
      return element("section", Array.isArray(row) ? "" : "wide",
        element("div", "heading", element("h2", "", TITLES[name]?.[id] ?? title), extra), box, explain && element("div", "explain", note(explain)));
    }));
    main.replaceChildren(...sections);
    this.follow();
  }

  /** After the address has changed within the view. */
  follow() {
    const wanted = current().get("filter") ?? "";
    if (this.#filter && this.#filter.value !== wanted) this.#filter.value = wanted;
    this.#shown.forEach(({ widget }) => widget?.follow?.());
  }

  show(data) {
    this.#shown.forEach(({ box, draw, widget }) => (widget ? widget.show(data) : patchUnlessSelected(box, ...draw(data))));
  }

  destroy() {
    this.#shown.forEach(({ widget }) => widget?.destroy());
  }
}
