// The one tooltip, for elements with `data-tip` and for canvases.

import { one, targetOf } from "./dom.js";

const OFFSET = 14;
const tip = one(document, "#tip", HTMLElement);

/** No text hides it. @param {MouseEvent} event @param {string} text */
export function showTip({ clientX, clientY }, text) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = clientY + OFFSET + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(0, Math.min(clientX + OFFSET, clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${fitsBelow ? clientY + OFFSET : clientY - OFFSET - tip.offsetHeight}px`;
}

export function setUpTips() {
  // While capturing, so that a canvas's own listener has the last word.
  document.addEventListener("pointermove", (event) => showTip(event, targetOf(event, "[data-tip]")?.dataset.tip ?? ""), true);
  for (const name of ["scroll", "pointerout", "keydown"]) document.addEventListener(name, () => (tip.hidden = true), true);
}
