// Receives this tab's events from the stream worker, and keeps the unread marks current.
import { $, throttle, refresh } from "./page.js";

const { channel, me } = document.body.dataset;
let seq = Number(document.body.dataset.seq);
let port;

const channelLink = (id) => $(`#sidebar [data-channel="${id}"]`);
const showUnread = () => (document.title = ($("#sidebar .unread") ? "● " : "") + document.title.replace(/^● /, ""));
const reading = () => !document.hidden && $("[data-reading]") && !$("[data-past]");
const signingOut = () => $("[action='/do/DeleteSession'][aria-busy=true]"); // A reload would interrupt that navigation.
const refreshLayout = throttle(2000, () => refresh(["sidebar", "channel-head"]));

function setUnread(id, unread) {
  channelLink(id)?.classList.toggle("unread", unread);
  showUnread();
}

let unsaved = false;
function saveRead() {
  if (!unsaved) return;
  unsaved = false;
  navigator.sendBeacon(`/do/MarkChannelRead?channel_id=${channel}`); // A beacon is sent even if the page closes.
  port.postMessage({ read: channel });
}
const saveReadSoon = throttle(2000, saveRead); // Each call counts against the user's rate limit.

function markRead() {
  if (!reading() || !channelLink(channel)?.matches(".unread")) return showUnread();
  setUnread(channel, false);
  unsaved = true;
  saveReadSoon();
}

function receive({ data }, apply) {
  if (data.reload) return signingOut() || location.reload();
  if (data.read) return setUnread(data.read, false);
  if ("online" in data) $("#offline").hidden = data.online;
  seq = data.seq ?? seq;
  const changes = data.changes ?? [];
  for (const change of changes) {
    if (change.type === "message.created" && (change.author !== me || change.channel === channel)) setUnread(change.channel, true);
    if (change.type.startsWith("channel.") || (change.type === "message.created" && !channelLink(change.channel))) refreshLayout();
  }
  apply(changes);
  markRead();
}

// follow calls apply with each batch of changes since the page was rendered.
export function follow(apply) {
  if (!me) return;
  const script = new URL("stream.js", import.meta.url);
  const shared = "SharedWorker" in window;
  port = shared ? new SharedWorker(script).port : new Worker(script);
  port.onmessage = (event) => receive(event, apply);
  const join = () => port.postMessage({ join: { seq, channel } });
  const leave = () => port.postMessage({});
  join();
  addEventListener("pageshow", ({ persisted }) => persisted && join());
  addEventListener("pagehide", leave);
  document.addEventListener("refreshed", markRead);
  document.addEventListener("visibilitychange", () => {
    if (!shared) (document.hidden ? leave : join)(); // Without a shared worker, only visible tabs hold a connection.
    if (document.hidden) saveRead();
    markRead();
  });
  markRead();
}
