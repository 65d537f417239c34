// What `understudy talk` tells its page.

export type TalkProtocol = "openai-live" | "openai-realtime";

/** `GET /api/setting` */
export interface TalkSetting {
  /** Where to post offers. */
  url: string;
  primary: TalkProtocol;
  shadow: TalkProtocol;
  /** The engine only pretends to understand. */
  simulated: boolean;
  consoleLink: string;
}

/** `GET /api/turns?since=EPOCH_MS`: how each leg met each turn of the latest call, as the router stored it. */
export interface TalkTurn {
  turn: number;
  side: "primary" | "shadow";
  outcome: string;
  responseMs: number | null;
}
