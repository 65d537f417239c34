// Checks the flags of commands that place simulated calls.
import { loadSettings, type LoadSettings } from "../load/settings.ts";
import { InputError } from "../media/errors.ts";

/** Settings whose flag is not their own name in kebab case. */
const FLAG_NAMES: Record<string, string> = { headers: "header", regions: "region", sources: "source" };

/** `given` has the keys of `loadSettings`. A complaint names the flag. */
export function loadSettingsFromFlags(given: Record<string, unknown>): LoadSettings {
  const { data, error } = loadSettings.safeParse(given);
  if (data) return data;
  const complaints = error.issues.map(({ path, message }) => {
    const key = String(path[0]);
    return `--${FLAG_NAMES[key] ?? key.replace(/[A-Z]/g, "-$&").toLowerCase()}: ${message}`;
  });
  throw new InputError("bad_flag", complaints.join("; "));
}

export function headersFromFlags(lines: string[]): Record<string, string> {
  const entries = lines.map((line) => {
    const colon = line.indexOf(":");
    // The line is not quoted back, since it may hold a key.
    if (colon < 1)
      throw new InputError("bad_flag", '--header: expected NAME:VALUE, such as "authorization: Bearer KEY"');
    return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
  });
  return Object.fromEntries(entries);
}
