// What Python wrote into the page.

export const content = globalThis.pageContent;

/** Every image. Where a page takes decisions, an image's `place` here is its place in the pool. */
export const images = [];
for (const split of content.splits) {
  for (const [row, image] of Object.entries(split)) {
    images.push(Object.assign(image, { row: Number(row), place: images.length, name: image.file || `row ${row}` }));
  }
}

// By row. Of one pool, they are the same.
export const queries = content.splits[0];
export const gallery = content.splits.at(-1);

export function description(image) {
  const parts = [image.name, image.id && `identity ${image.id}`, image.camera && `camera ${image.camera}`];
  return parts.filter(Boolean).join(", ");
}
