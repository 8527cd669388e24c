import type { App } from "../app";
import { bindMatchKeys } from "../common/dom";
import type { Scene } from "../scene";
import { UNZOOMED } from "../state";
import { searchBox } from "../view/controls";

/** Those of just that name come first, and the rest as the table has them. */
function matchesInOrder({ profile, state, matches, ranking, weights }: Scene): number[] {
  if (!matches) return [];
  const { total } = weights.ofFunction;
  const unlisted = () =>
    [...total.keys()]
      .filter((id) => matches.matched[id] && total[id] > 0)
      .sort((a, b) => total[b] - total[a]);
  const exactness = (id: number) => Number(profile.functions[id].names.includes(state.search));
  const found = matches.query.group === "threads" ? unlisted() : [...ranking];
  return found.sort((a, b) => exactness(b) - exactness(a));
}

export function bindSearch(app: App): void {
  searchBox.addEventListener("input", () => app.update({ search: searchBox.value }, "run"));
  bindMatchKeys(
    searchBox,
    () => matchesInOrder(app.scene()),
    (func) => app.update({ ...UNZOOMED, pivot: app.scene().keys.of(func) }),
  );
}
