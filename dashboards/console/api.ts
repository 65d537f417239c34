// Asks the admin API, once or again and again. The token lasts as long as the browser's tab.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../media/errors.ts";
import { currentView, queryOf, urlWith, type Params } from "./location.ts";

const TOKEN = "understudy-token";
const TIMEOUT_MS = 60_000;
/** The store rests this many times as long as an answer took, so that an open console leaves it mostly idle. */
const REST_FACTOR = 5;
const changes = new EventTarget();

class ApiError extends Error {
  readonly code: string;

  constructor({ code, message }: { code: string; message: string }) {
    super(message);
    this.code = code;
  }
}

/** Has every live answer asked for again now. */
export const refresh = (): void => void changes.dispatchEvent(new Event("change"));

export const hasToken = (): boolean => sessionStorage.getItem(TOKEN) !== null;

export function signIn(token: string): void {
  sessionStorage.setItem(TOKEN, token.trim());
  refresh();
}

/** A link may bring the token in its fragment, which no server sees. It must not stay there to be copied. */
export function takeTokenFromLink(): void {
  const { token } = currentView().params;
  if (token === undefined) return;
  history.replaceState(null, "", urlWith({ token: undefined }));
  signIn(token);
}

/** With a `body` it is a POST. */
export async function call<Answer>(path: string, body?: object): Promise<Answer> {
  const token = encodeURIComponent(sessionStorage.getItem(TOKEN) ?? "");
  const response = await fetch(`api/${path}`, {
    headers: { authorization: `Bearer ${token}`, "x-understudy-actor": "console" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  }).catch(() => Promise.reject(new Error("The router does not answer. Check that `understudy serve` is running.")));
  const answer = await response.json();
  if (!response.ok) throw new ApiError(answer.error);
  return answer;
}

export interface Live<Answer> {
  /** The latest answer, which stays when a later request fails. */
  answer?: Answer;
  problem?: { text: string; code?: string };
}

export function useLive<Answer>(name: string, params: Params = {}, everyMs: number = 3000): Live<Answer> {
  const path = `console/${name}${queryOf(params)}`;
  const [live, setLive] = useState<Live<Answer> & { path?: string }>({});
  useEffect(() => {
    let timer: number | undefined;
    let latest = 0;
    async function ask(): Promise<void> {
      clearTimeout(timer);
      const [asked, startMs] = [++latest, performance.now()];
      const news = await call<Answer>(path).then(
        (answer) => ({ answer, problem: undefined }),
        (error) => ({ problem: { text: messageOf(error), code: error instanceof ApiError ? error.code : undefined } }),
      );
      if (asked !== latest) return;
      setLive((old) => ({ ...(old.path === path && old), ...news, path }));
      timer = window.setTimeout(askIfSeen, Math.max(everyMs, REST_FACTOR * (performance.now() - startMs)));
    }
    const askIfSeen = (): void => void (document.hidden || ask());
    const left = new AbortController();
    changes.addEventListener("change", ask, { signal: left.signal });
    document.addEventListener("visibilitychange", askIfSeen, { signal: left.signal });
    void ask();
    return () => {
      latest++;
      clearTimeout(timer);
      left.abort();
    };
  }, [path, everyMs]);
  return live.path === path ? live : {};
}
