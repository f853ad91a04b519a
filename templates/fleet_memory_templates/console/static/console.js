// Every page works without this. It adds live updates, search as you type, keys and safe drafts.
"use strict";

const BY_SCRIPT = { "X-Console": "1" };
// The session's cookie is sent under this path alone.
const BASE = location.pathname.match(/^\/s\/[0-9a-f]+/)?.[0] ?? "";
const THEMES = ["system", "light", "dark"];
const TYPING = "input:not([type=hidden], [type=checkbox], [type=radio]), textarea, select";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Theme: set before the first paint.

function applyTheme() {
  const theme = localStorage.getItem("theme") ?? "system";
  document.documentElement.dataset.theme = theme;
  for (const button of all("[data-theme-button]")) button.ariaLabel = `Theme: ${theme}`;
}

function nextTheme() {
  const now = THEMES.indexOf(document.documentElement.dataset.theme);
  localStorage.setItem("theme", THEMES[(now + 1) % THEMES.length]);
  applyTheme();
}

// Live regions: replaced when the server's pulse changes, unless the user is at work in one.

const served = new WeakMap();
let latestRequest = 0;

function isEdited(within) {
  const differs = (field) => {
    if (field.type === "checkbox") return field.checked !== field.defaultChecked;
    if (!field.options) return field.value !== field.defaultValue;
    return field.selectedIndex !== Math.max([...field.options].findIndex((o) => o.defaultSelected), 0);
  };
  return all("input, textarea, select", within).some(differs);
}

function isInUse(region) {
  const selection = getSelection();
  return isEdited(region) || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

// Buttons that read alike differ in what their forms send.
function identity(element) {
  const { localName, textContent, ariaLabel, form, parentElement } = element;
  const sent = form && !element.role ? [...new FormData(form)].filter(([name]) => name !== "back") : [];
  const target = element.getAttribute("href") ?? form?.getAttribute("action") ?? parentElement.id;
  return [localName, target, sent, ariaLabel ?? textContent].join();
}

function replaceRegion(region, fresh) {
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  served.set(fresh, fresh.outerHTML);
  for (const details of all("details[id]", fresh)) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  region.replaceWith(fresh);
  all("a, button, summary", fresh)
    .find((element) => identity(element) === focused)
    ?.focus({ preventScroll: true });
}

// A page with a shape is loaded anew when that changes, as when a task ends or a memory is forgotten.
async function refresh(isAsked = false) {
  const { address } = document.body.dataset;
  const request = ++latestRequest;
  const response = await fetch(address, { headers: BY_SCRIPT, redirect: "manual" });
  const page = parse(await response.text());
  if (request !== latestRequest) return;
  const shapeOf = (whole) => whole.querySelector("[data-shape]")?.dataset.shape;
  if (shapeOf(document) && shapeOf(document) !== shapeOf(page)) {
    location.replace(address);
    return;
  }
  let isWhole = Boolean(page.body.dataset.pulse);
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.outerHTML === served.get(region)) continue;
    if (isInUse(region) && !isAsked) isWhole = false;
    else replaceRegion(region, fresh);
  }
  if (isWhole) document.body.dataset.pulse = page.body.dataset.pulse;
}

function tellOffline(text) {
  const toast = document.querySelector("[data-offline]");
  if (toast.textContent !== text) toast.textContent = text;
  toast.hidden = !text;
}

async function takePulse() {
  try {
    const response = await fetch(`${BASE}/pulse`, { headers: BY_SCRIPT });
    tellOffline(response.status === 401 ? "You are signed out. Run fleet-memory ui to sign in." : "");
    const hasChanged = response.ok && (await response.text()) !== document.body.dataset.pulse;
    if (hasChanged && !document.hidden) await refresh();
  } catch {
    tellOffline("The server does not answer. Run fleet-memory ui to start it.");
  }
}

// A hidden page goes on asking, which keeps a server that `ui` started from stopping.
async function keepUp() {
  for (;;) {
    const pause = document.hidden ? 30000 : document.querySelector("[data-busy]") ? 400 : 1500;
    await new Promise((resolve) => {
      const waiting = new AbortController();
      const wake = () => resolve(waiting.abort());
      setTimeout(wake, pause);
      document.addEventListener("visibilitychange", wake, { signal: waiting.signal });
    });
    await takePulse();
  }
}

