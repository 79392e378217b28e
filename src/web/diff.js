// The differential flame graph. Owner 0 is the run before and owner 1 the run after, and each value
// is in microseconds per second traced.
/* global part, readData, startPage */
"use strict";

{
  const widths = /** @type {HTMLSelectElement} */ (part("widths"));
  const threads = (/** @type {number} */ us) => String(Number((us / 1e6).toPrecision(3)));

  const flame = startPage(readData(), {
    laneCount: 2,
    lane: (owner) => owner,
    width: ([before, after]) => ({ before, after })[widths.value] ?? before + after,
    paint: (box, { lanes: [before, after] }, root) => {
      // A frame is vivid only if its change is large both for it and for the whole graph.
      const change = Math.abs(after - before);
      const strength = Math.min(change / Math.max(before, after), (20 * change) / Math.max(...root.lanes));
      box.classList.add("compared", strength < 0.1 ? "steady" : after > before ? "grew" : "shrank");
      box.style.setProperty("--strength", `${20 + 45 * strength}%`);
    },
    describe: ({ lanes: [before, after] }) => [
      `${threads(before)} before, ${threads(after)} after, in thread-seconds per second`,
      !before ? "new" : !after ? "gone" : `${after < before ? "" : "+"}${(100 * (after / before - 1)).toFixed(0)}%`,
    ],
  });

  widths.onchange = () => flame.count();
}
