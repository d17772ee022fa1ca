import pixelmatch from "pixelmatch";
import sharp from "sharp";
import type { Box } from "../../schemas/visual.ts";

/** Changed pixels are gathered into squares of this size, and squares that touch into regions. */
const CELL = 16;

export interface Picture {
  data: Buffer;
  width: number;
  height: number;
}

export async function decode(png: Buffer): Promise<Picture> {
  const { data, info } = await sharp(png)
    .toColourspace("srgb")
    .ensureAlpha()
    .raw()
    .toBuffer({ resolveWithObject: true });
  return { data, width: info.width, height: info.height };
}

export async function isBlank(png: Buffer): Promise<boolean> {
  if (png.toString("latin1", 1, 4) !== "PNG") throw new Error("not a PNG image");
  const { data } = await decode(png);
  return data.subarray(4).equals(data.subarray(0, -4));
}

/** A part of a picture. What lies outside the picture is transparent. */
export function crop({ data, width, height }: Picture, [left, top, w, h]: Box): Picture {
  const part = Buffer.alloc(w * h * 4);
  const [from, to] = [Math.max(0, left), Math.min(width, left + w)];
  for (let y = Math.max(0, top); y < Math.min(height, top + h) && from < to; y++) {
    data.copy(part, ((y - top) * w + from - left) * 4, (y * width + from) * 4, (y * width + to) * 4);
  }
  return { data: part, width: w, height: h };
}

/** A picture that is opaque exactly where the two differ. */
export function difference(a: Picture, b: Picture, threshold: number): Picture {
  const whole: Box = [0, 0, Math.max(a.width, b.width), Math.max(a.height, b.height)];
  const [one, other] = [crop(a, whole), crop(b, whole)];
  const data = Buffer.alloc(one.data.length);
  pixelmatch(one.data, other.data, data, one.width, one.height, { threshold, includeAA: true, diffMask: true });
  return { ...one, data };
}

/** The changed pixels that lie in none of the `excepted` boxes: how many, and in which regions. */
export function changedRegions(
  { data, width, height }: Picture,
  excepted: Box[] = [],
): { pixels: number; regions: Box[] } {
  const columns = Math.ceil(width / CELL) + 1;
  const cells = new Set<number>();
  let pixels = 0;
  for (let y = 0; y < height; y++) {
    const spans = excepted.filter(([, top, , h]) => y >= Math.floor(top) && y < top + h);
    for (let x = 0; x < width; x++) {
      if (data[(y * width + x) * 4 + 3] === 0 || spans.some(([left, , w]) => x >= Math.floor(left) && x < left + w))
        continue;
      pixels++;
      cells.add(Math.floor(y / CELL) * columns + Math.floor(x / CELL));
    }
  }
  const regions: Box[] = [];
  for (const first of cells) {
    const group = new Set([first]);
    let [left, top, right, bottom] = [Infinity, Infinity, 0, 0];
    for (const cell of group) {
      const [x, y] = [cell % columns, Math.floor(cell / columns)];
      [left, top, right, bottom] = [
        Math.min(left, x),
        Math.min(top, y),
        Math.max(right, x + 1),
        Math.max(bottom, y + 1),
      ];
      cells.delete(cell);
      for (const next of [cell - 1, cell + 1, cell - columns, cell + columns]) if (cells.has(next)) group.add(next);
    }
    regions.push([left * CELL, top * CELL, (right - left) * CELL, (bottom - top) * CELL]);
  }
  return { pixels, regions };
}

/** The changed pixels in red, over a faded copy of the picture. */
export function differenceImage(after: Picture, { data, width, height }: Picture): Promise<Buffer> {
  const raw = { width, height, channels: 4 } as const;
  const veil = { create: { ...raw, background: "#ffffffb0" } };
  return sharp(crop(after, [0, 0, width, height]).data, { raw })
    .composite([{ input: veil }, { input: data, raw }])
    .png()
    .toBuffer();
}
