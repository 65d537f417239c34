// Pipecat's protobuf `Frame`. Parsed, it is an object with one key, its audio in base64 and its RTVI message as JSON.
import protobuf from "protobufjs/light.js";
import type { AudioFormat } from "../../audio/format.ts";
import { type JsonObject, parseObject } from "../../json.ts";
import type { AudioWriter } from "../json-audio.ts";

const field = (id: number, type: string) => ({ id, type });

/** Only the fields that are read. The ids, names and times that frames carry are skipped. */
const Frame = protobuf.Root.fromJSON({
  nested: {
    Text: { fields: { text: field(3, "string") } },
    Audio: { fields: { audio: field(3, "bytes"), sampleRate: field(4, "uint32"), numChannels: field(5, "uint32") } },
    Message: { fields: { data: field(1, "string") } },
    Empty: { fields: {} },
    Frame: {
      fields: {
        text: field(1, "Text"),
        audio: field(2, "Audio"),
        transcription: field(3, "Text"),
        message: field(4, "Message"),
        interruption: field(5, "Empty"),
      },
    },
  },
}).lookupType("Frame");

const AUDIO_TAG = 0x12;
/** The most that a frame's tags, lengths, rate and channel count take. */
const MAX_FRAMING_BYTES = 20;
const WAV_HEADER_BYTES = 44;
const [RIFF, WAVE] = ["RIFF", "WAVE"].map((word) => Buffer.from(word).readUInt32BE());

type Decoded = protobuf.Message & { audio?: { audio: Buffer; sampleRate: number; numChannels: number } };

function decode(payload: Buffer): Decoded | undefined {
  try {
    return Frame.decode(payload);
  } catch {
    return undefined;
  }
}

/** A server with `add_wav_header` on sends each chunk as a WAV file. */
export function samplesOf(audio: Buffer): Buffer {
  const isWav = audio.length >= WAV_HEADER_BYTES && audio.readUInt32BE(0) === RIFF && audio.readUInt32BE(8) === WAVE;
  return isWav ? audio.subarray(WAV_HEADER_BYTES) : audio;
}

export function readAudioFrame(payload: Buffer, { rate }: AudioFormat): Buffer | undefined {
  const frame = payload[0] === AUDIO_TAG ? decode(payload) : undefined;
  const audio = frame?.audio;
  const plain = audio?.sampleRate === rate && audio.numChannels === 1 && audio.audio.length > 0;
  return plain && Object.keys(frame!).length === 1 ? samplesOf(audio.audio) : undefined;
}

export function audioFrameWriter(usual: AudioFormat): AudioWriter {
  return {
    audioMessageBytes: (audioBytes) => audioBytes + MAX_FRAMING_BYTES,
    writeAudio(audio, target, offset, { rate } = usual) {
      const frame = Frame.encode({ audio: { audio, sampleRate: rate, numChannels: 1 } }).finish();
      target.set(frame, offset);
      return offset + frame.length;
    },
  };
}

export function parse(payload: Buffer): JsonObject | undefined {
  const decoded = decode(payload);
  const frame = decoded && Frame.toObject(decoded, { bytes: String });
  return frame?.message ? { ...frame, message: parseObject(frame.message.data ?? "") ?? {} } : frame;
}

export function serialize({ message, ...frame }: JsonObject): Buffer {
  const fields = message ? { message: { data: JSON.stringify(message) } } : frame;
  return Buffer.from(Frame.encode(Frame.fromObject(fields)).finish());
}
