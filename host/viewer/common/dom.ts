export function byId<T extends Element = HTMLElement>(id: string): T {
  const found = document.querySelector<T>(`#${id}`);
  if (!found) throw new Error(`the document has no #${id}`);
  return found;
}

/** Strings become text nodes. Nothing in the viewer parses a name as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  // By namespace, since the document may be an SVG.
  const made = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  made.append(...children);
  return Object.assign(made as HTMLElementTagNameMap[Tag], properties);
}

/** "/" moves to the search box, and Escape empties it or else zooms out. */
export function bindSearchKeys(search: HTMLInputElement, resetZoom: () => void): void {
  document.addEventListener("keydown", (event) => {
    const typing = event.target === search;
    if (event.key === "/" && !typing) {
      search.focus();
      search.select();
    } else if (event.key === "Escape" && typing && search.value !== "") {
      search.value = "";
      search.dispatchEvent(new Event("input"));
    } else if (event.key === "Escape") {
      resetZoom();
    } else {
      return;
    }
    event.preventDefault();
  });
}

/** Leaves equal text alone: a rewrite drops a selection, and screen readers announce it. */
export function setText(target: Element, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}
