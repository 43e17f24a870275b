// This tab's end of the event stream, and the unread marks that follow from it.
import { $, paced, renew } from "./page.js";

const { channel, me } = document.body.dataset;
const title = document.title;
let seq = Number(document.body.dataset.seq);
let port;

const channelLink = (id) => $(`#sidebar [data-channel="${id}"]`);
const showUnread = () => (document.title = ($("#sidebar .unread") ? "● " : "") + title);
const reading = () => !document.hidden && $("[data-reading]") && !$("[data-past]");
const signingOut = () => $("[action='/do/DeleteSession'][aria-busy=true]"); // Then the tab is on its way already.
const renewFrame = paced(2000, () => renew(["sidebar", "channel-head"]));

function setUnread(id, unread) {
  channelLink(id)?.classList.toggle("unread", unread);
  showUnread();
}

let unsaved = false;
function saveRead() {
  if (!unsaved) return;
  unsaved = false;
  navigator.sendBeacon(`/do/MarkChannelRead?channel_id=${channel}`); // A beacon outlives the page.
  port.postMessage({ read: channel });
}
const saveReadSoon = paced(2000, saveRead); // Each call draws on the reader's rate limit.

function catchUp() {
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
    if (change.type.startsWith("channel.") || (change.type === "message.created" && !channelLink(change.channel))) renewFrame();
  }
  apply(changes);
  catchUp();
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
  document.addEventListener("renewed", catchUp);
  document.addEventListener("visibilitychange", () => {
    if (!shared) (document.hidden ? leave : join)(); // Without sharing, only a tab in view holds a connection.
    if (document.hidden) saveRead();
    catchUp();
  });
  catchUp();
}
