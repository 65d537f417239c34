// The words of a conversation: timed fragments as they stream in, and the messages made of them.

export type Speaker = "user" | "assistant";

export interface Message {
  /** `system` holds context that nobody said, such as a summary. */
  role: Speaker | "system";
  text: string;
}

/** Whole words from one speaker, on the session's timeline. */
export interface Fragment {
  speaker: Speaker;
  text: string;
  startMs: number;
  endMs: number;
}

/** One speaker's hold on the floor. */
export type Turn = Readonly<Fragment>;
