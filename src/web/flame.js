// The flame graph of the SVG and HTML files. report/flame_json.c writes its data; this script only
// filters, adds up and draws. Names come from the target, so they are only ever set as text.
/* exported FlameGraph, stateLens, element, part, readData */
"use strict";

/**
 * @typedef {object} Tree
 * @property {number[]} nodes for each: parent, frame (-1 root, -2 thin frames), number of cells
 * @property {number[]} cells for each: owner * TONES.length + tone, microseconds
 * @property {number} merged the microseconds of the widest frame that was merged
 *
 * @typedef {{id: string, title: string, about: string, trees: [Tree, Tree]}} Graph upright, then inverted
 * @typedef {{name: string, process: number}} Owner
 *
 * @typedef {object} Data
 * @property {Graph[]} graphs
 * @property {Owner[]} owners
 * @property {[string, number, number, string][]} frames function, file, line, style
 * @property {[string, string][]} files the short path, and the whole
 *
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} place
 * @property {string} path
 * @property {string} style
 *
 * @typedef {object} FlameNode
 * @property {number} index in its tree; -1 if it stands for children too thin to draw
 * @property {Frame} frame
 * @property {FlameNode | null} parent
 * @property {FlameNode[]} children
 * @property {number[]} lanes microseconds, split as the lens says
 * @property {number} width
 * @property {number} matched how much of the width the search found
 *
 * @typedef {object} Lens what to count, and how to show it
 * @property {number} laneCount
 * @property {(owner: number, tone: number) => number} lane -1 leaves the time out
 * @property {(lanes: number[]) => number} width
 * @property {(box: HTMLElement, node: FlameNode, root: FlameNode) => void} paint
 * @property {(node: FlameNode, root: FlameNode, graph: FlameGraph) => string[]} describe
 */

const TONES = ["on CPU", "waiting for the GIL", "waiting for a CPU", "asleep", "waiting for work"];
const IDLE = 4;
const ROW_PIXELS = 21;
const SLIM_ROW_PIXELS = 5;
const LONG_TRUNK = 12;
const THINNEST_PIXELS = 3;
const MANY_BOXES = 2500;
const ROOT_FRAME = { name: "all", place: "", path: "", style: "root" };
const THIN_FRAME = { name: "[thin frames]", place: "", path: "", style: "thin" };

/**
 * Appends an HTML element, which also works inside an SVG document.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Node} parent @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 */
function element(parent, tag, properties) {
  const made = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  parent.appendChild(Object.assign(made, properties));
  return /** @type {HTMLElementTagNameMap[Tag]} */ (made);
}

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @returns {Data} */
function readData() {
  return JSON.parse(part("data").textContent ?? "");
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {number} us */
function duration(us) {
  const [value, unit] = us < 999.5 ? [us, "us"] : us < 999500 ? [us / 1e3, "ms"] : [us / 1e6, "s"];
  return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0) + unit;
}

/** @param {number} value @param {number} whole */
function share(value, whole) {
  const percent = whole ? (100 * value) / whole : 0;
  return `${percent && percent < 0.1 ? percent.toPrecision(1) : percent.toFixed(1)}%`;
}

/**
 * Fills each frame with the colours of its states, in proportion.
 * @param {(owner: number) => boolean} isChosen
 * @returns {Lens}
 */
function stateLens(isChosen) {
  return {
    laneCount: TONES.length,
    lane: (owner, tone) => (isChosen(owner) ? tone : -1),
    width: sum,
    paint: (box, { lanes, width }) => {
      let end = 0;
      const stops = lanes.flatMap((us, tone) => (us ? `var(--tone${tone}) 0 ${(100 * (end += us)) / width}%` : []));
      box.style.setProperty("--fill", `linear-gradient(90deg, ${stops.join()})`);
    },
    describe: (node, root, graph) => [
      `${duration(node.width)}, ${node === root ? "summed over threads" : `${share(node.width, root.width)} of all`}`,
      node.lanes.flatMap((us, tone) => (us ? `${share(us, node.width)} ${TONES[tone]}` : [])).join(", "),
      graph.describeOwners(node),
    ],
  };
}

