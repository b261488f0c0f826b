// The driver for BullMQ on Node. Its command line, loads and output mirror ../common.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { Queue, Worker } from "bullmq";

/** @typedef {{ id: number, t: number, to: string, body: string }} Payload */

const BATCH_SIZE = 1000;
const PRODUCER_TASKS = 100;
const DEFAULT_BODY_BYTES = 32;
const DELAYED_GAP_US = 2003;
const SWITCHES = ["port", "jobs", "body-bytes", "delay-ms", "record", "concurrency", "remove-on-complete"];

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(SWITCHES.map((name) => [name, { type: "string" }])),
});

/**
 * @param {string} name
 * @param {number} [fallback] Without one, the switch is required.
 */
function option(name, fallback) {
  const value = Number(values[name] ?? fallback);
  if (!Number.isInteger(value)) throw new Error(`--${name} needs a whole number`);
  return value;
}

const port = option("port");
// ioredis would take port 0 to mean its default.
if (port <= 0) throw new Error("--port must be positive");
const connection = { host: "127.0.0.1", port };
const jobs = option("jobs");
const bodyBytes = option("body-bytes", DEFAULT_BODY_BYTES);

const nowUs = () => Math.round((performance.timeOrigin + performance.now()) * 1000);

/** @type {(from: number, to: number) => number[]} */
const range = (from, to) => Array.from({ length: to - from }, (_, offset) => from + offset);

/** @type {(id: number, dueUs: number) => Payload} */
const payload = (id, dueUs) => ({ id, t: dueUs, to: "user@example.com", body: "x".repeat(bodyBytes) });

/** @type {Record<string, (queue: Queue) => Promise<void>>} */
const LOADS = {
  async bulk(queue) {
    for (let first = 0; first < jobs; first += BATCH_SIZE) {
      const dueUs = nowUs();
      const ids = range(first, Math.min(jobs, first + BATCH_SIZE));
      await queue.addBulk(ids.map((id) => ({ name: "noop", data: payload(id, dueUs) })));
    }
  },

  async single(queue) {
    const tasks = range(0, PRODUCER_TASKS).map(async (first) => {
      for (let id = first; id < jobs; id += PRODUCER_TASKS) await queue.add("noop", payload(id, nowUs()));
    });
    await Promise.all(tasks);
  },

  async spaced(queue) {
    for (let id = 0; id < jobs; id++) {
      await sleep(3 + ((id * 3) % 5));
      await queue.add("noop", payload(id, nowUs()));
    }
  },

  async delayed(queue) {
    // BullMQ adds the delay to the timestamp, so fixing both gives an exact due time.
    const timestamp = Date.now();
    const firstDueUs = nowUs() + option("delay-ms") * 1000;
    const scheduled = range(0, jobs).map((id) => {
      const data = payload(id, firstDueUs + id * DELAYED_GAP_US);
      return { name: "noop", data, opts: { timestamp, delay: Math.ceil(data.t / 1000) - timestamp } };
    });
    await queue.addBulk(scheduled);
  },
};

/** @param {string} mode */
async function produce(mode) {
  const load = LOADS[mode];
  if (!load) throw new Error(`the mode must be one of work, ${Object.keys(LOADS).join(", ")}`);
  const queue = new Queue("q", { connection });
  await queue.waitUntilReady();
  const began = performance.now();
  await load(queue);
  console.log(JSON.stringify({ seconds: (performance.now() - began) / 1000 }));
  await queue.close();
}

function work() {
  const record = option("record", 0) !== 0;
  const seen = new Uint8Array(jobs);
  const tally = { distinct: 0, first_start_us: 0, slept_us: 0, starts: /** @type {number[][]} */ ([]) };

  /** @param {{ data: Payload }} job */
  async function handle({ data }) {
    if (record) tally.starts.push([data.id, data.t, nowUs()]);
    if (seen[data.id] !== 0) return;
    seen[data.id] = 1;
    tally.distinct += 1;
    if (tally.distinct === 1) tally.first_start_us = nowUs();
    if (tally.distinct === jobs) console.log(JSON.stringify({ all_started: true }));
  }

  const worker = new Worker("q", handle, {
    connection,
    ...("concurrency" in values && { concurrency: option("concurrency") }),
    ...(option("remove-on-complete", 0) !== 0 && { removeOnComplete: { count: 0 } }),
  });
  worker.on("error", console.error);
  process.stdin.resume().on("end", () => {
    process.stdout.write(`${JSON.stringify(tally)}\n`, () => process.exit(0));
  });
}

const [mode = ""] = positionals;
if (mode === "work") work();
else await produce(mode);
