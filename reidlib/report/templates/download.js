// From disk, a browser shows a linked notebook as raw JSON. A copy that the page holds is saved as a file.

const { document } = globalThis;

const notebook = JSON.parse(document.getElementById("notebook").textContent);
document.querySelector("a[download]").href = URL.createObjectURL(new Blob([notebook]));
