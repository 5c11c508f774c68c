// Opens the page in Chromium, served or saved, and does what a reader would.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

export const program = resolve(process.env.FLEETSIM ?? "target/debug/fleetsim");

export function launch() {
  return puppeteer.launch({
    executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
    pipe: true,
    args: ["--no-sandbox", "--disable-component-update", "--no-proxy-server"],
  });
}

/**
 * A new folder with these files.
 * @param {Record<string, string>} files
 */
export function desk(files) {
  const folder = mkdtempSync(join(tmpdir(), "fleetsim-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/**
 * @param {"served" | "saved"} form
 * @param {string} cwd
 * @param {string[]} words what follows `explore`
 * @returns {Promise<{address: string, stop: () => void}>}
 */
export async function explore(form, cwd, words) {
  if (form === "saved") {
    execFileSync(program, ["explore", ...words, "--save", "page.html"], { cwd, stdio: "pipe" });
    return { address: pathToFileURL(join(cwd, "page.html")).href, stop: () => {} };
  }
  const server = spawn(program, ["explore", ...words, "--no-open"], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const [address] = await once(createInterface(server.stdout), "line");
  return { address, stop: () => server.kill() };
}

/**
 * Until every replication is in, or what was asked cannot run.
 * @param {import("puppeteer-core").Page} page
 */
export function settled(page) {
  return page.waitForFunction(() => document.querySelector("#progress[hidden]"), { timeout: 120_000 });
}

/**
 * @param {import("puppeteer-core").Page} page
 * @param {string} selector
 */
export function text(page, selector) {
  return page.$eval(selector, (found) => found.textContent ?? "");
}

/**
 * Types over what is there, and presses Enter.
 * @param {import("puppeteer-core").Page} page
 * @param {string} id
 * @param {string} value
 */
export async function enter(page, id, value) {
  await page.$eval(`[id="${id}"]`, (field) => (field.focus(), field.select()));
  await page.keyboard.type(value);
  await page.keyboard.press("Enter");
}

/**
 * The text of the file that a button saves.
 * @param {import("puppeteer-core").Page} page
 * @param {string} selector
 * @returns {Promise<string>}
 */
export function savedBy(page, selector) {
  return page.$eval(selector, (button) => {
    const create = URL.createObjectURL;
    return new Promise((resolve) => {
      URL.createObjectURL = (blob) => {
        URL.createObjectURL = create;
        resolve(blob.text());
        return "#";
      };
      const click = HTMLAnchorElement.prototype.click;
      HTMLAnchorElement.prototype.click = () => (HTMLAnchorElement.prototype.click = click);
      button.click();
    });
  });
}
