// One caller under k6: it takes turns, answers tools, and measures what it hears.
import { b64decode } from "k6/encoding";
import { WebSocket } from "k6/experimental/websockets";
import { Counter, Rate, Trend } from "k6/metrics";
import { addressFor } from "./address.js";

export const FRAME_MS = 20;
export const lag = new Trend("voice_send_lag", true);
const sessions = new Counter("voice_sessions");
const framesSent = new Counter("voice_frames_sent");
const failed = new Rate("voice_failed");
const onTime = new Rate("voice_on_time");
const cleanSessions = new Rate("voice_clean_sessions");
const answered = new Rate("voice_answered");
const setup = new Trend("voice_setup", true);
const response = new Trend("voice_response", true);
const frame = new Trend("voice_frame", true);

const BUFFER_MS = 60;
const PATIENCE_MS = 8000;
const DEADLINE_MS = 10_000;
/** Speech has ended after this much quiet. */
const PAUSE_MS = 300;
/** About -40 dB of full scale. */
const LOUD = 330;
/** k6 keeps every value of a trend in memory. */
const FRAMES_PER_SAMPLE = 50;

function isLoud(samples) {
  for (let at = 0; at < samples.length; at += 37) if (Math.abs(samples[at]) > LOUD) return true;
  return false;
}

export class Call {
  constructor(plan, caller, ended) {
    Object.assign(this, { plan, caller, ended, turn: 0, frames: 0, audible: 0, late: 0 });
    this.tags = { region: caller.region ?? "", source: caller.source ?? "" };
    this.dial();
  }

  async dial() {
    const { plan, caller } = this;
    this.enter("connecting");
    const address = await addressFor(plan, caller, this.sessionId);
    if (this.state !== "connecting") return;
    if (!address) return this.end("got no token");
    this.dialledMs = Date.now();
    const socket = (this.socket = new WebSocket(address.url, null, { headers: address.headers }));
    const ifCurrent = (handle) => (event) => this.socket === socket && handle(event);
    socket.onopen = () => (this.socket !== socket ? socket.close() : plan.clientFirst && this.send(plan.start));
    socket.onmessage = ifCurrent(({ data }) => this.receive(JSON.parse(data), Date.now()));
    socket.onerror = ifCurrent(() => this.end(this.state === "closing" ? undefined : "the connection failed"));
    socket.onclose = ifCurrent(() => this.end(this.state === "closing" ? undefined : "ended by the target"));
  }

  enter(state, forMs = DEADLINE_MS) {
    this.state = state;
    this.untilMs = Date.now() + forMs;
  }

  send(messages) {
    if (this.socket.readyState === 1) for (const message of messages) this.socket.send(message);
  }

  receive(message, nowMs) {
    const { type } = message;
    const event = message.event ?? message;
    if (type.endsWith("output_audio.delta")) this.hear(new Int16Array(b64decode(message.delta)), nowMs);
    else if (type === "session.started" || type === "session.created") this.begin(message.session.id, nowMs);
    else if (type === "response.output_audio.done") this.inSpeech = false;
    else if (type === "session.closed" && (this.state === "closing" || message.reason === "expired")) this.end();
    else if (type === "error" && message.error.code === "session_expired") this.end();
    else if (type === "error" && this.state === "connecting") this.end("refused");
    else if (event.type === "response.output_item.done" && event.item.type === "function_call") {
      const id = JSON.stringify(event.item.call_id);
      this.send(this.caller.toolResult.map((text) => text.replace('"{callId}"', () => id)));
      this.owesRespond = true;
    } else if (this.owesRespond && (event.type === "response.done" || event.type === "response.completed")) {
      this.owesRespond = false;
      this.send(this.plan.respond);
    }
  }