// Search as you type

let typingTimer;

function searchSoon(form) {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const address = form.getAttribute("action") + (query.size ? `?${query}` : "");
    history.replaceState(null, "", address);
    document.body.dataset.address = address;
    refresh(true).catch(takePulse);
  }, 120);
}

// Drafts: sent from here, so that no failure can take the page, and the text, away.

function refuse(form, text) {
  form.querySelector("[role=alert]")?.remove();
  const alert = Object.assign(document.createElement("p"), { className: "callout bad" });
  alert.role = "alert";
  alert.textContent = `${text} Nothing was saved, and your draft is still here.`;
  form.prepend(alert);
  alert.scrollIntoView({ block: "center" });
}

async function sendDraft(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const send = () => fetch(form.getAttribute("action"), { method: "POST", headers: BY_SCRIPT, body });
  let response = await send();
  if (response.status === 403) {
    // Signed in anew since the form was made.
    const page = parse(await (await fetch(`${BASE}/profile`, { headers: BY_SCRIPT })).text());
    body.set("form_token", page.querySelector("[name=form_token]")?.value);
    response = await send();
  }
  if (response.headers.has("Location")) {
    const next = new URL(response.headers.get("Location"), location.href);
    const isHere = next.pathname + next.search === location.pathname + location.search;
    delete form.dataset.draft;
    carryTyping(form);
    location.assign(next);
    if (isHere && next.hash) location.reload();
    return;
  }
  const text = await response.text();
  const main = parse(text).querySelector("main");
  if (main?.querySelector("[data-draft]")) {
    const drafts = all("[data-draft]");
    for (const [at, fresh] of all("[data-draft]", main).entries()) {
      if (drafts[at] === form) fresh.dataset.refused = "";
      else if (drafts[at]) fresh.replaceWith(drafts[at]);
    }
    document.querySelector("main").replaceWith(main);
    main.querySelector("[role=alert]")?.focus();
  } else if (response.status === 401) {
    refuse(form, "You are signed out. Run fleet-memory ui, then save again here.");
  } else {
    refuse(form, main?.querySelector("[role=alert]")?.textContent ?? text.slice(0, 200));
  }
}

// Text typed into one form outlives the sending of another, which loads the page anew.

const textFields = () => all("main form[method=post]:not([data-draft]) :is(input[type=text], textarea)");
const placeOf = (field) => `${field.form.getAttribute("action")} ${field.name}`;

function carryTyping(sent) {
  const others = textFields().filter((field) => field.form !== sent && field.value !== field.defaultValue);
  sessionStorage.setItem("typed", JSON.stringify(others.map((field) => [placeOf(field), field.value])));
}

function restoreTyping() {
  const typed = new Map(JSON.parse(sessionStorage.getItem("typed")));
  sessionStorage.removeItem("typed");
  for (const field of textFields()) field.value = typed.get(placeOf(field)) ?? field.value;
}

// Ticks: "Select all" covers the other pages too, and the ticks outlive an action on them.

const idsOf = (selector) => all(selector).map((box) => box.value);
// The unticked rows that an action has moved to another page.
const sparedIds = () => document.querySelector("[name=spared]").value.split(",").filter(Boolean);

function countTicks() {
  const [everything, boxes] = [document.querySelector("[data-select-all]"), all("[name=selected]")];
  if (!everything) return;
  const [total, ticked] = [Number(everything.dataset.selectAll), idsOf("[name=selected]:checked").length];
  everything.checked = total > boxes.length ? everything.checked && ticked > 0 : ticked === boxes.length;
  const count = everything.checked ? total - boxes.length + ticked - sparedIds().length : ticked;
  everything.indeterminate = count > 0 && count < total;
  document.querySelector("[data-selected]").textContent = count ? `${count.toLocaleString("en")} selected` : "";
}

function onTick(box) {
  if (box.matches("[data-select-all]")) {
    for (const each of all("[name=selected]")) each.checked = box.checked;
    box.form.elements.spared.value = "";
  }
  countTicks();
}