class FlameGraph {
  /** @param {HTMLElement} host @param {Data} data @param {Lens} lens */
  constructor(host, data, lens) {
    this.data = data;
    this.lens = lens;
    this.graph = data.graphs[0];
    /** @type {Frame[]} */
    this.frames = data.frames.map(([name, file, line, style]) => {
      const [place, path] = data.files[file].map((text) => (text && line ? `${text}:${line}` : text));
      return { name, place, path, style };
    });
    /** @type {FlameNode[]} */
    this.nodes = [];
    /** @type {Map<Element, FlameNode>} */
    this.drawn = new Map();
    /** @type {FlameNode | undefined} */
    this.zoomed = undefined;
    /** @type {Element | undefined} */
    this.current = undefined;

    const bar = element(host, "div", { className: "flame-bar" });
    const toggle = (/** @type {string} */ id, /** @type {string} */ text) => {
      const label = element(bar, "label");
      const input = element(label, "input", { id, type: "checkbox" });
      label.append(text);
      return input;
    };
    this.search = element(bar, "input", { id: "search", type: "search", ariaLabel: "Search" });
    this.search.placeholder = "Search functions and files  /";
    this.inverted = toggle("inverted", "Inverted");
    this.idle = toggle("idle", "Idle time");
    this.reset = element(bar, "button", { id: "reset", textContent: "Reset zoom" });
    this.status = element(host, "p", { id: "status", role: "status" });
    this.boxes = element(host, "div", { id: "boxes", role: "tree", tabIndex: 0 });
    this.boxes.ariaLabel = "Flame graph. Arrow keys move, Enter zooms, Escape zooms out.";
    this.tip = element(host, "div", { id: "tip", hidden: true });
    this.listen();
  }

  listen() {
    const boxOf = (/** @type {Event} */ event) =>
      /** @type {Element} */ (event.target).closest(".box") ?? undefined;
    let pixels = this.boxes.clientWidth;

    this.search.oninput = () => this.draw();
    this.inverted.onchange = () => this.show(this.graph);
    this.idle.onchange = () => this.count();
    this.reset.onclick = () => this.zoom(this.nodes[0]);
    this.boxes.onclick = (event) => this.zoom(this.drawn.get(boxOf(event) ?? this.boxes));
    this.boxes.onmousemove = (event) => this.point(boxOf(event), event.clientX);
    this.boxes.onmouseleave = this.boxes.onblur = () => this.point(undefined);
    this.boxes.onkeydown = (event) => this.press(event);
    document.addEventListener("keydown", (event) => {
      if (event.key === "/" && event.target !== this.search) {
        event.preventDefault();
        this.search.focus();
      }
    });
    window.addEventListener("resize", () => {
      if (pixels !== this.boxes.clientWidth) this.draw();
      pixels = this.boxes.clientWidth;
    });
  }

  get tree() {
    return this.graph.trees[Number(this.inverted.checked)];
  }

  /** @param {Graph} graph */
  show(graph) {
    this.graph = graph;
    this.zoomed = undefined;
    this.count();
  }

  /** Calls `visit` with all the own time that the filters let through.
   * @param {(node: number, owner: number, lane: number, us: number) => void} visit */
  forEachCell(visit) {
    const { nodes, cells } = this.tree;
    for (let node = 0, at = 0; node < nodes.length / 3; node++) {
      for (const end = at + 2 * nodes[3 * node + 2]; at < end; at += 2) {
        const owner = Math.floor(cells[at] / TONES.length);
        const tone = cells[at] % TONES.length;
        const lane = tone === IDLE && !this.idle.checked ? -1 : this.lens.lane(owner, tone);
        if (lane >= 0) visit(node, owner, lane, cells[at + 1]);
      }
    }
  }

  /** @param {number} index @param {Frame} frame @param {FlameNode | null} parent
   * @returns {FlameNode} */
  makeNode(index, frame, parent) {
    const lanes = Array(this.lens.laneCount).fill(0);
    return { index, frame, parent, children: [], lanes, width: 0, matched: 0 };
  }

  /** @param {FlameNode} parent @param {FlameNode} child */
  adopt(parent, child) {
    parent.children.push(child);
    child.lanes.forEach((us, lane) => (parent.lanes[lane] += us));
  }

  /** Adds the tree up again, as after a change of filter. Parents come before their children. */
  count() {
    const numbers = this.tree.nodes;
    const nodes = (this.nodes = [this.makeNode(0, ROOT_FRAME, null)]);
    for (let at = 3; at < numbers.length; at += 3) {
      const frame = this.frames[numbers[at + 1]] ?? THIN_FRAME;
      nodes.push(this.makeNode(at / 3, frame, nodes[numbers[at]]));
    }
    this.forEachCell((node, _owner, lane, us) => (nodes[node].lanes[lane] += us));
    for (let index = nodes.length - 1; index >= 0; index--) {
      const node = nodes[index];
      const rank = (/** @type {FlameNode} */ each) => (each.frame === THIN_FRAME ? 0 : each.width);
      node.width = this.lens.width(node.lanes);
      node.children.sort((a, b) => rank(b) - rank(a) || a.index - b.index);
      if (node.parent) this.adopt(node.parent, node);
    }
    const same = nodes[this.zoomed?.index ?? 0];
    this.zoomed = same?.width ? same : nodes[0];
    this.draw();
  }

