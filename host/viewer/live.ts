// Keeps a served page up to date. The server's side is described in host/views/flame_html.h.

import { byId } from "./common/dom";
import { decodeProfile } from "./model/decode";
import type { Profile } from "./model/profile";

const INTERVAL_MS = 1000;
const MAX_FAILURES = 3;

const STATUS_TEXTS = {
  live: "Live",
  ended: "Recording ended",
  gone: "Disconnected: flamehost no longer answers",
};

function showStatus(status: keyof typeof STATUS_TEXTS): void {
  const badge = byId("live");
  badge.hidden = false;
  badge.dataset.status = status;
  badge.textContent = STATUS_TEXTS[status];
}

export async function followRecording(show: (profile: Profile) => void): Promise<void> {
  showStatus("live");
  let tag: string | null = null;
  for (let failures = 0; failures < MAX_FAILURES; ) {
    await new Promise((resume) => setTimeout(resume, INTERVAL_MS));
    try {
      const headers: HeadersInit = tag ? { "If-None-Match": tag } : {};
      const response: Response = await fetch("data", { cache: "no-store", headers });
      if (response.status !== 304) {
        if (!response.ok) throw new Error(response.statusText);
        show(await decodeProfile(await response.text()));
        tag = response.headers.get("ETag");
      }
      if (response.headers.get("X-Recording") === "ended") return showStatus("ended");
      failures = 0;
    } catch {
      failures++;
    }
  }
  showStatus("gone");
}
