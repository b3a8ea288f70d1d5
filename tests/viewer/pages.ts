// Usage: pages.ts FOLDER chromium|firefox
// Drives the pages that viewer_test.cpp writes. Their figures are those of shop_profile.h.

import assert from "node:assert/strict";
import { launch, launchFirefox } from "./browser";
import { Driver } from "./driver";
import { serverTests } from "./server_pages";

const HOSTILE_PROCESS = '</script><b>_[2J"进程"';
const ALL = "1,000 samples · 10.0 s of CPU · 1.00 cores";

// Across the flame graph: the hostile process 5%, memcached 10%, then shop.Main with Cart.total
// 40%, Tree.walk 20% and the collector 25%.
const tests: Record<string, (d: Driver) => Promise<void>> = {
  async "zooms by mouse, and goes back"(d) {
    await d.open("shop.html");
    await d.expect(".kept", ALL);
    assert.equal(await d.hover(0.3, 3), "shop.Cart.total 4.00 s · 40.0%");
    await d.clickBox(0.3, 3);
    assert.equal(await d.hover(0.02, 4), "shop.Item.price 3.00 s · 30.0%");
    assert.equal(await d.hover(0.74, 4), "shop.Item.price 3.00 s · 30.0%");
    await d.page.goBack();
    assert.equal(await d.hover(0.1, 4), "tcp_recvmsg 1.00 s · 10.0%");
  },

  async "zooms by keyboard"(d) {
    await d.open("shop.html");
    for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"]) {
      await d.page.keyboard.press(key);
    }
    await d.expect(".status", "shop.Tree.walk 2.00 s · 20.0%");
    await d.page.keyboard.press("Backspace");
    await d.expect(".status", "java.lang.Thread.run 6.00 s · 60.0%");
    await d.page.keyboard.press("Escape");
    await d.expect(".status", "all 10.0 s · 100.0%");
  },

  async "shows callers, either way up"(d) {
    await d.open("shop.html");
    await d.click("Callers");
    assert.equal(await d.hover(0.95, 1), "tcp_recvmsg 1.00 s · 10.0%");
    await d.click("Flame");
    assert.equal(await d.hover(0.95, -3), "read 1.00 s · 10.0%");
  },

  async "colours by kind, in light and dark"(d) {
    await d.open("shop.html");
    const [c2, kernel] = [
      await d.pixel(".flame canvas", 0.3, 3 * 19 + 17),
      await d.colorAt(0.1, 4),
    ];
    assert(c2[1] > c2[0] + 40 && kernel[0] > kernel[2] + 80, String([c2, kernel]));
    await d.click("Theme");
    assert((await d.pixel(".flame canvas", 0.3, 3 * 19 + 17))[1] < c2[1] - 60);
  },

  async "searches, and counts a stack once"(d) {
    await d.open("shop.html");
    await d.page.keyboard.type("/tree\\.(walk|visit)|tcp_");
    await d.expect(".search output", "30.0% matched");
    assert.deepEqual(await d.colorAt(0.1, 4), [0xc0, 0x26, 0xd3]);
    await d.page.keyboard.type("(");
    await d.expect(".search output", "Not a regular expression");
  },

  async "filters by container, process and thread"(d) {
    await d.open("shop.html");
    await d.choose("container", "cache");
    assert.equal(await d.hover(0.9, 3), "read 1.00 s · 100.0%");
    await d.choose("container", "");
    await d.choose("process", "shop.Main (100)");
    await d.expect(".kept", "850 samples · 8.50 s of CPU · 0.85 cores");
    await d.choose("thread", "worker-2 (102)");
    assert.equal(await d.hover(0.1, 4), "shop.Tree.visit 2.00 s · 100.0%");
  },

  async "redraws everything for a dragged range"(d) {
    await d.open("shop.html");
    await d.drag("Heat map", [0.305, 0.05], [0.395, 0.6]);
    await d.expect(".chip", "3 s to 4 s");
    assert.equal(await d.hover(0.9, 3), "shop.Cart.total 1.00 s · 100.0%");
    await d.click("Overview");
    await d.expect(".card tbody tr", "shop.Main (100)shop 1.00 100.0% – – – 100.0%");
    await d.click("Functions");
    await d.click("5 threads");
    await d.drag("Thread lanes", [0.895, 0.5], [0.805, 0.5]);
    assert.deepEqual(await d.texts(".table td.text"), ["tcp_recvmsg", "main", "read"]);
    await d.page.keyboard.press("Escape");
    await d.expect(".kept", ALL);
  },

  async "sorts functions, and explains one"(d) {
    await d.open("shop.html");
    await d.click("Functions");
    await d.expect("th", "Function", "Self", "Total", "alloc total", "lock total", "wall total");
    await d.expect(".table tbody tr:first-child .text", "shop.Item.price");
    await d.click("Total");
    await d.expect(".table tbody tr:first-child .text", "java.lang.Thread.run");
    await d.page.locator(".table").getByText("shop.Cart.total").click();
    await d.expect(".picked", "shop.Cart.total 1.00 s10.0% 4.00 s40.0% 4.00 MB – –");
    await d.expect("[aria-label=Tiers] li", "C2 75.0%", "Interpreted 25.0% self 25.0%");
    await d.expect(
      "[aria-label='Hot lines'] li",
      "Cart.java:12 75.0%",
      "Cart.java:14 25.0% self 25.0%",
    );
    await d.expect("[aria-label=Callers] li", "java.lang.Thread.run 100.0%");
    await d.expect("[aria-label=Callees] li", "shop.Item.price 75.0%");
    await d.page.locator(".table").getByText("shop.Tree.walk").click();
    await d.expect(".details > p", "2.00 s total · 2.00 s self");
    await d.expect("[aria-label=Tiers] li", "C1 100.0% self 100.0%");
    // It recurses, and each list still adds up to no more than all of it.
    await d.expect(
      "[aria-label=Callers] li, [aria-label=Callees] li",
      "java.lang.Thread.run 100.0%",
    );
    await d.click("Graph its callees");
    assert.equal(await d.hover(0.5, 2), "shop.Tree.visit 2.00 s · 20.0%");
  },

  async "says where time may be that of inlined code"(d) {
    const caveat = "100.0% of it may be code inlined here";
    await d.open("inlined.html");
    await d.hover(0.3, 3);
    assert(!(await d.texts(".tooltip"))[0].includes("inlined here"));
    await d.hover(0.3, 4);
    assert((await d.texts(".tooltip"))[0].endsWith(caveat));
    await d.click("Functions");
    await d.page.locator(".table").getByText("shop.Item.price").click();
    await d.expect(".details > p", "3.00 s total · 3.00 s self", caveat);
  },

  async "keeps the view in the URL"(d) {
    await d.open("shop.html");
    await d.choose("process", "shop.Main (100)");
    await d.drag("Heat map", [0.205, 0.05], [0.495, 0.6]);
    await d.page.getByRole("searchbox").fill("price");
    await d.clickBox(0.3, 3);
    await d.page.reload();
    await d.page.getByRole("navigation").waitFor();
    await d.expect(".kept", "300 samples · 3.00 s of CPU · 1.00 cores");
    await d.expect(".search output", "33.3% matched");
    assert.equal(await d.hover(0.95, 3), "shop.Cart.total 2.00 s · 66.7%");
  },

  async "switches events"(d) {
    await d.open("shop.html");
    await d.click("alloc");
    assert.equal(await d.hover(0.5, 4), "long[] 4.00 MB · 100.0%");
    await d.click("wall");
    await d.click("1 thread");
    await d.expect(".caption .legend span", "Running", "Sleeping");
  },

  async "gives an overview"(d) {
    await d.open("shop.html");
    await d.click("Overview");
    await d.expect(
      ".card tbody tr",
      "shop.Main (100)shop 0.85 70.6% 29.4% – – 100.0%",
      "memcached (200)cache 0.10 – – – 100.0% 100.0%",
      `${HOSTILE_PROCESS} (300)${HOSTILE_PROCESS} 0.05 100.0% – – – 0%`,
    );
    const [overview] = await d.texts(".overview");
    for (const fact of [
      "4 × Test CPU",
      "17.0.15",
      "-Xmx2g",
      "95.0% of 1,000",
      "3 (ring full)",
      "mean 3.00 cores",
    ]) {
      assert(overview.includes(fact), fact);
    }
  },

  async "links findings and spans to their stacks"(d) {
    await d.open("shop.html");
    await d.click("Findings");
    await d.page
      .locator(".finding", { hasText: /GC|arbage/ })
      .getByRole("link", { name: "Show stacks" })
      .click();
    assert.equal(await d.hover(0.5, 3), "G1Task::work 2.50 s · 100.0%");
    await d.click("GC");
    await d.page.getByText("Full pause").click();
    await d.expect(".kept", "50 samples · 500 ms of CPU · 1.00 cores");
  },

  async "shows a JVM's own timeline and memory"(d) {
    await d.open("timeline.html");
    await d.click("GC pauses");
    await d.expect(
      ".table tbody tr",
      "G1 Full shop.Main (100) System.gc() 48.0 MB 8.00 MB 5 s 500 ms",
    );
    await d.click("Functions");
    await d.page.locator(".table").getByText("shop.Cart.total").click();
    await d.expect("[aria-label='Compile history'] li", "Deoptimised (unstable_if) 2 s");
    await d.click("Overview");
    assert.match((await d.texts(".jvm"))[0], /Collector G1 MaxHeapSize 64.0 MB/);
    await d.click("Memory");
    await d.expect(
      ".ledger tbody tr",
      "<b>stacks 3.00 MB 30.0 MB +27.0 MB",
      "code cache 1.00 MB 1.00 MB –",
    );
  },

  async "shows pauses with no sample, by the clock, and cut to the range"(d) {
    await d.open("paused.html#tab=findings");
    assert.match((await d.texts(".finding"))[0], /G1 Full|1 GC pause took 500 ms/);
    await d.click("GC pauses");
    const pause = "G1 Full shop.Main (100) System.gc() 48.0 MB 8.00 MB";
    await d.expect(".table tbody tr", `${pause} 08:00:05 500 ms`);
    await d.visit("tab=spans.gc&range=5.3..7");
    await d.page.locator(".chip").waitFor();
    await d.expect(".table tbody tr", `${pause} 08:00:05.300 200 ms`);
  },

  async "marks a thread that alone runs other code"(d) {
    await d.open("pool.html#tab=threads");
    await d.expect(".unlike li", "worker-2 (102) alone spends 100.0% of its work in Tree.walk");
    await d.page.locator("td").getByText("worker-*").click();
    await d.expect(
      "tbody td:first-child",
      "worker-1 (101)",
      "worker-3 (113)",
      "worker-4 (114)",
      "unlikeworker-2 (102)",
    );
  },

  async "shows hostile names as text"(d) {
    await d.open("shop.html");
    await d.choose("process", `${HOSTILE_PROCESS} (300)`);
    assert.equal(await d.hover(0.5, 2), "[cut: no unwind table] 500 ms · 100.0%");
    await d.click("Functions");
    const names = await d.texts(".table td.text");
    const expected = [
      "</script><img src=x onerror=alert(1)>",
      `"double" 'single' \\ &amp; ]]> <!--`,
      "_[31mred_]0;title_",
      "semi;colon",
      "bad\ufffd utf8",
      "订单.总计",
      "__proto__",
    ];
    for (const name of expected) assert(names.includes(name), name);
    assert.equal(await d.page.locator("img").count(), 0);
  },

  async "opens as the command line asked"(d) {
    await d.open("cache.html");
    assert.equal(await d.hover(0.5, 1), "tcp_recvmsg 1.00 s · 100.0%");
    await d.expect(
      "select[aria-label=process] option",
      "All processes",
      "memcached (200) · 100.0%",
    );
  },

  async "says when there is nothing to show"(d) {
    await d.open("empty.html");
    assert.match(await d.hover(0.5, 0), /^No samples/);
    for (const tab of ["Functions", "Overview"]) await d.click(tab);
  },

  async "scrolls through a folded stack of 2,049 frames"(d) {
    await d.open("deep.html");
    await d.page.locator(".flame").evaluate((flame) => (flame.scrollTop = flame.scrollHeight));
    assert.equal(await d.hover(0.5, -1), "bottom 3 · 75.0%");
  },

  async "compares two profiles"(d) {
    await d.open("diff.html");
    await d.expect("h1", "old.data → <b>new</b>.data");
    await d.expect(".figure b", "1.000 cores", "1.300 cores", "+30.0%", "+0.300 cores");
    assert.equal(await d.hover(0.2, 3), "shop.Item.price 0.300 cores → 0.600 cores (+0.300 cores)");
    const grown = await d.colorAt(0.2, 3);
    await d.click("Share");
    const shrunk = await d.colorAt(0.95, 2);
    assert(grown[0] > grown[2] + 80 && shrunk[2] > shrunk[0] + 20, String([grown, shrunk]));
    await d.click("Functions");
    await d.expect("tbody tr:first-child .text", "shop.Item.price");
    await d.expect("tr:has-text('semi;colon') td:nth-child(6)", "~ −0.1 points");
  },
};

// Firefox is slow to drive, so of the tests above it gets only those of views that the others lack.
const OTHER_VIEWS = /^(sorts functions|gives an overview|redraws everything|compares)/;

async function main(): Promise<void> {
  const [folder, browserName] = process.argv.slice(2);
  const browser = await (browserName === "firefox" ? launchFirefox() : launch());
  const driver = await Driver.start(browser, folder);
  for (const [name, test] of Object.entries({ ...tests, ...serverTests })) {
    if (browserName === "firefox" && name in tests && !OTHER_VIEWS.test(name)) continue;
    try {
      await driver.page.goto("about:blank");
      await test(driver);
      assert.deepEqual(driver.trouble, []);
      console.log(`passed: ${name}`);
    } catch (error) {
      console.log(`FAILED: ${name}`, error, driver.trouble.splice(0));
      process.exitCode = 1;
    }
  }
  await browser.close();
}

void main();
