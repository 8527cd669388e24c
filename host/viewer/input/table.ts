import type { App } from "../app";
import { UNZOOMED } from "../state";
import { functionAt, revealInTable, rowsInSight, sortButtons, tableScroller } from "../view/table";

function bindSorting(app: App): void {
  for (const button of sortButtons) {
    const column = button.value;
    const orders = [`-${column}`, column];
    const [first, second] = column === "self" || column === "total" ? orders : orders.reverse();
    button.addEventListener("click", () => {
      tableScroller.scrollTop = 0;
      app.update({ sort: app.scene().state.sort === first ? second : first });
    });
  }
}

export function bindTable(app: App): void {
  const keyOf = (func?: number) => (func === undefined ? "" : app.scene().keys.of(func));
  const keyUnder = (event: MouseEvent) => keyOf(functionAt(app.scene(), event.clientY));
  const toggle = (key: string) => {
    if (key) app.update({ ...UNZOOMED, pivot: app.scene().state.pivot === key ? "" : key });
  };
  const leave = () => app.cursor()?.by === "table" && app.point(null);
  const on = tableScroller.addEventListener.bind(tableScroller);
  on("mousemove", (event) => app.point({ by: "table", key: keyUnder(event) }));
  on("click", (event) => event.detail < 2 && toggle(keyUnder(event)));
  on("mouseleave", leave);
  on("blur", leave);
  on("scroll", () => app.point(app.cursor()));
  on("keydown", (event) => {
    const scene = app.scene();
    const { ranking, keys, state } = scene;
    const cursor = app.cursor();
    const key = cursor?.by === "table" ? cursor.key : state.pivot;
    const steps: Record<string, number | undefined> = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -rowsInSight(),
      PageDown: rowsInSight(),
      Home: -Infinity,
      End: Infinity,
    };
    const step = steps[event.key];
    if (step !== undefined) {
      const place = Math.max(0, ranking.indexOf(keys.find(key)) + step);
      const func = ranking[Math.min(place, ranking.length - 1)];
      revealInTable(scene, func);
      app.point({ by: "table", key: keyOf(func) });
    } else if (event.key === "Enter") {
      toggle(key);
    } else {
      return;
    }
    event.preventDefault();
  });
  bindSorting(app);
}
