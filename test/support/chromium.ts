// Real headless Chromium. It runs only inside a network namespace that has nothing but loopback, and so must its servers.
import { execFile } from "node:child_process";
import { networkInterfaces } from "node:os";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

export const SPED_TRIAL = "--force-fieldtrials=WebRTC-IceHandshakeDtls/Enabled/";
export const SNAP_TRIAL = "--enable-blink-features=WebRtcSctpSnap";
export const WARP_TRIALS = [SPED_TRIAL, SNAP_TRIAL];

const RESULT = "\nresult: ";

/**
 * Calls a function that `module` exports, in a new process and network namespace. Arguments and result are JSON.
 * The namespace has its own process ids too, so nothing that the function starts outlives it.
 */
export async function isolated(module: URL, name: string, ...args) {
  const node = [
    process.execPath,
    "--import",
    "tsx",
    fileURLToPath(import.meta.url),
    module.href,
    name,
    JSON.stringify(args),
  ];
  const unshare = ["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"];
  const command = [...unshare, "sh", "-c", 'ip link set lo up && "$@"', "sh", ...node];
  const { stdout } = await promisify(execFile)("unshare", command, {
    timeout: 240_000,
    killSignal: "SIGKILL",
    maxBuffer: 2 ** 26,
  });
  return JSON.parse(stdout.slice(stdout.lastIndexOf(RESULT) + RESULT.length));
}

/** `microphone` is a WAV file, played in a loop. Open pages with `openPage`. */
export function launchChromium({ flags = [] as string[], microphone = undefined as string | undefined } = {}) {
  if (Object.keys(networkInterfaces()).some((name) => name !== "lo"))
    throw new Error("Launch Chromium inside isolated()");
  const args = [
    "--allow-loopback-in-peer-connection",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--autoplay-policy=no-user-gesture-required",
    ...(microphone ? [`--use-file-for-fake-audio-capture=${microphone}`] : []),
    ...flags,
  ];
  return chromium.launch({ executablePath: process.env.UNDERSTUDY_CHROMIUM ?? "/usr/bin/chromium", args });
}

export async function openPage(browser, url: string) {
  const page = await browser.newPage();
  // tsx wraps named functions in this helper, and those given to `evaluate` take the call along.
  await page.addInitScript("globalThis.__name = (value) => value");
  await page.goto(url);
  return page;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [module, name, args] = process.argv.slice(2);
  // Not awaited at the top level, since the module imports this one.
  void import(module).then(async (exports) => {
    const result = await exports[name](...JSON.parse(args));
    process.stdout.write(RESULT + JSON.stringify(result ?? null), () => process.exit(0));
  });
}
