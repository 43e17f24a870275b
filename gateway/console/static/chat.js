// The messages of a page: live changes, history, folding and editing.
import { follow } from "./live.js";
import { $, $$, load, on, throttle, parse, refresh, toast } from "./page.js";

const log = $("#log");
const scroll = $("#scroll");
const composer = $("#composer textarea");
const { channel, me } = document.body.dataset;
// Limits the memory of a page that is left open on a busy channel.
const maxMessages = 400;

const seqOf = (message) => Number(message.dataset.seq);
const byId = (id) => document.getElementById(`m-${id}`);
const isFollowing = () => !("past" in log.dataset) && scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 60;
const toEnd = () => (scroll.scrollTop = scroll.scrollHeight);
const dayOf = new Intl.DateTimeFormat(undefined, { dateStyle: "full" }).format;
const days = new WeakMap();
const newButton = (className, textContent) => Object.assign(document.createElement("button"), { type: "button", className, textContent });
const refreshThreads = throttle(3000, () => refresh(["threads"]));

// decorate adds day separators, and a "Show all" button to long messages.
function decorate() {
  let previous;
  for (const message of $$("#log > .message")) {
    if (!days.has(message)) days.set(message, dayOf(new Date($("time", message).dateTime)));
    const day = days.get(message);
    if (day === previous) delete message.dataset.day;
    else message.dataset.day = day;
    previous = day;
  }
  for (const text of $$(".body:not(.folds) > .markdown").filter((e) => e.scrollHeight > e.clientHeight + 4)) {
    text.parentElement.classList.add("folds");
    text.after(Object.assign(newButton("fold", "Show all"), { ariaExpanded: "false" }));
  }
}

// preservingScroll runs change and keeps the message that the user is reading in place.
function preservingScroll(change) {
  const following = isFollowing();
  const top = scroll.getBoundingClientRect().top;
  const anchor = $$(".message", log).find((message) => message.getBoundingClientRect().bottom > top);
  const before = anchor?.getBoundingClientRect().top;
  change(following);
  decorate();
  if (following) toEnd();
  else if (anchor?.isConnected) scroll.scrollTop += anchor.getBoundingClientRect().top - before;
}

function replace(old, fresh) {
  if (Number(fresh.dataset.version) <= Number(old.dataset.version)) return;
  $(".replies", fresh).replaceWith($(".replies", old)); // Events carry no reply count.
  const editor = $(".editor", old);
  if (editor) fresh.append(editor);
  const unfolded = $(".body.open", old);
  if (unfolded) {
    $(".markdown", unfolded).replaceWith($(".markdown", fresh));
    $(".body", fresh).replaceWith(unfolded);
  }
  old.className = fresh.className;
  old.dataset.version = fresh.dataset.version;
  old.replaceChildren(...fresh.childNodes);
}

function insert(message) {
  if (document.getElementById(message.id)) return;
  let before = log.lastElementChild;
  while (before && seqOf(before) > seqOf(message)) before = before.previousElementSibling;
  if (before?.matches(".older")) return; // It belongs to history that is not loaded.
  if (before) before.after(message);
  else log.prepend(message);
}

function trim() {
  const messages = $$(".message", log);
  if (messages.length <= maxMessages || $(".editor", log)) return;
  const first = messages.at(-maxMessages);
  while (first.previousSibling) first.previousSibling.remove();
  const older = newButton("older", "Older messages");
  older.dataset.older = `/threads/${log.dataset.thread}/history?before=${seqOf(first)}`;
  log.prepend(older);
  nearTop.observe(older);
}

// countReplies shows the last thread_seq less the deleted replies. Both only rise, so it does not matter in
// which order events and responses arrive.
function countReplies(link, thread, lastSeq, deleted = 0) {
  const known = { lastSeq: Number(link.dataset.lastSeq ?? 0), count: Number(link.dataset.count ?? 0) };
  lastSeq = Math.max(lastSeq, known.lastSeq);
  const count = lastSeq - Math.max(deleted, known.lastSeq - known.count);
  Object.assign(link.dataset, { thread, lastSeq, count });
  Object.assign(link, { hidden: false, href: `/threads/${thread}` });
  $("span", link).textContent = count === 1 ? "1 reply" : `${count} replies`;
}

// A deletion's event does not say whether the page has counted it, so the server is asked.
const outdatedReplies = new Set();
const recountReplies = throttle(1000, () => {
  outdatedReplies.forEach(async (link) => {
    outdatedReplies.delete(link);
    if (!link.isConnected) return;
    const fresh = await load(`/messages/${link.closest(".message").id.slice("m-".length)}/replies`);
    const { thread, lastSeq, count } = fresh?.firstElementChild.dataset ?? {};
    if (thread) countReplies(link, thread, Number(lastSeq), lastSeq - count);
  });
});

