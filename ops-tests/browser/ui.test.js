import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";

import { openPage, READ_TOKEN, signIn, startBrowser, startWorker, TOKEN } from "./rig.js";

/** A report on a missing file has the file's name in its arguments and in its error. */
const MARKUP = "<img src=x onerror=alert(1)><script>alert(2)";
const SECTIONS = [
  "/",
  "/queues",
  "/jobs",
  "/dead",
  "/batches",
  "/topics",
  "/events",
  "/workers",
  "/schedules",
  "/locks",
  "/limits",
  "/doctor",
];

const browser = await startBrowser();
after(() => browser.close());

/** @param {string} orders */
function report(orders) {
  return { name: "build_sales_report", args: { orders }, retries: 0 };
}

test("an operator signs in, finds a dead job that holds markup, retries it and sees it finish", async (t) => {
  const { url, folder, api } = await startWorker(t);
  await api("/jobs", report(MARKUP));
  const page = await openPage(t, browser, url);
  await page.goto("/");
  await signIn(page, "a guess");
  await page.getByText("That token is not right.").waitFor();
  await signIn(page, TOKEN);

  await page.getByRole("link", { name: "See why" }).click();
  await page.getByRole("link", { name: `cannot open ${MARKUP}` }).click();
  await page.getByRole("heading", { name: "Arguments" }).waitFor();
  assert.deepEqual(JSON.parse(await page.locator("pre.code").innerText()), { orders: MARKUP });
  assert.ok((await page.locator(".failure pre").innerText()).includes(MARKUP));
  assert.equal(await page.locator("main img, main script").count(), 0);

  // A pipe keeps the job running until it is written to, so the page has to notice the end by itself.
  execFileSync("mkfifo", [join(folder, MARKUP)]);
  await page.getByRole("button", { name: "Retry" }).click();
  await page.getByRole("status").getByText("Retried").waitFor();
  await page.locator("#heading .badge.running").waitFor();
  await writeFile(join(folder, MARKUP), "product,quantity,price\nRope,2,3.50\n");
  await page.getByText("This job has left its queue").waitFor();

  await page.getByRole("link", { name: "Overview" }).click();
  await page.getByText("All is well.").waitFor();
  assert.equal(await page.locator(".tile.good > b").innerText(), "1");
  assert.equal((await readdir(join(folder, "reports"))).length, 1);

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Token").waitFor();
  assert.equal((await page.goto("/dead"))?.status(), 401);
});

test("retry-all asks first, works by keyboard, and takes only the jobs with that error", async (t) => {
  const { url, api } = await startWorker(t);
  for (const orders of ["two\nlines", "two\nlines", "other"]) await api("/jobs", report(orders));
  const page = await openPage(t, browser, url);
  await page.goto("/");
  await signIn(page, TOKEN);
  await page.locator("#troubles").getByText("3 jobs", { exact: true }).waitFor();
  await page.goto("/dead");

  const retryAll = page.getByRole("row", { name: "two lines" }).getByRole("button", { name: "Retry all" });
  await retryAll.press("Enter");
  await page.getByRole("dialog").getByText("that has this error?").waitFor();
  await page.keyboard.press("Escape");
  await retryAll.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByText("Retried 2 dead jobs.").waitFor();
});

test("events appear as they happen, as text, and wait while the page is paused", async (t) => {
  const { url, api } = await startWorker(t);
  const page = await openPage(t, browser, url);
  await page.goto("/events");
  await Promise.all([page.waitForResponse("/events/stream"), signIn(page, READ_TOKEN)]);
  await page.getByText("Nothing has happened yet").waitFor();
  await api("/jobs", report(MARKUP));
  await page.getByRole("row", { name: `cannot open ${MARKUP}` }).waitFor();
  assert.equal(await page.locator("#events tbody .badge").first().textContent(), "dead");
  assert.equal(await page.locator("main img, main script, .empty:visible").count(), 0);

  await page.getByRole("button", { name: "Live" }).click();
  const { id } = await api("/jobs", report("later"));
  assert.equal((await api(`/jobs/${id}/result?wait=20s`)).outcome, "dead");
  assert.equal(await page.getByText(id).count(), 0);
  await page.getByRole("button", { name: "Paused" }).click();
  await page.getByRole("row", { name: "cannot open later" }).waitFor();
});

test("every page fits a phone, and offers a reader no change", async (t) => {
  const { url, api } = await startWorker(t);
  const { id } = await api("/jobs", report("long".repeat(50)));
  await api(`/locks/${"long".repeat(50)}`, { ttl: "1h" });
  await api(`/topics/${"long".repeat(50)}/messages`, { message: 1 });
  const page = await openPage(t, browser, url, { viewport: { width: 360, height: 740 } });
  await page.goto("/");
  await signIn(page, READ_TOKEN);
  await page.getByRole("link", { name: "See why" }).waitFor();
  for (const path of [...SECTIONS, "/queues/reports", `/topics/${"long".repeat(50)}`, `/jobs/${id}`]) {
    assert.equal((await page.goto(path))?.status(), 200, path);
    const tooWide = await page
      .locator("html, .card")
      .evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length);
    assert.equal(tooWide, 0, path);
    assert.equal(await page.locator("main form[method=post]").count(), 0, path);
  }
});

test("the theme follows the system until it is switched, and a page says when it is stale", async (t) => {
  const { url, stop } = await startWorker(t);
  const page = await openPage(t, browser, url, { colorScheme: "dark" });
  await page.goto("/");
  await signIn(page, TOKEN);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await page.getByRole("button", { name: "light and dark" }).click();
  await page.reload();
  assert.notEqual(await background(), dark);

  await stop();
  await page.getByRole("alert").getByText("This page is out of date.").waitFor();
});
