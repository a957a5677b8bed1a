// Zoom and search for the SVG flame graph. Names are only ever handled as text.
"use strict";

/**
 * A box, placed in samples from the left edge.
 * @typedef {{group: SVGElement, rect: Element, label: Element, name: string, tooltip: string,
 *            start: number, count: number, y: number}} Box
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const graph = byId("frames");
const margin = Number(graph.dataset.margin);
const width = Number(graph.dataset.width);
const characterWidth = Number(graph.dataset.characterWidth);
const padding = Number(graph.dataset.padding);

/** @type {Box[]} */
const boxes = Array.from(graph.querySelectorAll("g"), (group) => {
  const [title, rect, label] = Array.from(group.children);
  const tooltip = String(title.textContent);
  return {
    group,
    rect,
    label,
    tooltip,
    name: tooltip.slice(0, tooltip.lastIndexOf(" (")),
    start: Number(group.dataset.start),
    count: Number(group.dataset.count),
    y: Number(rect.getAttribute("y")),
  };
});
const root = boxes[boxes.length - 1];

/** @type {(name: string, pixels: number) => string} */
function fit(name, pixels) {
  const room = Math.floor((pixels - 2 * padding) / characterWidth);
  const characters = Array.from(name);
  if (characters.length <= room) return name;
  return room < 3 ? "" : characters.slice(0, room - 1).join("") + "…";
}

/** @type {(focus: Box) => void} */
function zoom(focus) {
  const scale = width / focus.count;
  for (const box of boxes) {
    const start = Math.max(box.start, focus.start);
    const end = Math.min(box.start + box.count, focus.start + focus.count);
    box.group.classList.toggle("hidden", end <= start);
    box.group.classList.toggle("outer", box.y > focus.y);
    if (end <= start) continue;
    const x = margin + (start - focus.start) * scale;
    box.rect.setAttribute("x", String(x));
    box.rect.setAttribute("width", String((end - start) * scale));
    box.label.setAttribute("x", String(x + padding));
    box.label.textContent = fit(box.name, (end - start) * scale);
  }
  byId("reset").classList.toggle("hidden", focus === root);
}

/** @type {(matches: Box[]) => number} */
function samplesUnder(matches) {
  let samples = 0;
  let counted = 0; // a match inside another is not counted again
  for (const box of matches.sort((a, b) => a.start - b.start)) {
    samples += Math.max(0, box.start + box.count - Math.max(box.start, counted));
    counted = Math.max(counted, box.start + box.count);
  }
  return samples;
}

/** @type {(query: string) => void} */
function search(query) {
  const wanted = query.toLowerCase();
  const matches = new Set(
    boxes.filter((box) => wanted && box !== root && box.name.toLowerCase().includes(wanted))
  );
  for (const box of boxes) box.group.classList.toggle("match", matches.has(box));
  const share = ((100 * samplesUnder(Array.from(matches))) / root.count).toFixed(1);
  byId("matched").textContent = query ? `${query}: ${share}%` : "";
}

/** @type {() => void} */
function askAndSearch() {
  const query = window.prompt("Highlight frames whose name contains:");
  if (query !== null) search(query);
}

if (root) {
  for (const box of boxes) {
    box.group.addEventListener("click", () => zoom(box));
    box.group.addEventListener("mouseenter", () => (byId("details").textContent = box.tooltip));
  }
  byId("reset").addEventListener("click", () => zoom(root));
  byId("search").addEventListener("click", askAndSearch);
  window.addEventListener("keydown", (event) => {
    if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      askAndSearch();
    } else if (event.key === "Escape") {
      search("");
      zoom(root);
    }
  });
}
