// The page in a real browser. FORMS=served,saved also tests the saved one, which needs the feature `web`.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { desk, enter, explore, launch, program, savedBy, settled, text } from "./browser.js";

const TITLE = "</script><img src=x onerror=alert(1)> & co";
const SCENARIO = `title = "${TITLE}"
duration = "10m"
replications = 4
checks = ["peak_rps <= 12"]

[fleet.agents]
names_file = "hosts.txt"

[source.api]
service_time = { kind = "lognormal", median = "50ms", p99 = "1s" }
limit.burst = { kind = "token-bucket", rate = "10/s", burst = 10 }

[controller.poll]
interval = "5m"
startup_spread = "4m"

[variant."<b>herd"]
controller.poll.startup_spread = "0s"
`;
const SPREAD = "set.controller.poll.startup_spread";
const HOSTS = Array.from({ length: 300 }, (_, n) => `web-${n}\n`).join("");

for (const form of (process.env.FORMS ?? "served").split(",")) {
  describe(`the ${form} page`, () => {
    const cwd = desk({ "s.toml": SCENARIO, "hosts.txt": HOSTS, "secret.txt": "hunter2 x\n" });
    let browser, explorer;
    before(async () => ([browser, explorer] = [await launch(), await explore(form, cwd, ["s.toml"])]));
    after(() => (explorer.stop(), browser.close()));

    /** @param {string[]} words */
    const run = (...words) => spawnSync(program, ["run", ...words, "--no-charts", "-o", "out"], { cwd, encoding: "utf8" });

    /**
     * It fails on any error in the page, and on any request that leaves it.
     * @param {string} name
     * @param {(page: import("puppeteer-core").Page) => Promise<void>} steps
     */
    function visit(name, steps) {
      test(name, async () => {
        const [page, faults] = [await browser.newPage(), []];
        page.on("pageerror", (error) => faults.push(error.message));
        page.on("dialog", (dialog) => (faults.push("a dialog"), dialog.dismiss()));
        const isOwn = (url) => /^(data|blob):/.test(url) || url.startsWith(explorer.address);
        page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
        await page.setViewport({ width: 1300, height: 1400 });
        await page.goto(explorer.address);
        await settled(page);
        await steps(page);
        assert.deepEqual(faults, []);
        await page.close();
      });
    }

    visit("gives the figures of run, and saves what repeats them", async (page) => {
      assert.equal(await text(page, "#verdict"), "As written, every check holds.");
      await enter(page, SPREAD, "10s");
      await settled(page);
      assert.equal(await text(page, "#verdict"), "With these settings, peak_rps <= 12 fails.");
      const rows = (csv, variant) => csv.split("\n").filter((row) => row.startsWith(variant)).map((row) => row.slice(variant.length));
      run("s.toml", "--only", "baseline", "--set", "startup_spread=10s");
      const expected = rows(readFileSync(join(cwd, "out/summary.csv"), "utf8"), "baseline");
      assert.ok(expected.length > 30);
      assert.deepEqual(rows(await savedBy(page, "#save-csv"), "what-if"), expected);
      assert.match(await savedBy(page, "#save-toml"), /startup_spread = "10s"/);
      assert.match(await savedBy(page, "#chart-load button"), /^<svg/);
    });

    visit("keeps names and titles as text", async (page) => {
      await page.select("#variant", "<b>herd");
      await settled(page);
      assert.deepEqual([await text(page, "h1"), await page.title(), await page.$("img")], [TITLE, TITLE, null]);
      assert.match(await text(page, "#verdict"), /fails/);
    });

    visit("works by keyboard, and keeps its state in the address", async (page) => {
      await page.focus(`[id="${SPREAD}"] ~ [type=range]`);
      await page.keyboard.press("Home");
      await settled(page);
      await page.focus("#pin");
      await page.keyboard.press("Enter");
      await enter(page, SPREAD, "2m");
      await settled(page);
      await page.focus("#chart-load .drawing");
      await page.keyboard.press("ArrowRight");
      assert.match(await text(page, "#chart-load .tip"), /^baseline at .*first attempts: /s);
      await page.waitForFunction(() => location.hash.includes("=2m"));
      const tables = await text(page, "#tables");
      await page.reload();
      await settled(page);
      assert.equal(await text(page, "#tables"), tables);
      assert.equal(await text(page, "#pinned-text"), "Pinned: controller.poll.startup_spread = 24s");
    });

    visit("zooms by simulating a stretch finer", async (page) => {
      const tables = await text(page, "#tables");
      const { x, y, width, height } = await (await page.$("#chart-load")).boundingBox();
      await page.mouse.move(x + 0.2 * width, y + 0.6 * height);
      await page.mouse.down();
      await page.mouse.move(x + 0.3 * width, y + 0.6 * height);
      await page.mouse.up();
      await settled(page);
      assert.match(await page.$eval("#zoom-from", (field) => field.value), /^\d+(\.\d)?s$/);
      await page.$eval("#zoom-from", (field) => (field.value = "10s"));
      await enter(page, "zoom-to", "12s");
      await settled(page);
      assert.match(await text(page, "#chart-load svg"), /the rate within each 10ms/);
      assert.equal(await text(page, "#tables"), tables);
    });

    visit("gives the command line's message, and marks the last good picture as old", async (page) => {
      const tables = await text(page, "#tables");
      for (const [path, value] of [["controller.poll.interval", "soon"], ["controller.poll.interval", "1us"]]) {
        await enter(page, `set.${path}`, value);
        await settled(page);
        const expected = run("s.toml", "--only", "baseline", "--set", `${path}=${value}`).stderr;
        assert.equal(await text(page, "#value-mistake"), expected.slice(expected.indexOf("error")).trim());
        assert.deepEqual([await text(page, "#tables"), await page.$eval("body", (own) => own.className)], [tables, "stale"]);
      }
      await page.click("#reset");
      await settled(page);
      assert.equal(await page.$eval("body", (own) => own.className), "");
    });

    visit("shows a mistake at its line, and reads no other file", async (page) => {
      await page.click("#editing summary");
      await page.$eval("#text", (editor) => {
        editor.focus();
        editor.setSelectionRange(editor.value.indexOf("hosts.txt"), editor.value.indexOf(".txt"));
      });
      await page.keyboard.type("secret");
      await settled(page);
      const message = await text(page, "#text-mistake");
      assert.match(message, /reads only the files that its scenario named.*s\.toml:7/s);
      assert.doesNotMatch(message, /hunter2/);
      assert.equal(await page.$eval("#marked-line", (mark) => mark.style.top), "120px");
    });

    visit("lets the next move cancel a run of hours", async (page) => {
      await enter(page, "set.duration", "3000d");
      await enter(page, "set.controller.poll.interval", "10s");
      assert.match(await text(page, "#status-text"), /out of date/);
      await new Promise((resolve) => setTimeout(resolve, 500));
      await enter(page, "set.duration", "20s");
      await settled(page);
      assert.equal(await text(page, "#status-text"), "4 replications");
    });

    visit("fits a phone, in the dark", async (page) => {
      await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
      await page.setViewport({ width: 360, height: 740 });
      await page.waitForSelector('#chart-load svg[width="800"] rect[fill="#14181F"]');
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    });
  });
}
