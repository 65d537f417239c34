// The console's whole view state lives in the URL's fragment, such as #/latency?since=1h&measure=frame.
import { useEffect, useState } from "preact/hooks";

export type Params = Record<string, string | undefined>;

export interface View {
  page: string;
  params: Params;
}

export function currentView(): View {
  const [, page, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash)!;
  return { page: page || "launch", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function queryOf(params: Params): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

/** The period and the run are kept from page to page. */
export function urlOf(page: string, params: Params = {}): string {
  const { since, run } = currentView().params;
  return `#/${page}${queryOf({ since, run, ...params })}`;
}

/** This page, with some of its parameters changed. */
export function urlWith(changes: Params): string {
  const { page, params } = currentView();
  return urlOf(page, { ...params, ...changes });
}

export function useView(): View {
  const [view, setView] = useState(currentView);
  useEffect(() => {
    const follow = (): void => setView(currentView());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return view;
}
