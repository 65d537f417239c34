// A whole rehearsal on loopback through the library: two simulated backends, the router, callers and a verdict.
import { judge, makeConfig, runLoad, serve, startPipeline, type Status } from "understudy-voice";

const listen = "127.0.0.1:0";
const production = await startPipeline({ listen, engine: "simulated" });
const candidate = await startPipeline({ listen, engine: "simulated" });
const router = await serve(
  makeConfig({
    listen,
    admin: { listen },
    workers: 1,
    routes: [
      {
        name: "voice",
        protocol: "openai-realtime",
        primary: { url: production.url },
        shadows: [{ name: "next", protocol: "openai-live", url: `${candidate.url}/v1/live/sessions`, percent: 100 }],
      },
    ],
  }),
);

try {
  const { summary } = await runLoad({ url: router.url, protocol: "openai-realtime", sessions: 2, duration: "4s" });
  console.log(`${summary.sessions.ready} callers were served`);

  await router.admin.post("/api/kill", { selector: { shadow: "next" }, reason: "the rehearsal is over" });
  const { kills } = await router.admin.get<Status>("/api/status");
  console.log(`${kills.length} kill is in force`);

  const evidence = await router.evidence({ shadow: "next" });
  const verdict = judge(evidence, { shadow: "next", settings: { gates: { response: { by: "50ms" } } } });
  console.log(`${evidence.length} calls were copied, and the verdict is ${verdict.state}`);
} finally {
  await Promise.all([router.close(), production.close(), candidate.close()]);
}
