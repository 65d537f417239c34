// Turns data frames into whole, unmasked messages, copying only what is masked or fragmented.
import { bytesOf, copyPayload, OPCODE, type Bytes, type Frame } from "./frames.ts";
import { GrowingBytes } from "./growing-bytes.ts";

const scratch = bytesOf(Buffer.allocUnsafeSlow(64 * 1024));

/** A view of memory that the next frame of any connection may overwrite. */
export interface Message {
  buffer: Buffer;
  start: number;
  end: number;
  /** It came in text frames. */
  text?: boolean;
}

const message: Message = { buffer: scratch.buffer, start: 0, end: 0, text: false };

function whole(buffer: Buffer, start: number, end: number, text: boolean): Message {
  message.text = text;
  message.buffer = buffer;
  message.start = start;
  message.end = end;
  return message;
}

export class MessageAssembler {
  readonly #fragments = new GrowingBytes();
  #text = false;

  /** Returns the message that this data frame completes, if it completes one. */
  add(bytes: Bytes, frame: Frame): Message | undefined {
    const length = frame.end - frame.payloadStart;
    const fragments = this.#fragments;
    if (frame.opcode !== OPCODE.continuation) this.#text = frame.opcode === OPCODE.text;
    if (frame.final && fragments.length === 0) {
      if (!frame.masked) return whole(bytes.buffer, frame.payloadStart, frame.end, this.#text);
      if (length <= scratch.buffer.length) {
        copyPayload(bytes, frame, scratch, 0);
        return whole(scratch.buffer, 0, length, this.#text);
      }
    }
    const at = fragments.extend(length);
    copyPayload(bytes, frame, fragments.bytes, at);
    if (!frame.final) return undefined;
    whole(fragments.bytes.buffer, 0, fragments.length, this.#text);
    fragments.clear();
    return message;
  }
}
