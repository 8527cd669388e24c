// Whether the page is being printed, which changes its colours and how much of it is drawn.

const printMedia = matchMedia("print");
let isBetweenEvents = false;

export function isPrinting(): boolean {
  return isBetweenEvents || printMedia.matches;
}

/** Browsers differ in which of these comes in time, and only the query sees the paper's layout. */
export function onPrintingChange(repaint: () => void): void {
  for (const event of ["beforeprint", "afterprint"]) {
    addEventListener(event, () => {
      isBetweenEvents = event === "beforeprint";
      repaint();
    });
  }
  printMedia.addEventListener("change", repaint);
}
