// Bundles the console, the talk page and the HTML report into the files that ../bundles.ts names.
import { join } from "node:path";
import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  logLevel: "warn",
  oxc: { jsx: { runtime: "automatic", importSource: "preact" } },
  builder: {},
  build: { outDir: "../../dist/console", emptyOutDir: false, modulePreload: false, cssTarget: "chrome123" },
  environments: {
    client: {
      build: {
        license: { fileName: "console-licences.md" },
        rolldownOptions: { output: { entryFileNames: "console.js", assetFileNames: "console[extname]" } },
      },
    },
    talk: {
      consumer: "client",
      build: {
        rolldownOptions: {
          input: join(import.meta.dirname, "talk/index.html"),
          output: { entryFileNames: "talk.js", assetFileNames: "talk[extname]" },
        },
      },
    },
    ssr: {
      resolve: { noExternal: true },
      build: { license: { fileName: "html-report-licences.md" }, ssr: "../views/html-report.tsx" },
    },
  },
});