  /** @param {FlameNode | undefined} node */
  zoom(node) {
    if (!node) return;
    this.zoomed = node;
    this.draw();
  }

  /** Sets `matched`, counting a match inside another once. */
  match() {
    const wanted = this.search.value.trim().toLowerCase();
    const has = (/** @type {Frame} */ { name, path }) => `${name} ${path}`.toLowerCase().includes(wanted);
    const found = new Set(wanted ? this.frames.filter(has) : []);
    for (let index = this.nodes.length - 1; index >= 0; index--) {
      const node = this.nodes[index];
      node.matched = found.has(node.frame) ? node.width : sum(node.children.map((child) => child.matched));
    }
    this.boxes.classList.toggle("searching", wanted !== "");
    return found;
  }

  /** The children at least `thinnest` wide, then one node for the others.
   * @param {FlameNode} node @param {number} thinnest */
  visibleChildren(node, thinnest) {
    const thin = this.makeNode(-1, THIN_FRAME, node);
    const wide = node.children.filter((child) => child.width >= thinnest && child.frame !== THIN_FRAME);
    for (const child of node.children.slice(wide.length)) {
      this.adopt(thin, child);
      thin.width += child.width;
      thin.matched += child.matched;
    }
    return thin.width >= thinnest / THINNEST_PIXELS ? [...wide, thin] : wide;
  }

  /**
   * A framework can put dozens of frames above the first that matters. Those of them that span the
   * graph are drawn slim, until one is zoomed to.
   * @param {FlameNode[]} above @param {FlameNode} zoomed @param {Set<Frame>} found
   */
  slimRows(above, zoomed, found) {
    const trunk = [...above];
    for (let node = zoomed; !above.length && node?.width > 0.9 * zoomed.width; node = node.children[0]) {
      trunk.push(node);
    }
    const isSlim = (/** @type {FlameNode} */ { frame }, /** @type {number} */ row) =>
      row > 0 && row < trunk.length - 2 && frame.style !== "own" && !found.has(frame);
    return trunk.length > LONG_TRUNK ? trunk.map(isSlim) : [];
  }

  draw() {
    const root = this.nodes[0];
    const zoomed = this.zoomed ?? root;
    const found = this.match();
    const pixel = zoomed.width / (this.boxes.clientWidth || 1);
    const fragment = document.createDocumentFragment();
    const above = [];
    for (let node = zoomed.parent; node; node = node.parent) above.unshift(node);
    const slim = this.slimRows(above, zoomed, found);
    const tops = [0];

    /** @param {FlameNode} node @param {number} row @param {number} left @param {number} width */
    const addBox = (node, row, left, width) => {
      const box = element(fragment, "div", { className: `box ${node.frame.style}`, role: "treeitem" });
      const labelPixels = slim[row] ? 0 : width / pixel;
      tops[row + 1] = tops[row] + (slim[row] ? SLIM_ROW_PIXELS : ROW_PIXELS);
      box.ariaLevel = String(row + 1);
      box.style.top = `${tops[row]}px`;
      box.style.height = `${tops[row + 1] - tops[row] - 1}px`;
      box.style.left = `${(100 * left) / zoomed.width}%`;
      box.style.width = `${(100 * width) / zoomed.width}%`;
      box.classList.toggle("found", node.index < 0 ? node.matched > 0 : found.has(node.frame));
      this.lens.paint(box, node, root);
      if (labelPixels > 28) element(box, "span", { textContent: node.frame.name });
      if (labelPixels > 90) element(box, "small", { textContent: node.frame.place });
      this.drawn.set(box, node);
      return box;
    };

    this.drawn.clear();
    above.forEach((node, row) => addBox(node, row, 0, zoomed.width).classList.add("above"));
    /** @type {[FlameNode, number, number][]} */
    const queue = root.width ? [[zoomed, above.length, 0]] : [];
    for (const [node, row, start] of queue) {
      addBox(node, row, start, node.width);
      if (node.index < 0 && node !== zoomed) continue;
      let left = start;
      // Many deep stacks would take seconds to draw, so past MANY_BOXES ever fewer go deeper.
      const thinnest = THINNEST_PIXELS * Math.max(1, (queue.length / MANY_BOXES) ** 6);
      for (const child of this.visibleChildren(node, thinnest * pixel)) {
        queue.push([child, row + 1, left]);
        left += child.width;
      }
    }
    this.boxes.replaceChildren(fragment);
    this.boxes.style.height = `${tops.at(-1)}px`;
    this.reset.disabled = zoomed === root;
    this.point(undefined);
    this.writeStatus(zoomed);
    this.boxes.dispatchEvent(new Event("drawn"));
  }

