// Drives the pages of comparisons that diff_viewer_test.cpp has written into a folder.
import assert from "node:assert/strict";
import { launch } from "./browser";
import { Driver } from "./driver";

async function main(): Promise<void> {
  const browser = await launch();
  try {
    const d = await Driver.start(browser, process.argv[2]);
    const pressed = (label: string): Promise<string | null> =>
      d.page.getByRole("button", { name: label, exact: true }).getAttribute("aria-pressed");

    // A function that has gone leads to its stacks, and so does a new one after that.
    await d.open("changed.html");
    await d.click("What changed");
    await d.expect("tbody .text", "shop.Audit.log", "shop.Item.tax");
    await d.expect("tbody td:last-child", "new", "gone");
    await d.click("Functions");
    await d.page.getByRole("row").filter({ hasText: "shop.Item.tax" }).click();
    assert.match(await d.hover(0.5, 2), /^shop.Cart.total 0.\d+ cores → 0.000 cores/);
    await d.click("shop.Audit.log");
    assert.match(await d.hover(0.5, 1), /^shop.Audit.log 0.000 cores → 0.\d+ cores/);

    // With --reverse, each button still does what it says.
    await d.open("reversed.html");
    assert.equal(await pressed("Callers"), "true");
    assert.match(await d.hover(0.01, 1), /^shop.Audit.log /);
    await d.click("Callees");
    assert.match(await d.hover(0.01, 1), /^shop.Main.run /);

    await d.open("equal.html");
    assert.deepEqual((await d.texts(".figure b")).slice(2), ["None", "None"]);
    assert.deepEqual(d.trouble, []);
  } finally {
    await browser.close();
  }
}

void main();
