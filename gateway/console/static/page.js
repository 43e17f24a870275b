// Helpers for every page: local times, toasts, and refreshing parts of the page.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

// on delegates an event to the document, so that it also covers elements that are added later.
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// parse does not sanitize, so it must only get HTML from the console's templates.
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  enhance(template.content);
  return template.content;
}

// load fetches a page or a fragment. It returns null on any failure.
export async function load(url) {
  try {
    const response = await fetch(url);
    return response.ok && !response.redirected ? parse(await response.text()) : null;
  } catch {
    return null;
  }
}

const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;
const clock = formatter({ timeStyle: "short" });
const dateAndClock = formatter({ dateStyle: "medium", timeStyle: "short" });
const exact = formatter({ dateStyle: "full", timeStyle: "long" });

export function enhance(root) {
  for (const time of $$("time", root)) {
    const at = new Date(time.dateTime);
    const today = at.toDateString() === new Date().toDateString();
    time.textContent = today && time.closest(".message") ? clock(at) : dateAndClock(at);
    time.title = exact(at);
  }
  // On a phone, CSS labels each cell with the name of its column.
  for (const cell of $$(".card tbody td:not(.markdown *)", root)) {
    const column = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex]?.textContent;
    if (column && cell.textContent.trim()) cell.dataset.column = column;
  }
}

let toastTimer;
export function toast(text) {
  const element = $("#toast");
  if (!element) return;
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 6000);
}

const formKey = (form) => `${form.getAttribute("id")} ${form.getAttribute("action")}`;

// refresh replaces the elements with these ids by their current versions from the server. It preserves
// edited forms, focus and scroll positions.
export async function refresh(ids, url = location.href) {
  const page = await load(url);
  for (const id of page ? ids : []) {
    const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (!old || !fresh || old.isEqualNode(fresh)) continue;
    const focused = old.contains(document.activeElement) && document.activeElement;
    const offsets = $$(".page, .places", old).map((e) => e.scrollTop);
    for (const typed of $$("form[data-typed]", old)) {
      const match = $$("form", fresh).find((form) => formKey(form) === formKey(typed));
      match?.closest("details")?.setAttribute("open", "");
      match?.replaceWith(typed);
    }
    old.replaceWith(fresh);
    $$(".page, .places", fresh).forEach((e, i) => (e.scrollTop = offsets[i] ?? 0));
    if (focused) (focused.isConnected ? focused : $("#main")).focus({ preventScroll: true });
  }
  document.dispatchEvent(new Event("refreshed"));
  return page !== null;
}

// poll refreshes the parts for which there are no events, unless the user is interacting with them.
export function poll() {
  const inUse = (e) => $(":focus-visible, [data-typed], [aria-busy=true]", e) || (!getSelection().isCollapsed && getSelection().containsNode(e, true));
  setTimeout(async () => {
    const parts = document.hidden || $("dialog[open]") ? [] : $$("[data-poll]").filter((e) => !inUse(e));
    if (parts.length) await refresh(parts.map((e) => e.id), parts[0].dataset.poll || undefined);
    poll();
  }, 3000);
}

// throttle returns a function that schedules work, at most once per interval.
export function throttle(milliseconds, work) {
  let timer = null;
  let last = -milliseconds;
  return () => {
    timer ??= setTimeout(() => {
      [timer, last] = [null, performance.now()];
      work();
    }, last + milliseconds - performance.now());
  };
}