  /** @param {FlameNode} zoomed */
  writeStatus(zoomed) {
    const root = this.nodes[0];
    const { name, place } = zoomed.frame;
    const [amount] = this.lens.describe(zoomed, root, this);
    const parts = [`${name}${place && ` (${place})`}: ${amount}`];
    if (!root.width) parts[0] = this.tree.cells.length ? "The filters leave no time to show" : "No time to show";
    if (root.width && this.search.value.trim()) {
      const bound = this.tree.merged ? "at least " : "";
      parts.unshift(`Found in ${bound}${share(root.matched, root.width)} of all`);
    }
    if (this.tree.merged) parts.push(`frames of up to ${duration(this.tree.merged)} are merged`);
    this.status.textContent = parts.join(" \u00b7 ");
  }

  /** Says whose time a node is, such as "3 threads, 54.0% in worker (1234)".
   * @param {FlameNode} node */
  describeOwners(node) {
    const inside = new Set([node]);
    for (const each of inside) for (const child of each.children) inside.add(child);
    /** @type {Map<number, number>} */
    const owners = new Map();
    this.forEachCell((index, owner, _lane, us) => {
      if (inside.has(this.nodes[index])) owners.set(owner, (owners.get(owner) ?? 0) + us);
    });
    const [first] = [...owners].sort((a, b) => b[1] - a[1]);
    return first ? `${share(first[1], node.width)} in ${this.data.owners[first[0]].name}` : "";
  }

  /** Shows a box's tooltip, or none. @param {Element | undefined} box @param {number} [x] */
  point(box, x) {
    const node = box && this.drawn.get(box);
    if (box !== this.current) {
      this.current?.removeAttribute("id");
      this.boxes.removeAttribute("aria-activedescendant");
      this.tip.replaceChildren();
      if (box && node) {
        const lines = this.lens.describe(node, this.nodes[0], this);
        element(this.tip, "strong", { textContent: node.frame.name });
        element(this.tip, "code", { textContent: node.frame.path });
        for (const textContent of lines) element(this.tip, "div", { textContent });
        box.ariaLabel = [node.frame.name, node.frame.path, ...lines].join(". ");
        this.boxes.setAttribute("aria-activedescendant", (box.id = "current"));
      }
    }
    this.current = box;
    this.tip.hidden = !box;
    if (!box) return;
    const { left, top, bottom } = box.getBoundingClientRect();
    const { offsetWidth, offsetHeight } = this.tip;
    const fitsBelow = bottom + offsetHeight + 12 < window.innerHeight;
    this.tip.style.left = `${Math.max(4, Math.min(x ?? left, window.innerWidth - offsetWidth - 20))}px`;
    this.tip.style.top = `${fitsBelow ? bottom + 6 : top - offsetHeight - 6}px`;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const drawn = [...this.drawn];
    const boxWhere = (/** @type {(node: FlameNode) => boolean} */ test) => drawn.find(([, node]) => test(node))?.[0];
    const box = this.current ?? boxWhere((node) => node === this.zoomed);
    const node = box && this.drawn.get(box);
    if (!box || !node) return;
    // Boxes are in order of row, and then from left to right.
    const beside = (/** @type {Element | null} */ other) => (other?.ariaLevel === box.ariaLevel ? other : box);
    const zoomTo = (/** @type {FlameNode} */ target) => {
      this.zoom(target);
      return [...this.drawn].find(([, each]) => each === target)?.[0];
    };
    /** @type {Record<string, () => Element | undefined>} */
    const moves = {
      ArrowUp: () => boxWhere((each) => each === node.parent),
      ArrowDown: () => boxWhere((each) => each.parent === node),
      ArrowLeft: () => beside(box.previousElementSibling),
      ArrowRight: () => beside(box.nextElementSibling),
      Enter: () => zoomTo(node),
      Escape: () => zoomTo(this.nodes[0]),
    };
    if (!Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    const next = moves[event.key]() ?? box;
    next.scrollIntoView({ block: "nearest" });
    this.point(next);
  }
}
