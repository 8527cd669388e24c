import type { App } from "../app";
import { LARGEST_CHANGE } from "../model/ranking";
import { INITIAL_STATE, UNZOOMED } from "../state";
import { functionAt, revealInTable, rowsInSight, sortButtons, tableScroller } from "../view/table";

function bindSorting(app: App): void {
  for (const button of sortButtons) {
    const column = button.value;
    const orders = [`-${column}`, column];
    if (column === "name" || column === "module") orders.reverse();
    // No heading stands for this one, so a third click returns to it.
    if (INITIAL_STATE.sort === LARGEST_CHANGE) orders.push(LARGEST_CHANGE);
    button.addEventListener("click", () => {
      tableScroller.scrollTop = 0;
      app.update({ sort: orders[(orders.indexOf(app.scene().state.sort) + 1) % orders.length] });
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
