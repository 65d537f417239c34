// `npm run bench [-- NAME [ARGUMENTS]]` runs one of the benchmarks in this folder: by default, the router's.
import { readdirSync } from "node:fs";

const names = readdirSync(new URL(".", import.meta.url)).flatMap((file) => /^(.+)\.bench\.ts$/.exec(file)?.[1] ?? []);
const [name = "router"] = process.argv.splice(2, 1);
if (!names.includes(name)) {
  console.error(`There is no benchmark named ${name}. Choose from: ${names.join(", ")}.`);
  process.exit(2);
}
await import(`./${name}.bench.ts`);
