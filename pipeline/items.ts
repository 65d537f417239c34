// The items that a Realtime client has been told of, so that it can delete or truncate one by its id.
// The dialect's encoder mints the ids, so they are read from the messages on their way out.
import { FRAME_MS } from "../media/audio/format.ts";
import { asString, fieldsOf } from "../media/dialects/fields.ts";
import { readItem } from "../media/dialects/openai/wire.ts";
import type { JsonObject } from "../media/json.ts";
import type { Revision } from "./context.ts";
import type { Message } from "./turns/transcript.ts";

/** Past either limit the oldest items are forgotten. */
const MAX_ITEMS = 1000;
const MAX_CHARS = 1_000_000;

interface Item extends Message {
  audioMs: number;
}

export class Items {
  /** The id of the reply that is being spoken. */
  speaking: string | undefined;
  readonly #items = new Map<string, Item>();

  sent(message: JsonObject): void {
    const item = this.#items.get(asString(message.item_id) ?? "");
    switch (message.type) {
      case "conversation.item.added":
        return this.#add(fieldsOf(message.item));
      case "conversation.item.input_audio_transcription.completed":
        if (item) item.text = asString(message.transcript)!;
        return;
      case "response.output_audio_transcript.delta":
        if (item) item.text += asString(message.delta);
        return;
      case "response.done":
        this.speaking = undefined;
    }
  }

  sentFrame(): void {
    if (this.speaking === undefined) return;
    const item = this.#items.get(this.speaking);
    if (item) item.audioMs += FRAME_MS;
  }

  /** Absent if there is no such item. */
  delete(id: string): Revision | undefined {
    const revision = this.#revise(id, () => "");
    this.#items.delete(id);
    return revision;
  }

  /** Keeps the share of the words that the audio up to `audioEndMs` holds. Absent unless the item is a reply. */
  truncate(id: string, audioEndMs: number): Revision | undefined {
    if (this.#items.get(id)?.role !== "assistant") return undefined;
    return this.#revise(id, (item) => {
      if (audioEndMs >= item.audioMs) return item.text;
      const heard = item.text.slice(0, Math.max(0, (item.text.length * audioEndMs) / item.audioMs) + 1);
      item.audioMs = audioEndMs;
      return heard.slice(0, Math.max(0, heard.lastIndexOf(" ")));
    });
  }

  #add(wire: JsonObject): void {
    const id = asString(wire.id)!;
    const read = readItem(wire);
    const { role, text } = read.kind === "text" ? read : { role: asString(wire.role), text: "" };
    this.#items.set(id, { role: role === "user" || role === "assistant" ? role : "system", text, audioMs: 0 });
    if (wire.status === "in_progress") this.speaking = id;
    let chars = [...this.#items.values()].reduce((sum, item) => sum + item.text.length, 0);
    for (const [oldId, old] of this.#items) {
      if (this.#items.size <= MAX_ITEMS && chars <= MAX_CHARS) break;
      this.#items.delete(oldId);
      chars -= old.text.length;
    }
  }

  #revise(id: string, newText: (item: Item) => string): Revision | undefined {
    const item = this.#items.get(id);
    if (!item) return undefined;
    const { role, text } = item;
    const alike = [...this.#items.values()].filter((other) => other.role === role && other.text === text);
    item.text = newText(item);
    return { old: { role, text }, fromEnd: alike.length - alike.indexOf(item), text: item.text };
  }
}
