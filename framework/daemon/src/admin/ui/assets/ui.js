// Keeps a page fresh, asks before a drastic change, and remembers the theme. Pages work without it.
"use strict";

const THEME_KEY = "windlass-theme";
const PATIENCE_MS = 20_000;
const MOST_EVENTS = 200;
const EVENTS_PERIOD_MS = 250;
const RECONNECT_MS = 2000;

let isPaused = false;

/** @param {string} selector */
function find(selector) {
  const element = document.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** @param {string} [chosen] */
function applyTheme(chosen) {
  if (chosen) document.documentElement.dataset.theme = chosen;
  try {
    if (chosen) localStorage.setItem(THEME_KEY, chosen);
    document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
  } catch {
    // Storage is blocked, so the choice lasts only for this page.
  }
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  applyTheme((document.documentElement.dataset.theme || preferred) === "dark" ? "light" : "dark");
}

/** @param {string} [trouble] Why the last refresh failed. */
function showState(trouble) {
  const [tone, label] = isPaused ? ["neutral", "Paused"] : trouble ? ["bad", "Stale"] : ["good", "Live"];
  const button = find("#live");
  button.hidden = !find("main").dataset.refresh;
  button.className = `button quiet ${tone}`;
  find("#live :last-child").textContent = label;
  find("#stale").hidden = !trouble;
  const warning = trouble ? `This page is out of date. ${trouble}` : "";
  // Writing it again would have a screen reader say it again.
  if (find("#stale p").textContent !== warning) find("#stale p").textContent = warning;
}

/** @param {Element} region */
function isSelected(region) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(region, true);
}

/**
 * A row that moved under a pointer or the keyboard's focus would have the wrong job retried or deleted.
 * @param {Element} region
 */
function isInUse(region) {
  const pointed = matchMedia("(hover: hover)").matches ? ", tbody:hover, form:hover, .plot:hover" : "";
  return region.querySelector(`:focus-visible${pointed}`) !== null;
}

/** @param {Element} region */
function targetsIn(region) {
  const targets = [...region.querySelectorAll("a, form, input")];
  return targets.map((one) => ["href", "action", "value"].map((name) => one.getAttribute(name))).join();
}

/**
 * Keeps the figures of a table that is in use fresh, as long as its rows are the same ones.
 * @param {Element} region
 * @param {Element} copy
 */
function updateCells(region, copy) {
  if (targetsIn(region) !== targetsIn(copy)) return;
  const copies = copy.querySelectorAll("td.figure, td.text");
  region.querySelectorAll("td.figure, td.text").forEach((cell, index) => {
    const fresh = copies[index];
    if (fresh && !cell.isEqualNode(fresh) && !cell.matches(":focus-within, :active")) cell.replaceWith(fresh);
  });
}

/** @param {Element} fresh The `main` of a newer copy of this page. */
function update(fresh) {
  const main = find("main");
  const [regions, copies] = [main.querySelectorAll("[data-live]"), fresh.querySelectorAll("[data-live]")];
  if (regions.length !== copies.length) {
    main.replaceWith(fresh);
    return;
  }
  regions.forEach((region, index) => {
    const copy = copies[index];
    if (!copy || region.isEqualNode(copy) || isSelected(region)) return;
    if (isInUse(region)) return updateCells(region, copy);
    const scrolled = region.querySelector(".card")?.scrollLeft ?? 0;
    region.replaceWith(copy);
    copy.querySelector(".card")?.scrollTo({ left: scrolled });
  });
}

async function refresh() {
  const options = { headers: { "X-Windlass-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(location.href, options);
  if (response.status === 401) return location.reload();
  const copy = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = copy.querySelector("main#content");
  if (!fresh || response.status >= 500) {
    const cause = copy.querySelector("#problem p")?.textContent ?? `The server answered ${response.status}.`;
    return showState(document.querySelector("#problem") ? undefined : cause);
  }
  // An error page has the wrong title and marks no section, so all of it must go.
  if (document.querySelector("#problem")) return location.reload();
  if (!isPaused && !document.querySelector("dialog[open]")) update(fresh);
  showState();
}

function keepFresh() {
  const period = Number(find("main").dataset.refresh);
  if (!period) return;
  setTimeout(async () => {
    if (!isPaused && !document.hidden) await refresh().catch(() => showState("The server does not answer."));
    keepFresh();
  }, period);
}

/**
 * Each message is a row that the server has rendered and escaped, as it does a page.
 * @param {string} address
 */
function followEvents(address) {
  const list = find("#events tbody");
  /** @type {string[]} */
  let held = [];
  const connect = (query = "") => {
    const source = new EventSource(address + query);
    source.onmessage = ({ data }) => held.push(data) > 2 * MOST_EVENTS && (held = held.slice(-MOST_EVENTS));
    // The browser gives up for good at an error status, such as that of an absent Redis.
    source.onerror = () => {
      source.close();
      setTimeout(connect, RECONNECT_MS, `${address.includes("?") ? "&" : "?"}resumed=true`);
    };
  };
  connect();
  setInterval(() => {
    if (!held.length || isPaused || isInUse(list.closest("table") ?? list) || isSelected(list)) return;
    list.insertAdjacentHTML("afterbegin", held.splice(0).slice(-MOST_EVENTS).toReversed().join(""));
    while (list.children.length > MOST_EVENTS) list.lastElementChild?.remove();
  }, EVENTS_PERIOD_MS);
}

/** @param {SubmitEvent} event */
function askFirst(event) {
  const [form, dialog] = [event.target, find("#confirm")];
  if (!(form instanceof HTMLFormElement && dialog instanceof HTMLDialogElement && form.dataset.confirm))
    return;
  event.preventDefault();
  find("#question").textContent = form.dataset.confirm;
  const yes = find("#confirm [value=yes]");
  yes.textContent = event.submitter?.textContent ?? "Go on";
  // Assigned, so that it replaces the handler of a question that was declined.
  yes.onclick = () => form.submit();
  dialog.showModal();
}

/** @param {KeyboardEvent} event */
function focusFinder(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  find("#find").focus();
}

applyTheme();
addEventListener("DOMContentLoaded", () => {
  if (!document.body.classList.contains("app")) return;
  find("#theme").addEventListener("click", switchTheme);
  find("#live").addEventListener("click", () => {
    isPaused = !isPaused;
    showState();
  });
  addEventListener("submit", askFirst);
  addEventListener("keydown", focusFinder);
  // On a phone the sections scroll sideways.
  const section = document.querySelector(".sidebar [aria-current]");
  if (section instanceof HTMLElement) section.parentElement?.scrollTo({ left: section.offsetLeft - 96 });
  showState();
  keepFresh();
  const stream = document.querySelector("#events")?.getAttribute("data-stream");
  if (stream) followEvents(stream);
});
