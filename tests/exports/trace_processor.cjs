// Usage: node trace_processor.cjs ENGINE_FOLDER TRACE QUERY...
// Loads a trace into Perfetto's WebAssembly engine and prints each query's one text cell on a line.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [folder, trace, ...queries] = process.argv.slice(2);
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const number = (field, n) => Buffer.from([...varint(field * 8), ...varint(n)]);
const bytes = (field, data) =>
  Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(data.length)]), data]);

// The engine expects a web worker, whose only request is for its own module.
const worker = {
  console: { ...console, log: console.error },
  Uint8Array, URL, TextDecoder, performance, setTimeout, clearTimeout,
  crypto: require("node:crypto").webcrypto,
  WorkerGlobalScope: class {},
  location: { href: "file:///engine" },
  XMLHttpRequest: class {
    open(_, name) { this.response = fs.readFileSync(path.join(folder, path.basename(name))); }
    send() {}
  },
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

let replies = [];
let sequence = 0;
const port = { postMessage: (reply) => replies.push(reply) };
worker.onmessage({ data: port });

function call(method, ...fields) {
  replies = [];
  const request = Buffer.concat([number(1, sequence++), number(2, method), ...fields]);
  port.onmessage({ data: bytes(1, request) });
  return Buffer.concat(replies).toString();
}

setTimeout(() => {
  const content = fs.readFileSync(trace);
  for (let at = 0; at < content.length; at += 1 << 24) {
    call(APPEND, bytes(101, content.subarray(at, at + (1 << 24))));
  }
  call(FINALIZE);
  for (const query of queries) {
    const framed = `SELECT char(2, 2, 2, 64) || (${query}) || char(3, 3, 3) AS cell`;
    const reply = call(QUERY, bytes(103, bytes(1, Buffer.from(framed))));
    const cell = /\x02\x02\x02@(.*)\x03\x03\x03/s.exec(reply);
    if (!cell) throw new Error(reply);
    console.log(cell[1]);
  }
});
