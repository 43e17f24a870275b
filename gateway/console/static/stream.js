// A worker that holds one event stream for all tabs. A browser allows six connections to a host, so a
// stream per tab would leave the seventh without any.
//
// Each tab has its own position in the event log. The stream starts at the earliest, and a tab is sent only
// the events after its own.

const tabs = new Map(); // From a port to {seq, channel}.
const keepAliveTimeout = 45_000;
let source, timer;
let failures = 0;

function open() {
  source?.close();
  clearTimeout(timer);
  if (!tabs.size) return;
  const query = new URLSearchParams({ after: Math.min(...[...tabs.values()].map((tab) => tab.seq)) });
  for (const channel of new Set([...tabs.values()].map((tab) => tab.channel))) query.append("channel", channel);
  source = new EventSource(`/live?${query}`);
  source.onmessage = ({ data }) => receive(JSON.parse(data));
  source.onerror = retry;
  timer = setTimeout(retry, keepAliveTimeout);
}

function retry() {
  source.close();
  clearTimeout(timer);
  timer = setTimeout(open, Math.min(500 * 2 ** failures, 10_000));
  if (++failures > 1) broadcast({ online: false });
}

function receive({ seq, changes = [], end }) {
  if (end === "unauthenticated" || end === "resync_required") {
    broadcast({ reload: true });
    tabs.clear(); // The stale position of a suspended tab would end the next stream too.
    return open();
  }
  if (end) return retry();
  failures = 0;
  clearTimeout(timer);
  timer = setTimeout(retry, keepAliveTimeout);
  for (const [port, tab] of tabs) {
    const fresh = changes.filter((change) => change.seq > tab.seq);
    tab.seq = Math.max(tab.seq, seq);
    port.postMessage({ online: true, seq: tab.seq, changes: fresh });
  }
}

function broadcast(message) {
  for (const port of tabs.keys()) port.postMessage(message);
}

function serve(port) {
  port.onmessage = ({ data }) => {
    if (data.read) return broadcast(data);
    if (data.join) tabs.set(port, data.join);
    else tabs.delete(port);
    if (data.join || !tabs.size) open();
  };
}

if ("onconnect" in self) self.onconnect = ({ ports }) => serve(ports[0]);
else serve(self);
