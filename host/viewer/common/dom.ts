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

/** Enter goes to each match in turn, and Shift-Enter back. Typing starts again from the first. */
export function bindMatchKeys<Match>(
  search: HTMLInputElement,
  matches: () => Match[],
  goTo: (match: Match) => void,
): void {
  let place: number | null = null;
  search.addEventListener("input", () => (place = null));
  search.addEventListener("keydown", ({ key, shiftKey, isComposing }) => {
    const found = key === "Enter" && !isComposing ? matches() : [];
    if (found.length === 0) return;
    place = (shiftKey ? (place ?? 0) - 1 + found.length : (place ?? -1) + 1) % found.length;
    goTo(found[place]);
  });
}

/** Leaves equal text alone: a rewrite drops a selection, and screen readers announce it. */
export function setText(target: Element, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}
