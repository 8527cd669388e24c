// What a live page says of the link, of flamehost, and of how the recording ended.

import { byId, setText } from "../common/dom";

/** As LivePage::status writes it. Times are milliseconds since 1970, and absent texts are empty. */
export interface Status {
  state: "live" | "down" | "finishing" | "finished" | "stopped" | "lost" | "failed";
  board: string;
  /** Why it finished or failed. */
  reason: string;
  /** Of the latest outage; 0 before the first. */
  downAt: number;
  backAt: number;
  recording: string;
  page: string;
}

/** What the page itself has noticed. */
export interface Contact {
  /** Since when flamehost has not answered. */
  silentSince?: number;
  isGone?: boolean;
  /** Why flamehost could not give the graph. */
  problem?: string;
}

const BADGES = {
  live: "Live",
  down: "Link down",
  finishing: "Finishing",
  finished: "Finished",
  stopped: "Stopped",
  lost: "Link lost",
  failed: "Failed",
  silent: "No answer",
  gone: "Disconnected",
};

const clock = (time: number) => new Date(time).toLocaleTimeString();

/** flamehost's messages are worded to follow a colon. */
const because = (text: string, reason: string) => (reason ? `${text}: ${reason}.` : `${text}.`);

function stateText({ state, board, reason, downAt, backAt }: Status): string {
  switch (state) {
    case "live": {
      const seconds = Math.round((backAt - downAt) / 1000);
      return backAt ? `The link came back at ${clock(backAt)}, after ${seconds} s.` : "";
    }
    case "down":
      return (
        `The link to ${board} has been down since ${clock(downAt)}. Unless it has restarted, ` +
        "the board keeps recording while flamehost tries to reconnect."
      );
    case "finishing":
      return "The recording is over, and flamehost is analysing the rest of it.";
    case "finished":
      return because("The recording finished", reason);
    case "stopped":
      return because("You stopped the recording", reason);
    case "lost":
      return because("The recording ended early, because the link was lost", reason);
    case "failed":
      return because("The recording failed", reason);
  }
}

function contactText({ silentSince, isGone, problem }: Contact): string {
  if (isGone) return "flamehost has gone without a last word, so this graph may lack the end.";
  if (silentSince) {
    return (
      `flamehost has not answered since ${clock(silentSince)}. It may be suspended or busy, ` +
      "and this page goes on when it does."
    );
  }
  return problem ? because("The graph cannot be updated", problem) : "";
}

function showFile(id: string, path: string): void {
  byId(id).hidden = path === "";
  setText(byId(`${id} code`), path);
}

export function showStatus(status: Status | null, contact: Contact): void {
  const unheard = contact.isGone ? "gone" : contact.silentSince ? "silent" : null;
  const state = unheard ?? status?.state;
  if (!state) return;
  const badge = byId("live");
  badge.hidden = byId("live-note").hidden = false;
  badge.dataset.status = byId("live-note").dataset.status = state;
  setText(badge, BADGES[state]);
  const texts = [status && !unheard ? stateText(status) : "", contactText(contact)];
  setText(byId("live-text"), texts.filter(Boolean).join(" "));
  showFile("saved-recording", status?.recording ?? "");
  showFile("saved-page", status?.page ?? "");
}
