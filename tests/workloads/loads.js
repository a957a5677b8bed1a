// Usage: loads.js LOAD MILLISECONDS. Warms up, prints "ready", and repeats one load for that much
// CPU time.
'use strict';

const crypto = require('crypto');
const fs = require('fs');
const zlib = require('zlib');
const { Worker, isMainThread } = require('worker_threads');

const text = Buffer.from(crypto.randomBytes(1 << 16).toString('hex'));
const large = Buffer.alloc(1 << 22);
const [left, right] = [Buffer.alloc(1 << 16), Buffer.alloc(1 << 16)];
const json = JSON.stringify(Array.from({ length: 2000 }, (_, id) => ({ id, name: 'x' + id })));
const words = 'some words '.repeat(1000);
const zeros = fs.openSync('/dev/zero', 'r');
const kept = [];
let counter = 0;

function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function toJSON() {
  return fib(16);
}

const loads = {
  compute: () => fib(25),
  hash: () => crypto.pbkdf2Sync('password', 'salt', 5000, 32, 'sha512'),
  compress: () => zlib.deflateSync(text),
  readFile: () => fs.readSync(zeros, large, 0, large.length),
  parse: () => JSON.parse(json),
  callBack: () => JSON.stringify(Array(100).fill({ toJSON })),
  allocate() {
    for (let i = 0; i < 20000; i++) kept[counter++ % 500000] = { i, pair: [i, i] };
  },
  compare() {
    for (let i = 0; i < 1000; i++) counter += left.compare(right);
  },
  match: () => /(\w+)@(\w+)/.test(words),
  compile() {
    const body = Array.from({ length: 100 }, () => `x += ${counter++} * y;`).join('');
    return new Function('x', 'y', body)(1, 2);
  },
};

function cpuMilliseconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

// The CPU clock takes a system call, so it is read only now and then.
function repeat(load, milliseconds) {
  for (const end = cpuMilliseconds() + milliseconds; cpuMilliseconds() < end;) {
    for (const pause = Date.now() + 10; Date.now() < pause;) load();
  }
}

function main(name, milliseconds) {
  if (name === 'worker') {
    new Worker(__filename).unref();
    name = 'hash';
  }
  repeat(loads[name], 300);
  fs.writeSync(1, 'ready\n');
  repeat(loads[name], Number(milliseconds));
}

if (isMainThread) main(...process.argv.slice(2));
else repeat(loads.compress, Infinity);
