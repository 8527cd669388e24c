/** Undefined unless the page is a diff's. */
export const diffJson = document.querySelector("#diff-data")?.textContent ?? undefined;
