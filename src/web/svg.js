// Replaces the SVG file's plain picture with a flame graph that zooms and searches.
/* global FlameGraph, stateLens, element, part, readData */
"use strict";

{
  const image = document.documentElement;
  const frame = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
  for (const sized of [image, frame]) sized.setAttribute("width", "100%");
  frame.setAttribute("height", "100%");
  image.removeAttribute("viewBox");
  part("picture").replaceWith(frame);

  const host = element(frame, "div", { id: "flame" });
  const graph = new FlameGraph(host, readData(), stateLens(() => true));
  // The image is never lower than the window, which leaves room for tooltips.
  graph.boxes.addEventListener("drawn", () =>
    image.setAttribute("height", String(Math.max(host.offsetHeight, window.innerHeight))),
  );
  graph.idle.checked = true;
  graph.count();
}
