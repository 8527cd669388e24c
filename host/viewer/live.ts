// Keeps a served page up to date. The server's side is in host/profiling/views/flame_html.h.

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

/** Null if the server does not answer. The text is null if the data still has this tag. */
async function poll(tag: string | null): Promise<{ text: string | null; headers: Headers } | null> {
  try {
    const headers: HeadersInit = tag ? { "If-None-Match": tag } : {};
    const response = await fetch("data", { cache: "no-store", headers });
    if (response.status === 304) return { text: null, headers: response.headers };
    return response.ok ? { text: await response.text(), headers: response.headers } : null;
  } catch {
    return null;
  }
}

export async function followRecording(show: (profile: Profile) => void): Promise<void> {
  showStatus("live");
  let tag: string | null = null;
  for (let failures = 0; failures < MAX_FAILURES; ) {
    await new Promise((resume) => setTimeout(resume, INTERVAL_MS));
    const answer = await poll(tag);
    failures = answer ? 0 : failures + 1;
    if (answer?.text) {
      show(await decodeProfile(answer.text));
      tag = answer.headers.get("ETag");
    }
    if (answer?.headers.get("X-Recording") === "ended") return showStatus("ended");
  }
  showStatus("gone");
}
