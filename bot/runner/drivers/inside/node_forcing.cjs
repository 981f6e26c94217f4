// Preloaded for a diagnosis. It seeds Math.random, moves the clock, stalls the thread around timers
// and makes I/O late, but only for calls that come from the project's code. See ../injected.py.
// Node's own promises of order are kept: a timer is never moved past another, and a socket's data
// stays in order.
const fs = require("fs");
const net = require("net");
const path = require("path");
const vm = require("vm");
const { fileURLToPath } = require("url");

const orders = JSON.parse(process.env.FLAKYBOT_FORCE ?? "null");
const MOST_HITS = 100; // that are reported for each site
const MOST_READS = 200;
const RUNNER = /[\\/]node_modules[\\/](mocha|@?jest[^\\/]*|@?vitest|vite(-node)?|tiny\w+|jasmine[^\\/]*)[\\/]|^node:internal\/(test_runner|console|modules)/;
const real = { setTimeout, now: Date.now, writeSync: fs.writeSync };
const hits = new Map();
const mapped = new Map();
let secondsLeft = Math.max(0.7, ...Object.values(orders?.pauses ?? {}).map((pause) => pause.seconds));
let lastPlace = "";
let events;

function report(kind, value) {
  real.writeSync(events, `${kind}\t${value}\n`);
}

// The project's innermost `file:line` on the stack; "" if the runner made the call, and null if
// neither did.
function caller() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, calls) => calls, stackTraceLimit: 30 });
  const calls = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  for (const call of Array.isArray(calls) ? calls : []) {
    const name = call.getFileName() ?? call.getScriptNameOrSourceURL() ?? "";
    const file = name.startsWith("file:") ? fileURLToPath(name) : name;
    if (RUNNER.test(file)) return "";
    if (file.startsWith(orders.folder + path.sep) && !file.includes(`${path.sep}node_modules${path.sep}`)) {
      const inside = file.slice(orders.folder.length + 1).replaceAll(path.sep, "/");
      return (lastPlace = `${inside}:${sourceLine(call, prepareStackTrace)}`);
    }
  }
  return null;
}

// The line in the source, if the runner has installed a formatter that knows its source maps.
function sourceLine(call, format) {
  const key = `${call.getFileName()}:${call.getLineNumber()}:${call.getColumnNumber()}`;
  if (!mapped.has(key)) {
    mapped.set(key, call.getLineNumber()); // first, since the formatter may read files
    try {
      const line = /:(\d+):\d+\)?$/.exec(format(new Error(), [call]));
      if (line) mapped.set(key, line[1]);
    } catch {
      // There is no formatter, or it wants a real error.
    }
  }
  return mapped.get(key);
}

// Count a hit of a site, and return the milliseconds to pause there.
function reach(place, point) {
  if (!place) return 0;
  const site = `${place},main,${point}`;
  const hit = (hits.get(site) ?? 0) + 1;
  hits.set(site, hit);
  if (orders.observe && hit <= MOST_HITS) report("site", site);
  const pause = orders.pauses[site];
  if (!pause?.seconds || (pause.hit && pause.hit !== hit) || pause.seconds > secondsLeft + 1e-9) return 0;
  secondsLeft -= pause.seconds;
  report("paused", site);
  return pause.seconds * 1000;
}

