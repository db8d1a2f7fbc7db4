// The view's state, kept in the address as `#place&key=value&...` so that a view can be shared.

import { targetOf } from "./dom.js";

// Browsers refuse to change the address many times a second.
const SETTLE_MS = 200;
const TIMELINE_KEYS = ["view", "step", "op", "find"];

let { place, values } = parse(location.hash.slice(1));
let pending = 0;
/** @type {(() => void)[]} */
const followers = [];

/** @param {string} fragment */
function parse(fragment) {
  const [first] = fragment.split("&");
  const place = first.includes("=") ? "" : first;
  return { place, values: new URLSearchParams(fragment.slice(place.length)) };
}

function url() {
  const fragment = [place, values.toString()].filter(Boolean).join("&");
  return location.href.split("#")[0] + (fragment && `#${fragment}`);
}

/** @param {string} key */
export const stated = (key) => values.get(key) ?? "";

/** A whole number below `count`, or null. @param {string} key @param {number} count */
export function statedIndex(key, count) {
  return /^\d+$/.test(stated(key)) && Number(stated(key)) < count ? Number(stated(key)) : null;
}

/**
 * Record what the reader changed, and the panel in which they did. Null is the default state.
 * @param {Record<string, string | number | null>} changes @param {Element} [within]
 */
export function state(changes, within) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") values.delete(key);
    else values.set(key, String(value));
  }
  place = within?.closest(".panel")?.id ?? place;
  clearTimeout(pending);
  pending = setTimeout(() => history.replaceState(null, "", url()), SETTLE_MS);
}

/** Call `restore` now, and whenever a link or the address changes the state. @param {() => void} restore */
export function follow(restore) {
  followers.push(restore);
  restore();
}

export function goToPlace() {
  document.getElementById(place)?.scrollIntoView();
}

function announce() {
  for (const restore of followers) restore();
  goToPlace();
}

export function watchAddress() {
  addEventListener("hashchange", () => {
    clearTimeout(pending);
    ({ place, values } = parse(location.hash.slice(1)));
    announce();
  });
  document.addEventListener("click", (event) => {
    const link = targetOf(event, 'a[href^="#"]');
    if (!link) return;
    event.preventDefault();
    const wanted = parse(link.dataset.link ?? link.getAttribute("href")?.slice(1) ?? "");
    if (TIMELINE_KEYS.some((key) => wanted.values.has(key))) TIMELINE_KEYS.forEach((key) => values.delete(key));
    wanted.values.forEach((value, key) => values.set(key, value));
    place = wanted.place;
    clearTimeout(pending);
    // A frame shares its notebook's history, which is not ours to fill.
    history[frameElement ? "replaceState" : "pushState"](null, "", url());
    announce();
  });
}
