// The browser's half of tools/benchmarks/viewer.

import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { launch } from "../../tests/viewer/browser";

const RUNS = 5;

/** Views to go to, each different on every run so that nothing is remembered. */
const REDRAWS: Record<string, (run: number) => string> = {
  range: (run) => `range=${String(run + 1)}..58`,
  filter: (run) => `process=service-${String(run % 4)}`,
  search: (run) => `search=handle${String(run + 1)}`,
  callers: (run) => `by=callers&range=${String(run + 1)}..58`,
  functions: (run) => `tab=functions&range=${String(run + 1)}..58`,
  tree: (run) => `tab=tree&range=${String(run + 1)}..58`,
  threads: (run) => `tab=threads&range=${String(run + 1)}..58`,
  chart: (run) => `tab=chart&range=${String(run + 1)}..58`,
};

function median(values: number[]): number {
  return Math.round(values.sort((a, b) => a - b)[values.length >> 1]);
}

/** Milliseconds from the start of loading, or from a change of view, to the end of its frame. */
function untilPainted(page: Page, view?: string): Promise<number> {
  return page.evaluate(async (hash) => {
    const frame = (): Promise<unknown> => new Promise(requestAnimationFrame);
    while (!document.querySelector("nav")) await frame();
    const start = hash ? performance.now() : 0;
    if (hash) location.hash = hash;
    await frame();
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
  }, view);
}

async function main(): Promise<void> {
  const file = process.argv[2];
  const [wall, user, system, kilobytes] = process.argv.slice(3).map(Number);
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const shows = [];
  for (let run = 0; run < RUNS; run++) {
    await page.goto("about:blank");
    await page.goto(pathToFileURL(file).href);
    shows.push(await untilPainted(page));
  }
  const redraws: Record<string, number> = {};
  for (const [name, view] of Object.entries(REDRAWS)) {
    const times = [];
    for (let run = 0; run < RUNS; run++) times.push(await untilPainted(page, view(run)));
    redraws[name] = median(times);
  }
  await browser.close();
  const result = {
    write_s: wall,
    write_cpu_s: Number((user + system).toFixed(2)),
    write_peak_rss_bytes: kilobytes * 1024,
    page_bytes: statSync(file).size,
    show_ms: median(shows),
    redraw_ms: redraws,
  };
  console.log(JSON.stringify(result));
}

void main();
