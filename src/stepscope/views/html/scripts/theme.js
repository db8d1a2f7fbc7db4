// Light or dark: the system's choice, unless the reader makes one.

import { follow, state, stated } from "./address.js";
import { make, one } from "./dom.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const colours = new Map();
/** @type {(() => void)[]} */
const painters = [];

/** A canvas's colour: `--name` of the theme, or the tone of a class. @param {string} name */
export function colour(name) {
  let found = colours.get(name);
  if (!found) {
    const isVariable = name.startsWith("--");
    const probe = document.body.appendChild(make("i", isVariable ? "" : name));
    probe.style.color = `var(${isVariable ? name : "--tone"})`;
    colours.set(name, (found = getComputedStyle(probe).color));
    probe.remove();
  }
  return found;
}

/** @param {() => void} paint */
export function onThemeChange(paint) {
  painters.push(paint);
}

function apply() {
  document.documentElement.dataset.theme = stated("theme");
  colours.clear();
  for (const paint of painters) paint();
}

export function setUpTheme() {
  follow(apply);
  systemIsDark.addEventListener("change", apply);
  one(document, "#theme", HTMLElement).addEventListener("click", () => {
    const isDark = stated("theme") ? stated("theme") === "dark" : systemIsDark.matches;
    state({ theme: isDark ? "light" : "dark" });
    apply();
  });
}