function stall(milliseconds) {
  if (milliseconds > 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

// Replace a function. A proxy keeps its name, its length and its `promisify` form.
function wrap(holder, name, around) {
  if (typeof holder[name] !== "function") return;
  holder[name] = new Proxy(holder[name], {
    apply: (original, self, words) => around((given = words) => Reflect.apply(original, self, given), words, self),
  });
}

function stallAround(holder, name, shown = name) {
  wrap(holder, name, (call) => {
    const place = caller();
    stall(reach(place, `before:${shown}`));
    const result = call();
    stall(reach(place, `after:${shown}`));
    return result;
  });
}

// Have an asynchronous call report its result late, by callback or by promise.
function finishLate(holder, name) {
  wrap(holder, name, (call, words) => {
    const late = reach(caller() ?? lastPlace, `late:${name}`); // a stream calls with no line of the project's
    if (!late) return call();
    const done = words.at(-1);
    if (typeof done === "function") {
      const later = function (...results) {
        real.setTimeout(() => done.apply(this, results), late);
      };
      return call([...words.slice(0, -1), later]);
    }
    const result = call();
    const wait = () => new Promise((resolve) => real.setTimeout(resolve, late));
    return result instanceof Promise ? result.finally(wait) : result;
  });
}

// Have a write or a close reach the other end late. If that is another process, its reply is late.
function watchSockets() {
  const open = new Set();
  const deafen = (socket, milliseconds) => {
    const handle = socket._handle;
    if (!handle?.reading) return;
    handle.readStop();
    real.setTimeout(() => socket._handle === handle && handle.reading && handle.readStart(), milliseconds);
  };
  const track = (socket) => {
    for (const other of open) if (other.destroyed) open.delete(other);
    open.add(socket);
  };
  wrap(net.Socket.prototype, "connect", (call, _, socket) => (track(socket), call()));
  wrap(net.Server.prototype, "emit", (call, [event, socket]) => {
    if (/^(secureC|c)onnection$/.test(String(event))) track(socket);
    return call();
  });
  const lateFor = (socket, point) => open.has(socket) && reach(caller() ?? lastPlace, point);
  const arePeers = (a, b) => a.localPort && a.localPort === b.remotePort && a.remotePort === b.localPort;
  for (const name of ["_write", "_writev", "_final"]) {
    wrap(net.Socket.prototype, name, (call, _, socket) => {
      const late = lateFor(socket, name === "_final" ? "late:end" : "late:write");
      const delay = () => deafen([...open].find((other) => arePeers(other, socket)) ?? socket, late);
      if (late && socket.connecting) socket.once("connect", delay);
      else if (late) delay();
      return call();
    });
  }
  wrap(net.Socket.prototype, "_destroy", (call, _, socket) => {
    const late = socket._handle && lateFor(socket, "late:close");
    if (late) {
      socket._handle.readStop();
      wrap(socket._handle, "close", (close) => void real.setTimeout(close, late));
    }
    return call();
  });
}

// The clock that the project sees: as bot/runner/plugin/clock.py has it, in milliseconds.
const clock = { reads: 0, first: 0, offset: 0 };
function now() {
  const place = caller();
  if (!place) return real.now();
  stall(reach(place, "before:now"));
  let time = real.now();
  const moment = orders.clock && Date.parse(`${orders.clock}Z`);
  const [lastBefore, lead] = orders.cross ? orders.cross.split(",").map(Number) : [undefined, 0];
  if (++clock.reads === 1) Object.assign(clock, { first: time, offset: moment ? moment - Math.ceil(lead * 1000) - time : 0 });
  if (orders.observe && clock.reads <= MOST_READS) report("clock", `${(time - clock.first) / 1000}\t${place}`);
  if (clock.reads <= lastBefore) clock.offset = Math.min(clock.offset, moment - 1 - time);
  while (clock.reads === lastBefore + 1 && (time = real.now()) + clock.offset < moment) stall(1);
  stall(reach(place, "after:now"));
  return time + clock.offset;
}

let state = [...(orders?.seed ?? "")].reduce((hash, letter) => Math.imul(hash ^ letter.charCodeAt(0), 0x01000193), 0x811c9dc5);
let hasDrawn = false;
function seededRandom() {
  const bits = () => {
    let mixed = (state = (state + 0x9e3779b9) | 0);
    mixed = Math.imul(mixed ^ (mixed >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return (mixed ^ (mixed >>> 16)) >>> 0;
  };
  return ((bits() >>> 5) * 2 ** 26 + (bits() >>> 6)) / 2 ** 53;
}

// Each realm has its own Math and Date, and Jest makes one for each test file.
function hookRealm(realm) {
  if (orders.observe || orders.seed) {
    wrap(realm.Math, "random", (call) => {
      if (!(orders.seed || !hasDrawn) || !caller()) return call();
      if (!hasDrawn) report("random", (hasDrawn = true));
      return orders.seed ? seededRandom() : call();
    });
  }
  if (orders.observe || orders.clock || Object.keys(orders.pauses).some((site) => site.endsWith(":now"))) {
    wrap(realm.Date, "now", now);
    realm.Date = realm.Date.prototype.constructor = new Proxy(realm.Date, {
      construct: (original, words, kind) => Reflect.construct(original, words.length ? words : [now()], kind),
    });
  }
}

function hookTimersAndIO() {
  for (const name of ["setTimeout", "setInterval", "setImmediate"]) {
    stallAround(globalThis, name);
    stallAround(require("timers/promises"), name);
  }
  stallAround(process.hrtime, "bigint", "hrtime");
  stallAround(process, "hrtime");
  stallAround(Object.getPrototypeOf(performance), "now", "performance");
  for (const name of Object.keys(fs.promises)) {
    if (!/^(watch|glob|constants)$/.test(name)) [fs, fs.promises].forEach((holder) => finishLate(holder, name));
  }
  for (const name of ["read", "write", "writev", "close"]) finishLate(fs, name);
  for (const name of ["createReadStream", "createWriteStream"]) stallAround(fs, name);
  for (const name of ["spawn", "fork"]) stallAround(require("child_process"), name);
  finishLate(require("child_process"), "execFile");
  finishLate(require("dns"), "lookup");
  watchSockets();
}

if (orders) {
  events = fs.openSync(orders.events, "a");
  hookRealm(globalThis);
  wrap(vm, "createContext", (call) => {
    const context = call();
    hookRealm(vm.runInContext("globalThis", context));
    return context;
  });
  if (orders.observe || Object.keys(orders.pauses).length) hookTimersAndIO();
  require("module").syncBuiltinESMExports();
}
