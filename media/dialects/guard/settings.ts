// Turns the primary's settings, which its decoder has already sanitised, into the shadow's.
import { isObject, type JsonObject } from "../../json.ts";
import type { Dialect, SessionSettings } from "../dialect.ts";
import { defined, layOver } from "../fields.ts";

export interface Pairing {
  from: Dialect;
  to: Dialect;
  /** The config's `session`, in the shadow's wire shape. It is trusted, and wins over all else. */
  overlay: JsonObject;
  /** The names of the call's parameters that may pass. */
  parameters?: readonly string[];
}

export interface Translation {
  /** What to encode. */
  settings: SessionSettings;
  /** The settings as the shadow will read them, overlay included. */
  effective: SessionSettings;
  untranslated: string[];
  removed: string[];
}

export function mergeSettings(base: SessionSettings, over: SessionSettings): SessionSettings {
  return { ...base, ...over, native: layOver(base.native ?? {}, over.native) };
}

/** Dotted names, no deeper than `audio.input.transcription`. */
function fieldNames(fields: JsonObject, levels = 3): string[] {
  return Object.entries(fields).flatMap(([key, value]) => {
    if (value === null) return [];
    return isObject(value) && levels > 1 ? fieldNames(value, levels - 1).map((name) => `${key}.${name}`) : [key];
  });
}

function lostInTranslation(primary: SessionSettings, adopted: SessionSettings, effective: SessionSettings): string[] {
  const lost = {
    model: primary.model && !adopted.model,
    instructions: primary.instructions && !effective.instructions,
    history: primary.history?.length && !adopted.history,
    voice: primary.voice && !adopted.voice,
    tools: primary.tools?.length && !effective.tools,
    manual_turns: primary.manualTurns && !adopted.manualTurns,
    client_delegation: primary.delegation === "client" && adopted.delegation !== "client",
  };
  return [
    ...Object.entries(lost).flatMap(([name, isLost]) => (isLost ? [name] : [])),
    ...fieldNames(primary.native ?? {}),
  ];
}

function readBack(to: Dialect, settings: SessionSettings): SessionSettings {
  const messages = to.clientEncoder().encode({ kind: "start", settings });
  const events = messages.flatMap((message) => to.decodeClient(message));
  return events.find((event) => event.kind === "start" || event.kind === "update")?.settings ?? settings;
}

export function translate({ from, to, overlay, parameters = [] }: Pairing, primary: SessionSettings): Translation {
  // Adopting may copy the instructions to a delegate, which must not keep those that the overlay replaces.
  const { instructions = primary.instructions } = readBack(to, { native: overlay });
  const adopted = from === to ? primary : to.adopt({ ...primary, instructions });
  const given = Object.entries(adopted.parameters ?? {});
  const passing = given.filter(([name]) => parameters.includes(name));
  const overlaid = {
    ...adopted,
    parameters: Object.fromEntries(passing),
    native: layOver(adopted.native ?? {}, overlay),
  };
  const effective = readBack(to, overlaid);
  return {
    // The overlay may have replaced the tool that the choice names, and reading back has repaired that.
    settings: defined({ ...overlaid, toolChoice: effective.toolChoice }),
    effective,
    untranslated: from === to ? [] : lostInTranslation(primary, adopted, effective),
    removed: passing.length < Object.keys(primary.parameters ?? {}).length ? ["parameter"] : [],
  };
}
