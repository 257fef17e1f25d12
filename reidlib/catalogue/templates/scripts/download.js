// The decisions, as the CSV that `reidlib cluster --known` reads.

import { images } from "content";
import { decided } from "decisions";
import { element } from "dom";

const BYTE_ORDER_MARK = "\uFEFF"; // tells Excel that the text is UTF-8

/** As in reidlib's other CSV files, an apostrophe keeps a spreadsheet from running text as a formula. */
function cell(value) {
  const text = String(value).replace(/^(?= *[=+\-@\t\r\n])/, "'");
  return `"${text.replaceAll('"', '""')}"`;
}

export function download() {
  const rows = images.filter(decided).map((image) => [image.file || image.row, decided(image), image.place]);
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  const file = new Blob([BYTE_ORDER_MARK, "image,id,row\r\n", lines.join("")], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "decisions.csv" }).click();
}
