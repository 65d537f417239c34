// Where calls' state waits for a reconnect: in memory, and on disk too if a folder is set.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../../media/errors.ts";
import type { SavedCall } from "./call.ts";
import type { AppSettings } from "./settings.ts";

/** Past this, the calls that saved longest ago are forgotten. */
const MAX_CHARS = 128 << 20;
const STATE_FILE = /^[\da-f]{64}\.call$/;

/** A call's id comes from outside, so it is never a file's name. */
function keyOf(callId: string): string {
  return `${createHash("sha256").update(callId).digest("hex")}.call`;
}

export class SavedCalls {
  readonly #dir: string | undefined;
  readonly #keepMs: number;
  /** Oldest first. */
  readonly #saved = new Map<string, { json: string; savedAt: number }>();
  #chars = 0;

  constructor({ stateDir, keepState }: AppSettings) {
    this.#dir = stateDir;
    this.#keepMs = keepState;
    if (stateDir === undefined) return;
    try {
      mkdirSync(stateDir, { recursive: true, mode: 0o700 });
      readdirSync(stateDir)
        .filter((key) => STATE_FILE.test(key))
        .map((key) => ({ key, savedAt: statSync(join(stateDir, key)).mtimeMs }))
        .sort((a, b) => a.savedAt - b.savedAt)
        .forEach(({ key, savedAt }) => this.#keep(key, readFileSync(join(stateDir, key), "utf8"), savedAt));
    } catch (error) {
      throw new InputError(
        "state_dir",
        `Cannot keep state in ${stateDir}: ${messageOf(error)}. Choose another stateDir.`,
      );
    }
  }

  save(callId: string, saved: SavedCall): void {
    const key = keyOf(callId);
    const json = JSON.stringify(saved);
    this.#keep(key, json, Date.now());
    if (this.#dir === undefined || !this.#saved.has(key)) return;
    const draft = join(this.#dir, `${key}.draft`);
    writeFileSync(draft, json, { mode: 0o600 });
    renameSync(draft, join(this.#dir, key));
  }

  load(callId: string): SavedCall | undefined {
    this.expire();
    const json = this.#saved.get(keyOf(callId))?.json;
    return json === undefined ? undefined : JSON.parse(json);
  }

  expire(): void {
    for (const [key, { savedAt }] of this.#saved) {
      if (this.#chars <= MAX_CHARS && Date.now() - savedAt < this.#keepMs) break;
      this.#drop(key);
      if (this.#dir !== undefined) rmSync(join(this.#dir, key), { force: true });
    }
  }

  #keep(key: string, json: string, savedAt: number): void {
    this.#drop(key);
    this.#saved.set(key, { json, savedAt });
    this.#chars += json.length;
    this.expire();
  }

  #drop(key: string): void {
    this.#chars -= this.#saved.get(key)?.json.length ?? 0;
    this.#saved.delete(key);
  }
}
