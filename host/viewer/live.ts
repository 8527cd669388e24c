// Keeps a served page up to date. The server's side is in host/profiling/live/live_server.h.

import { decodeProfile } from "./model/decode";
import type { Profile } from "./model/profile";
import { type Contact, showStatus, type Status } from "./view/live_status";

const INTERVAL_MS = 1000;
const SILENCE_MS = 5000;
const MAX_FAILURES = 3;

interface Answer {
  status: number;
  text: string;
  tag: string | null;
}

export interface LiveView {
  /** `source` is the JSON of --source. */
  show(profile: Profile, source?: string): void;
  /** No more will come. */
  end(): void;
}

/** Null if the connection fails. A flamehost that is suspended leaves it pending instead. */
async function ask(path: string, headers: HeadersInit = {}): Promise<Answer | null> {
  try {
    const response = await fetch(path, { cache: "no-store", headers });
    const text = await response.text();
    return { status: response.status, text, tag: response.headers.get("ETag") };
  } catch {
    return null;
  }
}

const pause = () => new Promise((resume) => setTimeout(resume, INTERVAL_MS));

class Follower {
  private status: Status | null = null;
  private contact: Contact = {};
  private tag: string | null = null;
  private hasEnded = false;

  constructor(private readonly view: LiveView) {}

  async poll(): Promise<void> {
    for (let failures = 0; failures < MAX_FAILURES && !this.hasEnded; await pause()) {
      failures = (await this.update()) ? 0 : failures + 1;
    }
    this.note({ isGone: true });
    if (!this.hasEnded) this.view.end();
  }

  /**
   * One request stays open for the end. A background tab's timers may fire only once a minute, and
   * flamehost does not wait so long to exit.
   */
  async awaitEnd(): Promise<void> {
    for (; !this.contact.isGone; await pause()) {
      const answer = await ask("end");
      if (answer?.status !== 200) continue;
      this.hasEnded = true;
      const [status, data, source] = answer.text.split("\n");
      if (data) this.view.show(await decodeProfile(data), source);
      this.view.end();
      return showStatus(JSON.parse(status) as Status, {});
    }
  }

  private note(change: Contact): void {
    this.contact = { ...this.contact, ...change };
    if (!this.hasEnded) showStatus(this.status, this.contact);
  }

  private async askWatching(path: string, headers?: HeadersInit): Promise<Answer | null> {
    const silentSince = this.contact.silentSince ?? Date.now();
    const timer = setTimeout(() => this.note({ silentSince }), SILENCE_MS);
    const answer = await ask(path, headers);
    clearTimeout(timer);
    return answer;
  }

  /** False if flamehost could not be reached. */
  private async update(): Promise<boolean> {
    const status = await this.askWatching("status");
    if (status?.status !== 200) return false;
    this.status = JSON.parse(status.text) as Status;
    this.note({ silentSince: undefined });

    const data = await this.askWatching("data", this.tag ? { "If-None-Match": this.tag } : {});
    if (!data) return true;
    this.note({ silentSince: undefined, problem: data.status === 500 ? data.text : undefined });
    if (data.status !== 200) return true;
    const [json, source] = data.text.split("\n");
    const profile = await decodeProfile(json);
    if (!this.hasEnded) this.view.show(profile, source);
    this.tag = data.tag;
    return true;
  }
}

export async function followRecording(view: LiveView): Promise<void> {
  const follower = new Follower(view);
  await Promise.all([follower.poll(), follower.awaitEnd()]);
}