function carryTicks(sent) {
  const everything = sent.querySelector("[data-select-all]");
  if (!everything) return;
  const ticked = idsOf("[name=selected]:checked");
  const unticked = [...idsOf("[name=selected]:not(:checked)"), ...sparedIds()];
  const fingerprint = everything.checked && everything.value !== "page" ? everything.value : null;
  sessionStorage.setItem("ticks", JSON.stringify({ list: location.href, fingerprint, ticked, unticked }));
}

function restoreTicks() {
  const everything = document.querySelector("[data-select-all]");
  const saved = everything && JSON.parse(sessionStorage.getItem("ticks"));
  if (everything) sessionStorage.removeItem("ticks");
  if (saved && (saved.list === location.href || document.querySelector("[role=alert]"))) {
    everything.checked = saved.fingerprint === everything.value;
    const isTicked = (id) => (everything.checked ? !saved.unticked.includes(id) : saved.ticked.includes(id));
    for (const box of all("[name=selected]")) box.checked = isTicked(box.value);
    const elsewhere = saved.unticked.filter((id) => !idsOf("[name=selected]").includes(id));
    everything.form.elements.spared.value = everything.checked ? elsewhere.join() : "";
  }
  countTicks();
}

// Keys

function moveAmongRows(step) {
  const stops = all("[type=search], a.row");
  stops[stops.indexOf(document.activeElement) + step]?.focus();
}

function onKey(event) {
  const { key, target } = event;
  const search = document.querySelector("[type=search]");
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches(TYPING)) {
    target.form?.requestSubmit();
  } else if (event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (key === "/" && search && !target.matches(TYPING)) {
    search.select();
  } else if (["ArrowDown", "ArrowUp"].includes(key) && target.matches("[type=search], a.row")) {
    moveAmongRows(key === "ArrowDown" ? 1 : -1);
  } else {
    return;
  }
  event.preventDefault();
}

// Wiring

async function onClick({ target }) {
  if (target.matches("[data-theme-button]")) nextTheme();
  if (target.matches("[data-close]")) target.closest(".toast").remove();
  if (target.matches("[data-cancel]")) delete target.closest("form").dataset.draft;
  if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
  }
}

function onInput({ target }) {
  if (target.form?.matches("[data-as-you-type]")) searchSoon(target.form);
  if (target.matches("[name=selected], [data-select-all]")) onTick(target);
  if (target.name === "picked") {
    const counter = document.querySelector("[data-picked]");
    const change = (box) => box.checked - box.defaultChecked;
    const picked = all("[name=picked]").reduce((sum, box) => sum + change(box), 0);
    counter.textContent = (Number(counter.dataset.picked) + picked).toLocaleString("en");
  }
}

function onSubmit(event) {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  if (form.matches("[data-draft]")) {
    event.preventDefault();
    sendDraft(form, event.submitter)
      .catch(() => refuse(form, "The server does not answer. Run fleet-memory ui, then save again here."))
      .finally(() => (form.ariaBusy = null));
  } else {
    carryTyping(form);
    carryTicks(form);
    setTimeout(() => (form.ariaBusy = null), 3000); // only against a double click
  }
}

applyTheme();
addEventListener("keydown", onKey);
addEventListener("click", onClick);
addEventListener("input", onInput);
addEventListener("submit", onSubmit);
// Back must not show a preview that has since been confirmed.
addEventListener("pageshow", ({ persisted }) => persisted && location.pathname.includes("/tasks/") && location.reload());
addEventListener("beforeunload", (event) => {
  const isUnsaved = (form) => isEdited(form) || "refused" in form.dataset;
  if (all("[data-draft]").some(isUnsaved)) event.preventDefault();
});
addEventListener("DOMContentLoaded", () => {
  applyTheme();
  for (const region of all("[data-live]")) served.set(region, region.outerHTML);
  restoreTyping();
  restoreTicks();
  for (const button of all("[data-theme-button]")) button.hidden = false;
  for (const button of all("[data-copy]")) button.hidden = !navigator.clipboard;
  if (document.body.dataset.pulse) keepUp();
  if (BASE && document.body.dataset.pulse) localStorage.setItem("base", BASE);
  // A plain address, typed or sent by an OAuth client, leads to where the session is.
  const known = localStorage.getItem("base");
  if (known && !BASE && document.querySelector("[name=code]") && !document.querySelector("[role=alert]")) {
    location.replace(known + location.pathname + location.search + location.hash);
  }
});
