import { element } from "../common/dom";
import { type Change, data, type DiffFunction } from "./model";

function figureText(figure: number): string {
  return data.groupsDigits ? figure.toLocaleString("en") : figure.toFixed(data.decimals);
}

export function changeText({ status, noise, change }: Change): string {
  if (status === "same") return "0";
  return `${noise ? "~" : ""}${change > 0 ? "+" : ""}${figureText(change)}`;
}

export function shownName({ kernel }: DiffFunction, form: string): string {
  return kernel ? `${form} [k]` : form;
}

/** Before, after and change. */
export function figureCells(change: Change): HTMLElement[] {
  const value = (figure: number) => element("td", {}, figureText(figure) + data.suffix);
  const direction = change.change > 0 ? "up" : "down";
  const className = change.noise || change.status === "same" ? "quiet" : direction;
  const difference = element("td", { className }, changeText(change));
  return [value(change.before), value(change.after), difference];
}
