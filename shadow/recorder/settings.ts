// The `recording` section of the config.
import { z } from "zod";
import { percent } from "../../media/units.ts";
import { keepingSettings } from "../../telemetry/recordings/settings.ts";
import { rules } from "../router/attribute-settings.ts";

export const recordingSettings = z.strictObject({
  percent: percent.default(0).describe("The share of sessions to record."),
  ...keepingSettings.shape,
  include: rules.describe("Record a session only if each of these attributes has a listed value."),
  exclude: rules.describe("Never record a session if one of these attributes is missing or has a listed value."),
});
