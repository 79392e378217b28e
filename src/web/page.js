// What every HTML page has: the choice of theme, and one flame graph with a choice of graphs.
/* global FlameGraph, part */
/* exported startPage */
"use strict";

/**
 * Any element with `data-graph` shows that graph. Unless it is a tab, it also resets the filters.
 * @param {Data} data @param {Lens} lens
 * @param {(link: HTMLElement) => void} [follow] applies a link's other wishes
 */
function startPage(data, lens, follow) {
  const flame = new FlameGraph(part("flame"), data, lens);
  const links = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-graph]"));
  const tabs = part("tabs").querySelectorAll("button");

  /** @param {string | undefined} id */
  const show = (id) => {
    const graph = data.graphs.find((each) => each.id === id) ?? data.graphs[0];
    // A graph that only a link leads to has a tab while it is shown.
    const linked = part("linked");
    linked.hidden = [...tabs].some((tab) => tab !== linked && tab.dataset.graph === graph.id);
    linked.dataset.graph = graph.id;
    linked.textContent = graph.title;
    for (const tab of tabs) tab.ariaPressed = String(tab.dataset.graph === graph.id);
    part("about").textContent = graph.about;
    flame.show(graph);
    // An empty graph helps nobody when waiting for work is all that there was.
    if (!flame.nodes[0].width && flame.tree.cells.length && !flame.idle.checked) {
      flame.idle.checked = true;
      flame.count();
      flame.idle.checked = flame.nodes[0].width > 0;
    }
  };

  for (const link of links) {
    link.onclick = () => {
      const isTab = link.parentElement === part("tabs");
      if (!isTab) {
        flame.search.value = "";
        flame.idle.checked = "idle" in link.dataset;
        follow?.(link);
      }
      show(link.dataset.graph);
    };
  }

  part("theme").onclick = () => {
    const { style } = document.documentElement;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  };

  show(part("tabs").dataset.first);
  return flame;
}
