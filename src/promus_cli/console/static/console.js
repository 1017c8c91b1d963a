// Loads the parts of a page, and sends its forms. Only the server's templates ever become HTML.

import { offerWallets, openRelay } from "./wallet.js";

const GONE = "The console does not answer. Run promus console again, and use its new link.";
const SETTLE_MS = 700;
const HURRIED_SECONDS = 0.25;
const headers = { "Promus-Token": document.querySelector("meta[name=token]").content };
const toast = document.getElementById("toast");
let toastTimer;
let isUnsaved = false;

function say(message) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), 4000 + 50 * message.length);
}

// The response's HTML: a part, or the problem that took its place.
async function htmlOf(response) {
  if (response && response.status !== 403 && response.status < 500) return response.text();
  const problem = response?.status >= 500 ? "The console failed. Its terminal says why." : GONE;
  return `<p class="callout bad" role="alert">${problem}</p>`;
}

function watch(part) {
  let shown, timer, latest;
  async function load() {
    clearTimeout(timer);
    const mine = (latest = Symbol());
    const response = await fetch(part.dataset.part, { headers }).catch(() => null);
    const html = response?.ok || !("quiet" in part.dataset) ? await htmlOf(response) : "";
    if (mine !== latest) return;
    if (html !== shown) show(part, (shown = html));
    const seconds = part.querySelector("[data-hurry]") ? HURRIED_SECONDS : part.dataset.every;
    if (seconds) timer = setTimeout(() => document.hidden || load(), seconds * 1000);
  }
  document.addEventListener("visibilitychange", () => !document.hidden && part.dataset.every && load());
  load();
  return load;
}

function show(part, html) {
  const hadFocus = part.contains(document.activeElement);
  part.innerHTML = html.trim();
  part.removeAttribute("aria-busy");
  if (hadFocus) Object.assign(part, { tabIndex: -1 }).focus({ preventScroll: true });
  // A click that was meant for one request must not land on another that took its place.
  for (const button of part.querySelectorAll("[data-settle] button")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), SETTLE_MS);
  }
}

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const relay = "wallet" in form.dataset ? await openRelay(say) : null;
  if (relay) body.set("relay", relay.name);
  try {
    return await fetch(form.getAttribute("action"), { method: "POST", headers, body });
  } finally {
    relay?.close();
    if (relay) say("");
  }
}

const parts = [...document.querySelectorAll("[data-part]")].map(watch);

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  document.getElementById("refusal")?.remove();
  form.ariaBusy = "true";
  const response = await send(form, event.submitter).catch(() => null);
  form.ariaBusy = null;
  if (!response?.ok) {
    // The form stays as it is, so nothing that was typed is lost.
    const refusal = Object.assign(document.createElement("div"), { id: "refusal" });
    refusal.innerHTML = await htmlOf(response);
    (form.closest("li, .head") ?? form).after(refusal);
    return refusal.scrollIntoView({ block: "nearest" });
  }
  const { message, go } = await response.json();
  isUnsaved = false;
  if (go) {
    sessionStorage.message = message;
    return location.assign(go);
  }
  form.reset();
  say(message);
  for (const load of parts) load();
});

addEventListener("input", ({ target }) => (isUnsaved ||= Boolean(target.closest("[data-unsaved]"))));
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isModified = event.ctrlKey || event.metaKey;
  if (key === "Enter" && target.matches("textarea") && !event.isComposing) {
    if (!isModified && (event.shiftKey || !("enterSends" in target.dataset))) return;
    event.preventDefault();
    target.form.requestSubmit();
  } else if (key === "/" && !isModified && !target.matches("input, textarea, select")) {
    const search = document.querySelector("input[type=search]");
    if (search) event.preventDefault();
    search?.focus();
  }
});

const wallets = document.getElementById("wallets");
if (wallets) offerWallets(wallets, document.getElementById("owner"), say);
say(sessionStorage.message ?? "");
delete sessionStorage.message;
