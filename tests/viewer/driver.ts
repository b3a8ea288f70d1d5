import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";

const FLAME_ROW = 19;
const LANE_GUTTER = 210;

/** A reader of the pages in one folder. It notes every error, dialog and request. */
export class Driver {
  readonly trouble: string[] = [];

  private constructor(
    readonly page: Page,
    private readonly folder: string,
  ) {
    page.on("console", (message) => this.trouble.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => this.trouble.push(`error: ${error.stack ?? ""}`));
    page.on("dialog", (dialog) => this.trouble.push(`dialog: ${dialog.message()}`));
    page.on("request", (request) => {
      const isThePage = request.isNavigationRequest() && request.url().startsWith("file:");
      if (!isThePage) this.trouble.push(`request: ${request.url()}`);
    });
  }

  static async start(browser: Browser, folder: string): Promise<Driver> {
    const options = { viewport: { width: 1400, height: 950 }, timezoneId: "UTC" };
    return new Driver(await browser.newPage(options), folder);
  }

  /** The name may end in `#VIEW`. */
  async open(name: string): Promise<void> {
    await this.page.goto(new URL(name, pathToFileURL(`${this.folder}/`)).href);
    await this.page.getByRole("navigation").waitFor();
  }

  async click(label: string): Promise<void> {
    await this.page.getByRole("button", { name: label, exact: true }).click();
  }

  async visit(view: string): Promise<void> {
    await this.page.evaluate((hash) => (location.hash = hash), view);
  }

  async check(label: string, isOn: boolean): Promise<void> {
    await this.page.getByRole("checkbox", { name: label }).setChecked(isOn);
  }

  async search(text: string): Promise<void> {
    await this.page.getByRole("searchbox").fill(text);
  }

  async press(...keys: string[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  async choose(filter: string, value: string): Promise<void> {
    await this.page.getByRole("combobox", { name: filter }).selectOption(value);
  }

  /** A change of the page's size draws it again, a frame later, which replaces its elements. */
  private async settle(): Promise<void> {
    await this.page.evaluate(
      () => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))),
    );
  }

  /** The text of each match, with its white space reduced. */
  async texts(selector: string): Promise<string[]> {
    await this.settle();
    const texts = await this.page.locator(selector).allInnerTexts();
    return texts.map((text) => text.replace(/\s+/g, " ").trim());
  }

  async expect(selector: string, ...texts: string[]): Promise<void> {
    assert.deepEqual(await this.texts(selector), texts);
  }

  /** Points at a place in the flame graph, and gives what the status line then says. */
  async hover(across: number, row: number): Promise<string> {
    const { x, y, width, height } = await this.bounds(".flame canvas");
    const down = (row + 0.5) * FLAME_ROW;
    await this.page.mouse.move(x + across * width, row < 0 ? y + height + down : y + down);
    return (await this.texts(".status"))[0];
  }

  async clickBox(across: number, row: number): Promise<void> {
    await this.hover(across, row);
    await this.page.mouse.down();
    await this.page.mouse.up();
  }

  colorAt(across: number, row: number): Promise<number[]> {
    return this.pixel(".flame canvas", across, row * FLAME_ROW + 1);
  }

  /** Red, green and blue. */
  async pixel(selector: string, across: number, down: number): Promise<number[]> {
    await this.settle();
    return this.page.locator(selector).evaluate(
      (canvas: HTMLCanvasElement, [share, y]) => {
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy?.drawImage(canvas, -Math.round(share * canvas.width), -y);
        return [...(copy?.getImageData(0, 0, 1, 1).data.slice(0, 3) ?? [])];
      },
      [across, down],
    );
  }

  async bounds(selector: string): Promise<Record<"x" | "y" | "width" | "height", number>> {
    await this.settle();
    const box = await this.page.locator(selector).boundingBox();
    assert(box);
    return box;
  }

  /** Drags between two places, each given as shares of the plot's width and height. */
  async drag(canvas: "Heat map" | "Thread lanes", from: number[], to: number[]): Promise<void> {
    const { x, y, width, height } = await this.bounds(`[aria-label="${canvas}"]`);
    const skip = canvas === "Heat map" ? 0 : LANE_GUTTER;
    const move = ([across, down]: number[]): Promise<void> =>
      this.page.mouse.move(x + skip + across * (width - skip), y + down * height, { steps: 2 });
    await move(from);
    await this.page.mouse.down();
    await move(to);
    await this.page.mouse.up();
  }
}
