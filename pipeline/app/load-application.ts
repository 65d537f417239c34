// Loads an application's module, checks its shape, and settles which tools the server offers.
import { pathToFileURL } from "node:url";
import { z } from "zod";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Application, Tool } from "./application.ts";
import { builtInTools } from "./built-in-tools.ts";
import type { FunctionTool } from "./call.ts";
import type { AppSettings } from "./settings.ts";

export interface LoadedApplication extends Omit<Application, "tools"> {
  tools: Map<string, Tool>;
  /** The tools as a model is told of them. */
  schemas: FunctionTool[];
}

const hook = z.custom((value) => typeof value === "function", "expected a function");

const applicationShape = z.strictObject({
  instructions: z.string().optional(),
  tools: z
    .record(
      z.string().regex(/^[\w-]{1,64}$/, "expected a name of up to 64 letters, digits, _ and -"),
      z.strictObject({
        description: z.string(),
        parameters: z.instanceof(z.ZodObject, { error: "expected z.object({ ... })" }),
        effects: z.boolean("expected true, or false if the tool changes nothing"),
        run: hook,
        warm: hook.optional(),
        match: hook.optional(),
      }),
    )
    .optional(),
  policy: z.strictObject({ refuseTool: hook.optional(), reviewAnswer: hook.optional() }).optional(),
  sink: z.strictObject({ turn: hook.optional(), view: hook.optional() }).optional(),
});

async function importApplication(path: string): Promise<Application> {
  const module: { default?: unknown } = await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw new InputError("app_module", `Cannot load the application module ${path}: ${messageOf(error)}`);
  });
  const { error } = applicationShape.safeParse(module.default);
  if (!error) return module.default as Application;
  throw new InputError(
    "app_module",
    `The default export of ${path} is not an application (see docs/application-server.md):\n${z.prettifyError(error)}`,
  );
}

export async function loadApplication({ module, delegation }: AppSettings): Promise<LoadedApplication> {
  const application = module === undefined ? {} : await importApplication(module);
  const own = application.tools ?? {};
  const known = new Map(Object.entries({ ...own, ...builtInTools, ...own }));

  const unknown = delegation.tools?.find((name) => !known.has(name));
  if (unknown !== undefined) {
    const names = [...known.keys()].join(", ");
    throw new InputError("app_tool", `delegation.tools names "${unknown}", which is no tool. Choose from: ${names}.`);
  }
  const tools = new Map([...known].filter(([name]) => delegation.tools?.includes(name) ?? true));

  const schemas = [...tools].map(([name, { description, parameters }]) => {
    const { $schema: _dialect, ...schema } = z.toJSONSchema(parameters, {
      io: "input",
      override: ({ jsonSchema }) => {
        if (delegation.toolSchemas === "compact") delete jsonSchema.description;
      },
    });
    return { name, description, parameters: schema } as FunctionTool;
  });
  return { ...application, tools, schemas };
}
