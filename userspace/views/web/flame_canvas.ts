import { ownColor, themed } from "./colors";
import { h, prepare } from "./dom";
import type { Box, Layout } from "./flame_layout";
import { fit } from "./names";

const ROW = 19;
const TIER_STRIPE = 2; // What stays of its tier's colour under a frame of the user's own.
const ROWS_BEFORE_ZOOM = 4; // The callers that stay in sight when the view scrolls to a box.

export interface Scene {
  layout: Layout;
  rootOnTop: boolean;
  name: (box: Box) => string;
  color: (box: Box) => string;
  own?: Uint8Array; // By function, as `matches` is.
  matches?: Uint8Array;
}

/** Draws the rows that are in sight: stacks can be taller than a canvas may be. */
export class FlameCanvas {
  readonly canvas = h("canvas", {
    tabIndex: 0,
    role: "application",
  });
  private readonly outline = h("div", { className: "outline", hidden: true });
  private readonly extent = h("div", "extent", this.canvas, this.outline);
  readonly element = h("div", "flame", this.extent);
  private scene?: Scene;

  constructor(label: string) {
    this.canvas.ariaLabel = label;
    this.element.onscroll = () => {
      this.draw();
    };
  }

  get width(): number {
    return this.element.clientWidth;
  }

  show(scene: Scene): void {
    const last = this.scene;
    this.scene = scene;
    this.extent.style.height = `${String(this.height(scene))}px`;
    const { zoomed } = scene.layout;
    if (last?.rootOnTop !== scene.rootOnTop || last.layout !== scene.layout) {
      const top = this.top(scene, Math.max(zoomed.depth - ROWS_BEFORE_ZOOM, 0));
      this.element.scrollTop = scene.rootOnTop ? top : top + ROW - this.element.clientHeight;
    }
    this.draw();
  }

  boxAt(event: MouseEvent): Box | undefined {
    if (!this.scene) return undefined;
    const y = event.offsetY + this.element.scrollTop;
    const depth = Math.floor((this.scene.rootOnTop ? y : this.height(this.scene) - y - 1) / ROW);
    const x = event.offsetX / this.width;
    return this.scene.layout.rows.at(depth)?.find((b) => b.left <= x && x < b.left + b.width);
  }

  mark(box: Box | undefined, reveal = false): void {
    this.outline.hidden = !box;
    if (!box || !this.scene) return;
    Object.assign(this.outline.style, {
      top: `${String(this.top(this.scene, box.depth))}px`,
      left: `${String(100 * box.left)}%`,
      width: `${String(100 * box.width)}%`,
      height: `${String(ROW - 1)}px`,
    });
    if (reveal) this.outline.scrollIntoView({ block: "nearest" });
  }

  private height({ layout }: Scene): number {
    return Math.max(layout.rows.length * ROW, this.element.clientHeight);
  }

  private top(scene: Scene, depth: number): number {
    return scene.rootOnTop ? depth * ROW : this.height(scene) - (depth + 1) * ROW;
  }

  private draw(): void {
    const { scene, width } = this;
    if (!scene) return;
    const { scrollTop, clientHeight } = this.element;
    const context = prepare(this.canvas, width, clientHeight);
    const [ink, narrow, match, matchInk] = ["box-ink", "well", "match", "match-ink"].map(themed);
    const owns = [-1, 0, 1].map(ownColor);
    const widthOf = (text: string): number => context.measureText(text).width;
    const firstTop = this.top(scene, 0) - scrollTop;
    scene.layout.rows.forEach((row, depth) => {
      const y = firstTop + (scene.rootOnTop ? depth : -depth) * ROW;
      if (y < -2 * ROW || y > clientHeight + ROW) return;
      // A band under the next row, so that children too narrow to draw don't pass for self time.
      context.globalAlpha = 1;
      context.fillStyle = narrow;
      for (const box of depth < scene.layout.zoomed.depth ? [] : row) {
        if (box.childrenWidth === 0) continue;
        const next = scene.rootOnTop ? y + ROW : y - ROW;
        context.fillRect(box.left * width, next, box.childrenWidth * width, ROW - 1);
      }
      for (const box of row) {
        const x = Math.round(box.left * width);
        const room = Math.round((box.left + box.width) * width) - x;
        const matched = depth > 0 && scene.matches?.[box.fn] === 1;
        const faded = scene.matches ? !matched : depth < scene.layout.zoomed.depth;
        context.globalAlpha = faded ? 0.45 : 1;
        const isOwn = !matched && scene.own?.[box.fn] === 1;
        context.fillStyle = matched ? match : isOwn ? owns[box.fn % 3] : scene.color(box);
        context.fillRect(x, y, room > 2 ? room - 1 : room, ROW - 1);
        if (isOwn && room > 4) {
          context.fillStyle = scene.color(box);
          context.fillRect(x, y + ROW - 1 - TIER_STRIPE, room - 1, TIER_STRIPE);
        }
        if (room < 28) continue;
        context.globalAlpha = faded ? 0.75 : 1;
        context.fillStyle = matched || (isOwn && !faded) ? matchInk : ink;
        context.fillText(
          fit(scene.name(box), room - 9, widthOf),
          x + 4,
          y + ROW / 2 - Number(isOwn),
        );
      }
    });
  }
}
