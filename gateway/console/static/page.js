// What every page needs: local times, notices, and parts that renew themselves.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

// on listens at the document, so that it also holds for what is added later.
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// parse takes only HTML that the console's templates have written.
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  enhance(template.content);
  return template.content;
}

// load returns a page or a fragment, or nothing if it cannot be had.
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
  // On a phone, each cell stands under the name of its column.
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

// renew replaces the elements with these ids by the server's current ones. What was typed, opened
// or scrolled to stays.
export async function renew(ids, url = location.href) {
  const page = await load(url);
  for (const id of page ? ids : []) {
    const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (!old || !fresh || old.isEqualNode(fresh)) continue;
    const focused = old.contains(document.activeElement) && document.activeElement;
    const offsets = $$(".page, .places", old).map((e) => e.scrollTop);
    for (const typed of $$("form[data-typed]", old)) {
      const twin = $$("form", fresh).find((form) => formKey(form) === formKey(typed));
      twin?.closest("details")?.setAttribute("open", "");
      twin?.replaceWith(typed);
    }
    old.replaceWith(fresh);
    $$(".page, .places", fresh).forEach((e, i) => (e.scrollTop = offsets[i] ?? 0));
    if (focused) (focused.isConnected ? focused : $("#main")).focus({ preventScroll: true });
  }
  document.dispatchEvent(new Event("renewed"));
  return page !== null;
}

// poll renews the parts that no event reports on, unless the reader is using them.
export function poll() {
  const inUse = (e) => $(":focus-visible, [data-typed], [aria-busy=true]", e) || (!getSelection().isCollapsed && getSelection().containsNode(e, true));
  setTimeout(async () => {
    const parts = document.hidden || $("dialog[open]") ? [] : $$("[data-poll]").filter((e) => !inUse(e));
    if (parts.length) await renew(parts.map((e) => e.id), parts[0].dataset.poll || undefined);
    poll();
  }, 3000);
}

// paced returns a function that runs work soon, but no more often than once in the given time.
export function paced(milliseconds, work) {
  let timer = null;
  let last = -milliseconds;
  return () => {
    timer ??= setTimeout(() => {
      [timer, last] = [null, performance.now()];
      work();
    }, last + milliseconds - performance.now());
  };
}