function applyToLog({ type, thread, message, threadSeq, html }, following) {
  const shown = byId(message);
  const replies = $(`.replies[data-thread="${thread}"]`);
  const here = thread === log.dataset.thread;
  if (type === "message.created") {
    if (replies) countReplies(replies, thread, threadSeq);
    if (!here || !html || "past" in log.dataset) return;
    insert(parse(html).firstElementChild);
    if (following) return;
    $("#latest").hidden = false;
    if (log.childElementCount > 5 * maxMessages) log.dataset.past = ""; // Stop appending for a user who is far behind. "New messages" reloads.
  } else if (type === "message.updated" && shown && html) replace(shown, parse(html).firstElementChild);
  else if (type === "message.deleted" && replies) {
    outdatedReplies.add(replies);
    recountReplies();
    shown?.remove();
  } else if (type === "message.deleted") shown?.remove();
  else if (type === "thread.created" && shown) countReplies($(".replies", shown), thread, 0);
  else if ((type === "thread.moved" || type === "thread.deleted") && here) location.reload();
  else if (type === "thread.updated" && here) refresh(["thread-head", "title"]);
  else if (type === "run.state_changed" && shown) $(".run", shown).replaceChildren(parse(html));
}

follow((changes) => {
  const own = changes.filter((change) => change.channel === channel || change.type === "thread.moved");
  if (!own.length) return;
  if ($("#threads")) refreshThreads();
  const slot = $("[data-first-from][hidden]");
  const first = slot && own.find(({ author, html }) => html && author === slot.dataset.firstFrom);
  if (first) {
    slot.replaceChildren(parse(first.html));
    slot.hidden = false;
    decorate();
  }
  if (!log) return;
  preservingScroll((following) => {
    for (const change of own) applyToLog(change, following);
    if (following) trim();
  });
});

async function loadOlder(button) {
  if (button.disabled) return;
  button.disabled = true;
  const older = await load(button.dataset.older);
  button.disabled = false;
  if (!older || !button.isConnected) return;
  nearTop.unobserve(button);
  log.ariaLive = "off"; // Screen readers should not announce old messages.
  preservingScroll(() => button.replaceWith(older));
  setTimeout(() => (log.ariaLive = null), 500);
  $$(".older").forEach((next) => nearTop.observe(next));
}

const nearTop = new IntersectionObserver((entries) => entries.forEach((e) => e.isIntersecting && loadOlder(e.target)), { root: scroll, rootMargin: "400px" });

on("click", ".older", loadOlder);
on("click", "#latest", () => ("past" in log.dataset ? location.assign(location.pathname) : toEnd()));

on("click", ".fold", (button) => {
  const open = button.parentElement.classList.toggle("open");
  Object.assign(button, { textContent: open ? "Show less" : "Show all", ariaExpanded: open });
  if (!open) button.scrollIntoView({ block: "nearest" });
});

on("click", ".if-reply", (link, event) => {
  const replies = $(".replies[href]", link.closest(".message"));
  if (!replies) return;
  event.preventDefault();
  replies.click();
});

async function edit(button) {
  const message = button.closest(".message");
  const editor = await load(button.dataset.edit);
  if (!editor) return toast("The message cannot be edited now. Reload the page.");
  if (!$(".editor", message)) preservingScroll(() => message.append(editor));
  const text = $("textarea", message);
  text.focus();
  text.selectionStart = text.value.length;
}

function closeEditor(editor) {
  editor.remove();
  composer?.focus();
}

on("click", "[data-edit]", edit);
on("click", ".editor [data-cancel]", (button) => closeEditor(button.form));
on("keydown", ".editor", (editor, { key }) => key === "Escape" && closeEditor(editor));
on("succeeded", ".editor", (editor, { detail }) => {
  const message = editor.closest(".message");
  closeEditor(editor);
  preservingScroll(() => replace(message, parse(detail.html).firstElementChild));
});
on("succeeded", ".if-delete", (form) => preservingScroll(() => form.closest(".message").remove()));

// A draft survives a reload, and signing in again.
const draft = `draft ${me} ${log?.dataset.thread}`;
on("input", "#composer", () => sessionStorage.setItem(draft, composer.value));
on("succeeded", "#composer", (_, { detail }) => {
  const sent = detail.values.get("content_md");
  if (composer.value.startsWith(sent)) composer.value = composer.value.slice(sent.length); // The user may have kept typing.
  sessionStorage.setItem(draft, composer.value);
  if ("past" in log.dataset) return location.assign(location.pathname);
  preservingScroll(() => insert(parse(detail.html).firstElementChild));
  toEnd();
});
on("keydown", "#composer textarea", ({ value }, { key }) => {
  const last = key === "ArrowUp" && !value && $$(".own [data-edit]", log).at(-1);
  if (last) edit(last);
});

decorate();
if (log) {
  if (composer) composer.value ||= sessionStorage.getItem(draft) ?? "";
  const linked = document.getElementById(location.hash.slice(1));
  if (linked) linked.scrollIntoView({ block: "center" });
  else if ("past" in log.dataset) scroll.scrollTop = (scroll.scrollHeight - scroll.clientHeight) / 2;
  else toEnd();
  if (!linked && matchMedia("(pointer: fine)").matches) composer?.focus();

  let following = isFollowing();
  scroll.addEventListener("scroll", () => {
    following = isFollowing();
    if (following) $("#latest").hidden = true;
  });
  new ResizeObserver(() => {
    decorate();
    if (following) toEnd();
  }).observe(scroll);
  $$(".older").forEach((older) => nearTop.observe(older));
}
