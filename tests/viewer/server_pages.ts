// A short test of each view. The figures are those of server_profile.h.

import assert from "node:assert/strict";
import type { Driver } from "./driver";

const ALL = "4,000 samples · 40.0 s of CPU · 0.20 cores";
const ROWS = ".table:not([hidden]) tbody tr";

function isOwnColor([red, , blue]: number[]): boolean {
  return blue > 200 && red < 80;
}

// Across the folded flame graph: [library frames] 75%, of which Cart$Line.price has the right 50%,
// and then the stacks that start with [native frames].
export const serverTests: Record<string, (d: Driver) => Promise<void>> = {
  async "opens on the user's own code"(d) {
    await d.open("server.html");
    await d.expect(".kept", ALL);
    await d.expect(".own button", "Cart$Line.price 50.0%", "Orders.get 25.0%", "Stock.fill 10.0%");
    assert.equal(await d.hover(0.1, 2), "[library frames] 34.0 s · 85.0%");
    assert.equal(await d.hover(0.3, 3), "shop.web.Orders.get 30.0 s · 75.0%");
    assert.equal(await d.hover(0.3, 4), "java.util.List.forEach 20.0 s · 50.0%");
    assert.equal(await d.hover(0.3, 6), "shop.Cart$Line.price 20.0 s · 50.0%");
    assert.equal(await d.hover(0.3, 7), "java.math.BigDecimal.multiply 20.0 s · 50.0%");
    assert.equal(await d.hover(0.95, 3), "java.lang.Thread.run 6.00 s · 15.0%");
    assert(isOwnColor(await d.colorAt(0.3, 6)) && !isOwnColor(await d.colorAt(0.3, 7)));
    await d.clickBox(0.3, 6);
    await d.check("Fold libraries", false);
    await d.expect(".status", "shop.Cart$Line.price 20.0 s · 50.0%");
  },

  async "fills the window, and keeps its status line in it"(d) {
    await d.open("server.html");
    const graph = await d.bounds(".flame");
    assert(graph.height > 0.7 * 950 && graph.width > 0.95 * 1400, JSON.stringify(graph));
    await d.page.setViewportSize({ width: 900, height: 560 });
    await d.click("601 threads");
    const status = await d.bounds(".status");
    await d.page.setViewportSize({ width: 1400, height: 950 });
    assert(status.y + status.height <= 560, JSON.stringify(status));
  },

  async "searches frames only, and goes from match to match"(d) {
    await d.open("server.html");
    await d.search("shop.Server");
    await d.expect(".search output", "0% matched");
    await d.search("Cart$Line|Stock");
    await d.expect(".search output", "60.0% matched");
    for (const [key, place, status] of [
      ["Enter", "Match 1 of 2", "shop.Cart$Line.price 20.0 s · 50.0%"],
      ["Enter", "Match 2 of 2", "shop.Stock.fill 4.00 s · 10.0%"],
      ["Shift+Enter", "Match 1 of 2", "shop.Cart$Line.price 20.0 s · 50.0%"],
    ]) {
      await d.page.keyboard.press(key);
      await d.expect(".place, .status", place, status);
    }
    await d.search("Valve30");
    await d.click("Next match");
    await d.expect(".status", "org.apache.Valve30.invoke 36.0 s · 90.0%");
  },

  async "keeps the zoom between callees and callers"(d) {
    await d.open("server.html");
    await d.clickBox(0.3, 3);
    await d.click("Callers");
    await d.expect(".chip", "Under Orders.get");
    assert.equal(await d.hover(0.6, 1), "java.math.BigDecimal.multiply 20.0 s · 50.0%");
    assert.equal(await d.hover(0.99, 1), "shop.web.Orders.get 10.0 s · 25.0%");
    await d.click("Callees");
    await d.expect(".status", "shop.web.Orders.get 30.0 s · 75.0%");
  },

  async "keeps the keyboard's place through a redraw"(d) {
    await d.open("server.html");
    await d.press("ArrowDown", "ArrowDown", "t");
    await d.expect(".status", "[library frames] 34.0 s · 85.0%");
    await d.press("Enter");
    await d.page.getByRole("button", { name: "Reset zoom" }).focus();
    await d.press("t");
    await d.expect(":focus", "Reset zoom");
    await d.page.locator(".flame canvas").focus();
    await d.press("3", "ArrowDown", "Enter");
    await d.expect(".details h2", "shop.web.Orders.get");
    await d.page.locator("[aria-label=Callees] button").focus();
    await d.press("Enter");
    await d.expect(".details h2", "java.util.List.forEach");
    assert.equal(await d.page.locator(".details :focus").count(), 1);
  },

  async "says what is wrong with a link"(d) {
    await d.open("server.html#event=alloc&thread=exec-601&range=300..400&tab=nope&colour=red");
    const parts = "“tab=nope”, “event=alloc”, “thread=exec-601”, “range=300..400”, “colour”";
    await d.expect(
      ".top .note",
      `The link has ${parts}, which means nothing in this report. Drop that`,
    );
    await d.click("Drop that");
    await d.expect(".kept, .top .note:not([hidden])", ALL);
    await d.visit("zoom=zzz");
    await d.expect(".tools .note", "The zoomed frame has no samples here");
  },

  async "has a call tree"(d) {
    await d.open("server.html#thread=exec-600&range=130..160");
    await d.click("Call tree");
    const rows = [
      "30.0 s100.0% – all",
      "30.0 s100.0% – shop.Server",
      "30.0 s100.0% – [library frames]",
      "30.0 s100.0% 10.0 s shop.web.Orders.get",
      "20.0 s66.7% – java.util.List.forEach",
      "20.0 s66.7% – [library frames]",
      "20.0 s66.7% – shop.Cart$Line.price",
      "20.0 s66.7% 20.0 s java.math.BigDecimal.multiply",
    ];
    await d.expect(ROWS, ...rows);
    await d.page.getByText("shop.web.Orders.get").click();
    await d.expect(ROWS, ...rows.slice(0, 4));
    await d.press("ArrowRight", "ArrowDown", "Enter");
    await d.expect(".status", "java.util.List.forEach 20.0 s · 66.7%");
  },

  async "lists pools and threads, and marks the one unlike its pool"(d) {
    await d.open("server.html#tab=threads");
    await d.expect(
      "th",
      "Pool",
      "Threads",
      "Busy",
      "Running",
      "Sleeping",
      "Idle",
      "Split",
      "Busiest function",
    );
    await d.expect(
      ROWS,
      "1 unlikeexec-* 600 40.0 s 36.0 s 4.00 s 16h 38m Cart$Line.price 50.0%",
      "holder (2000) 1 4.00 s 4.00 s – – Stock.fill 100.0%",
    );
    await d.expect(
      ".unlike li",
      "exec-600 (1600) runs 15.0% of the time, and its pool <0.1%; mostly in Cart$Line.price",
    );
    await d.click("Flame graph");
    await d.page
      .getByRole("combobox", { name: "thread" })
      .selectOption({ label: "Find another in the table…" });
    await d.search("exec-587");
    await d.page.locator(ROWS).click();
    await d.expect(".flame-panel .actions b", "exec-587 (1587)");
  },

  async "charts one thread's stacks, and zooms in time"(d) {
    await d.open("server.html#tab=chart&range=120..170");
    await d.expect(".flame-panel .actions b", "exec-600 (1600)");
    assert.match(await d.hover(0.3, 6), /^shop.Cart\$Line.price about 20.0 s from 02:(09.9|10)/);
    assert.match(await d.hover(0.7, 3), /^shop.web.Orders.get about 30.0 s/);
    assert.match(await d.hover(0.7, 6), /^Drag or click/);
    await d.clickBox(0.3, 6);
    assert.match((await d.texts(".kept"))[0], /20.0 s of CPU · 1.00 cores$/);
    await d.visit("range=150..160");
    await d.click("Zoom in");
    await d.drag("Heat map", [0.205, 0.02], [0.395, 0.6]);
    await d.expect(".chip", "02:32 to 02:34");
    await d.click("Zoom out");
    assert(!d.page.url().includes("window"));
  },

  async "leaves idle threads out until asked"(d) {
    await d.open("server.html#event=wall");
    await d.expect(".scope .tools > .toggle", "Idle threads (99.9% left out)", "Follow waits");
    await d.expect(".kept", "4,001 samples · 44.0 s in all");
    await d.check("Idle threads", true);
    await d.expect(".kept", "4,600 samples · 16h 39m in all");
  },

  async "takes frames out"(d) {
    await d.open("server.html");
    await d.page.getByText("Frames", { exact: true }).click();
    await d.click("Only mine");
    await d.page.getByLabel("Focus").fill("Orders");
    await d.press("Enter", "Escape");
    await d.expect(".chip", "Focus Orders", "Only mine");
    assert.equal(await d.hover(0.5, 3), "shop.Cart$Line.price 20.0 s · 66.7%");
    await d.click("Focus Orders");
    assert.equal(await d.hover(0.1, 2), "[hidden] 6.00 s · 15.0%");
  },

  async "shows source lines with their cost"(d) {
    await d.open("server.html");
    await d.click("Orders.get 25.0%");
    const lines = await d.texts(".source tr");
    assert.equal(lines[0], "Total Self src/shop/web/Orders.java");
    assert.deepEqual(lines.slice(5, 8), [
      "66.7% 10 lines.forEach(Line::price);",
      "11 stock.get();",
      '33.3% 33.3% 12 print("<img src=x>");',
    ]);
  },

  async "lists routes and requests"(d) {
    await d.open("server.html#tab=spans.request");
    await d.expect(
      ".routes tbody tr",
      "GET /orders 2 10.0 s 20.0 s 30.0 s 30.0 s – Stacks",
      "GET /stock 1 4.00 s 4.00 s 4.00 s – 4.00 s Stacks",
    );
    await d.page.locator(".routes").getByText("GET /stock").click();
    await d.expect(`.listing .listing ${ROWS}`, "GET /stock exec-1 (1001) 503 0 110 s 4.00 s");
    await d.page.getByText("503").click();
    assert.match(await d.hover(0.5, 4), /^java.util.concurrent.FutureTask.get about 4.00 s/);
  },

  async "shows critical paths"(d) {
    await d.open("server.html#tab=paths");
    await d.expect(ROWS, "4.00 s9.1% Orders.get → waits for holder → Stock.fill");
    await d.page.locator(ROWS).click();
    await d.choose("request", "GET /stock");
    assert.equal(await d.hover(0.5, 5), "[waits for holder] 4.00 s · 100.0%");
    assert.equal(await d.hover(0.5, 7), "shop.Stock.fill 4.00 s · 100.0%");
  },

  async "searches and groups spans"(d) {
    await d.open("server.html#tab=spans.gc");
    await d.search("system.gc()");
    await d.expect(ROWS, "G1 Full shop.Server (100) System.gc() 02:05.250 500 ms");
    await d.expect(".search output", "1 row");
    await d.search("");
    await d.choose("group", "Cause");
    await d.expect(
      ROWS,
      "System.gc() 1 500 ms 500 ms 500 ms",
      "Allocation 2 10.0 ms 30.0 ms 40.0 ms",
    );
    await d.page.locator(ROWS).last().click();
    await d.expect(`${ROWS} td:last-child`, "30.0 ms", "10.0 ms");
  },

  async "leads from each finding to its evidence"(d) {
    await d.open("server.html#tab=findings");
    const links = await d.page
      .locator(".finding a")
      .evaluateAll((all: HTMLAnchorElement[]) => all.map(({ hash }) => hash));
    await d.page
      .locator(".finding", { hasText: "stopped" })
      .getByRole("link", { name: "Show that time" })
      .click();
    await d.expect(".chip", "02:05.250 to 02:05.750");
    assert.deepEqual(
      ["tab=memory", "tab=spans."].filter((tab) => !links.some((link) => link.includes(tab))),
      [],
    );
    for (const link of links) {
      await d.visit(link.slice(1));
      await d.expect("[role=alert]:not([hidden]), .content .empty");
    }
  },

  async "stacks the owners of memory"(d) {
    await d.open("server.html#tab=memory");
    await d.expect(
      ".ledger tr",
      "Owner At the start At the end Change",
      "java heap 60.0 MB 60.0 MB –",
      "thread stacks 0 40.0 MB +40.0 MB",
      "In all 60.0 MB 100 MB +40.0 MB",
    );
    const [heap, stacks] = await d.page
      .locator(".ledger .swatch")
      .evaluateAll((all) =>
        all.map((each) => getComputedStyle(each).backgroundColor.match(/\d+/g)?.map(Number)),
      );
    const nothing = [0, 0, 0];
    // Halfway, the heap reaches to 60 MB of the peak's 100, and the stacks to 80.
    for (const [across, megabytes, color] of [
      [0.5, 57, heap],
      [0.5, 63, stacks],
      [0.5, 77, stacks],
      [0.5, 83, nothing],
      [0.1, 67, nothing],
      [0.99, 97, stacks],
    ] as const) {
      assert.deepEqual(await d.pixel(".ledger canvas", across, 300 - 3 * megabytes), color);
    }
    await d.visit("tab=memory&range=100..150");
    await d.expect(".ledger tfoot tr", "In all 80.0 MB 90.0 MB +10.0 MB");
  },
};
