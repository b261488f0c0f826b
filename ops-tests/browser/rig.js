// A worker with the web UI and a Redis of its own, and a browser to visit it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { chromium } from "playwright-core";

export const TOKEN = "token-for-everything";
export const READ_TOKEN = "token-for-reading";

/** It only bounds a failure, so it is generous. */
const DEADLINE_MS = 120_000;

/** Keeps Chromium from calling any host but the one under test. */
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** @param {string} name */
function variable(name) {
  return process.env[name] || assert.fail(`${name} is not set; use ops-tests/browser/run`);
}

export function startBrowser() {
  return chromium.launch({ executablePath: variable("CHROMIUM"), args: QUIET });
}

/** @param {import("node:test").TestContext} test It stops the worker when it ends. */
export async function startWorker(test) {
  const folder = await mkdtemp(join(tmpdir(), "windlass-ui-"));
  const worker = spawn(
    variable("TEST_WINDLASS"),
    ["--embedded", "redis", "work", "--admin", "--listen", "127.0.0.1:0"],
    {
      cwd: folder,
      env: { PATH: process.env.PATH, WINDLASS_ADMIN_TOKEN: TOKEN, WINDLASS_ADMIN_READ_TOKEN: READ_TOKEN },
      stdio: ["ignore", "ignore", "pipe"],
    },
  );
  const exited = once(worker, "exit");
  const stop = async () => {
    worker.kill();
    await exited;
  };
  test.after(() => stop().then(() => rm(folder, { recursive: true })));

  let log = "";
  await new Promise((resolve, reject) => {
    worker.stderr.on("data", (text) => (log += text).includes("worker started") && resolve(undefined));
    exited.then(() => reject(new Error(`the worker ended:\n${log}`)), reject);
  });
  const url = log.match(/url=(http:\S+)\//)?.[1] ?? assert.fail(log);

  /**
   * @param {string} path
   * @param {object} [body] To post.
   * @returns {Promise<any>}
   */
  async function api(path, body) {
    const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
    const response = await fetch(
      `${url}/api/v1${path}`,
      body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers },
    );
    assert.ok(response.ok, `${path}: ${response.status}`);
    return response.json();
  }
  return { url, folder, api, stop };
}

/**
 * A page that fails the test if a script throws, opens an alert, breaks the policy or asks another host.
 * @param {import("node:test").TestContext} test
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function openPage(test, browser, url, options) {
  const page = await browser.newPage({ baseURL: url, ...options });
  page.setDefaultTimeout(DEADLINE_MS);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(`${url}/`) || faults.push(request.url()));
  test.after(async () => {
    await page.context().close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} token
 */
export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}
