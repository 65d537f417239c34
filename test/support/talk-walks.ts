// Real Chromium, with a WAV as its microphone, on the page of `understudy talk`. Run these with `isolated`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { entryPath } from "../../media/entry.ts";
import { launchChromium, openPage } from "./chromium.ts";

/** Makes one call from each browser. Returns what the page showed and the browser got, and what the router stored. */
export async function talk(
  args: string[],
  microphone: string,
  browsers: string[][],
  { turns = 1, waitMs = 60_000, shot }: any = {},
) {
  const child = spawn(process.execPath, [entryPath("harness/cli"), "talk", ...args], { stdio: ["ignore", "pipe", 2] });
  const [line] = await once(createInterface(child.stdout), "line");
  const url = line.replace("Talk: ", "");
  const { consoleLink } = await (await fetch(`${url}api/setting`)).json();
  const sql = async (text) => {
    const headers = { authorization: `Bearer ${consoleLink.split("=").at(-1)}`, "content-type": "application/json" };
    const body = JSON.stringify({ sql: text, format: "json" });
    return JSON.parse(
      (await (await fetch(new URL("/api/sql", consoleLink), { method: "POST", headers, body })).json()).text,
    );
  };
  const calls = [];
  for (let made = 1; calls.length < browsers.length; made++) {
    const flags = browsers[calls.length];
    const browser = await launchChromium({ flags, microphone });
    const page = await openPage(browser, "about:blank");
    await page.addInitScript(`
      const { addTransceiver } = RTCPeerConnection.prototype;
      RTCPeerConnection.prototype.addTransceiver = function (kind) {
        return (globalThis.transceivers ??= []), transceivers.push(addTransceiver.call(this, kind)), transceivers.at(-1);
      };`);
    await Promise.all([page.waitForResponse((reply) => reply.request().method() === "POST"), page.goto(url)]);
    await page.getByRole("button", { name: "Start talking" }).click();
    const shed = async () => (await sql("SELECT * FROM legs WHERE end = 'shed'")).length;
    const [shedBefore, giveUpMs] = [await shed(), performance.now() + waitMs];
    const isDone = async () =>
      (await page.locator(".transcript .agent").count()) > 0 && (await page.locator(".turns .leg-1").count()) >= turns;
    while (!(await isDone()) && (await shed()) === shedBefore && performance.now() < giveUpMs) await sleep(1000);
    const streams = await page.evaluate(`transceivers[0].receiver.getStats().then(
      (stats) => [...stats.values()].filter(({ type }) => type === "inbound-rtp"))`);
    const shown = await page.locator("main").innerText();
    if (shot) await page.screenshot({ path: shot });
    await page.getByRole("button", { name: "Hang up" }).click();
    while ((await sql("SELECT * FROM sessions")).length < made) await sleep(200);
    await browser.close();
    // A router on an overloaded machine sheds its shadows, as it should.
    if ((await shed()) > shedBefore) continue;
    const ofCall = "WHERE session = (SELECT argMax(session, at) FROM sessions)";
    const speech = await sql(
      `SELECT leg, direction, countIf(speech)::UInt32 AS frames FROM frames ${ofCall} GROUP BY ALL`,
    );
    const hops = await sql(`SELECT * FROM hops ${ofCall}`);
    calls.push({
      shown,
      streams,
      hops,
      speech: Object.fromEntries(speech.map((row) => [`${row.leg} ${row.direction}`, row.frames])),
    });
  }
  child.kill("SIGINT");
  return { calls, exitCode: (await once(child, "exit"))[0] };
}
