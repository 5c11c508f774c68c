// Measures how long the first picture takes to follow a slider, for each shipped scenario.
//
//     FLEETSIM=target/release/fleetsim node tests/page/latency.js served

import { readdirSync } from "node:fs";
import { resolve } from "node:path";

import { desk, explore, launch, settled } from "./browser.js";

/** From a move until the browser has drawn the answer. It runs in the page. */
function move(/** @type {number} */ nth) {
  const ranges = [...document.querySelectorAll("input[type=range]")];
  const range = ranges[nth % ranges.length];
  return new Promise((resolve) => {
    const began = performance.now();
    range.valueAsNumber += range.value === range.max ? -1 : 1;
    range.dispatchEvent(new Event("input"));
    const look = () => {
      if (document.querySelector("main").ariaBusy === "true" && !document.querySelector(".glimpse")) requestAnimationFrame(look);
      else setTimeout(() => resolve(performance.now() - began));
    };
    requestAnimationFrame(look);
  });
}

const browser = await launch();
console.log("scenario,median_ms,slowest_ms");
for (const file of process.argv.length > 3 ? process.argv.slice(3) : readdirSync("scenarios")) {
  const explorer = await explore(process.argv[2], desk({}), [resolve("scenarios", file), "--replications", "1"]);
  const [page, times] = [await browser.newPage(), []];
  await page.setViewport({ width: 1400, height: 900 });
  await page.goto(explorer.address);
  await settled(page);
  for (let nth = 0; nth < 5; nth++) {
    times.push(Math.round(await page.evaluate(move, nth)));
    await settled(page);
  }
  times.sort((a, b) => a - b);
  console.log(`${file},${times[2]},${times[4]}`);
  await page.close();
  explorer.stop();
}
await browser.close();