  begin(sessionId, nowMs) {
    if (!this.plan.clientFirst) this.send(this.plan.start);
    sessions.add(1, this.tags);
    setup.add(nowMs - this.dialledMs, this.tags);
    Object.assign(this, { sessionId, quietAtMs: nowMs, playedAtMs: 0, sentAtMs: [], saying: undefined });
    Object.assign(this, { spokeAtMs: undefined, inSpeech: false });
    this.leaveAtMs ??= nowMs + (this.caller.lengthMs ?? Infinity);
    this.enter("talking", Infinity);
  }

  /** A player that buffers, and starts again after a stall. */
  hear(samples, nowMs) {
    const durationMs = samples.length / this.plan.samplesPerMs;
    const sentAtMs = this.sentAtMs.shift();
    if (sentAtMs && this.frames % FRAMES_PER_SAMPLE === 0) frame.add(nowMs - sentAtMs);
    if (nowMs > this.playedAtMs) {
      const stalled = this.inSpeech ? Math.round((nowMs + BUFFER_MS - this.playedAtMs) / FRAME_MS) : 0;
      for (let each = 0; each < stalled; each++) onTime.add(false);
      this.late += stalled;
      this.playedAtMs = nowMs + BUFFER_MS;
    }
    const loud = isLoud(samples);
    if (loud && this.spokeAtMs !== undefined) {
      response.add(this.playedAtMs - this.spokeAtMs, this.tags);
      answered.add(true);
      this.spokeAtMs = undefined;
    }
    this.playedAtMs += durationMs;
    if (loud) this.quietAtMs = this.playedAtMs;
    this.inSpeech = loud || (this.inSpeech && this.playedAtMs - this.quietAtMs < PAUSE_MS);
    if (!loud) return;
    for (let heardMs = 0; heardMs < durationMs; heardMs += FRAME_MS) onTime.add(true);
    this.audible++;
  }

  tick(nowMs) {
    if (nowMs > this.untilMs) return this.state === "away" ? this.dial() : this.end(`timed out ${this.state}`);
    if (this.state !== "talking" || this.socket.readyState !== 1) return;
    const message = nowMs < this.leaveAtMs ? this.speak(nowMs) : undefined;
    if (!message) return this.leave();
    this.socket.send(message);
    this.frames++;
    if (this.plan.continuous) this.sentAtMs.push(nowMs);
  }

  /** Absent once the caller has had its turns. */
  speak(nowMs) {
    const { utterances, silence } = this.plan;
    const { gapsMs, first, turns } = this.caller;
    if (this.saying) {
      if (this.said < this.saying.length) return this.saying[this.said++];
      this.saying = undefined;
      this.spokeAtMs = nowMs;
    }
    if (this.spokeAtMs !== undefined) {
      if (nowMs - this.spokeAtMs < PATIENCE_MS) return silence;
      answered.add(false);
      this.spokeAtMs = undefined;
    }
    if (nowMs < this.quietAtMs + gapsMs[this.turn % gapsMs.length]) return silence;
    if (this.turn === turns) return undefined;
    this.saying = utterances[(first + this.turn++) % utterances.length];
    this.said = 0;
    return silence;
  }

  reconnect() {
    if (this.state !== "talking") return;
    this.hangUp();
    this.enter("away", this.caller.reconnectAfterMs);
  }

  leave() {
    if (this.state === "connecting" || this.state === "away") return this.end();
    if (this.state !== "talking") return;
    this.enter("closing");
    if (this.plan.close.length > 0) this.send(this.plan.close);
    else this.socket.close();
  }

  hangUp() {
    if (this.socket?.readyState === 1) this.socket.close();
    this.socket = undefined;
  }

  end(cause) {
    if (this.state === "ended") return;
    this.enter("ended", Infinity);
    this.hangUp();
    failed.add(cause !== undefined, { ...this.tags, cause: cause ?? "" });
    framesSent.add(this.frames);
    if (this.audible > 0) cleanSessions.add(this.late === 0);
    this.ended(cause !== undefined);
  }
}
