// Reads a recording a little at a time, so that a long call played many times over takes little memory.
import { createReadStream } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { z } from "zod";
import { PCM_24K, type AudioFormat } from "../../media/audio/format.ts";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import { parseObject } from "../../media/json.ts";
import { FORMAT, recordingHeader } from "../../telemetry/recordings/format.ts";
import type { RecordingHeader, Speaker } from "../../telemetry/recordings/format.ts";
import { babbler } from "./babble.ts";
import { readEntry } from "./entry.ts";

export type Step = { t: number } & (
  | { kind: "audio"; from: Speaker; audio: Uint8Array; format: AudioFormat }
  | { kind: "caller"; event: ClientEvent }
  | { kind: "agent"; event: ServerEvent }
  | { kind: "end"; end: string }
);

const MAX_LINE_CHARACTERS = 2 ** 22;

/** A last line that a crash, or a call still in progress, has left unfinished is not given. */
async function* linesOf(path: string): AsyncGenerator<string[]> {
  const decoder = new StringDecoder();
  let rest = "";
  for await (const chunk of createReadStream(path)) {
    const lines = decoder.write(chunk).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    if (rest.length > MAX_LINE_CHARACTERS) throw new Error("a line is too long");
    if (lines.length > 0) yield lines;
  }
}

export function unreadable(path: string, cause: unknown): InputError {
  return new InputError("bad_recording", `Cannot replay ${path}: ${messageOf(cause)}.`, { cause });
}

function headerIn(line: string): RecordingHeader {
  const fields = parseObject(line);
  if (fields?.format !== FORMAT.format) throw new Error("it is not a recording. Give a recording or a .wav file");
  if (fields.version !== FORMAT.version) {
    const versions = `its format version is ${JSON.stringify(fields.version)}, and this Understudy reads ${FORMAT.version}`;
    throw new Error(`${versions}. Use the release that made it`);
  }
  const { data, error } = recordingHeader.safeParse(fields);
  if (error) throw new Error(`its header is damaged (${z.prettifyError(error).replaceAll(/\s+/g, " ")})`);
  return data;
}

export async function readHeader(path: string): Promise<RecordingHeader> {
  try {
    for await (const [first] of linesOf(path)) return headerIn(first!);
    return headerIn("");
  } catch (error) {
    throw unreadable(path, error);
  }
}

export async function* readSteps(path: string): AsyncGenerator<Step[]> {
  const formats: Partial<Record<Speaker, AudioFormat>> = {};
  const voices = { caller: babbler(), agent: babbler() };
  let lineNumber = 0;

  function stepOf(line: string): Step | [] {
    if (++lineNumber === 1) return [];
    const entry = readEntry(line);
    if (!entry) throw new Error(`line ${lineNumber} is damaged`);
    const { t } = entry;
    if ("end" in entry) return { t, kind: "end", end: entry.end };
    const { from } = entry;
    if ("event" in entry) return { t, kind: from, event: entry.event } as Step;
    if ("speech" in entry) return { t, kind: "audio", from, audio: voices[from](entry.speech), format: PCM_24K };
    if ("audioFormat" in entry) {
      formats[from] = entry.audioFormat;
      return [];
    }
    const format = formats[from];
    if (!format) throw new Error(`line ${lineNumber} has audio of no known format`);
    return { t, kind: "audio", from, audio: Buffer.from(entry.audio, "base64"), format };
  }

  for await (const lines of linesOf(path)) yield lines.flatMap(stepOf);
}
