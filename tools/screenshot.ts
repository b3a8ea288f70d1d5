// The browser's half of tools/screenshot.

import { pathToFileURL } from "node:url";
import { launch } from "../tests/viewer/browser";

async function main(): Promise<void> {
  const [report, path] = process.argv.slice(2);
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  await page.goto(pathToFileURL(report).href);
  await page.getByRole("navigation").waitFor();
  await page.screenshot({ path, fullPage: true });
  await browser.close();
}

void main();
