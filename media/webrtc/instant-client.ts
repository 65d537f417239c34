// The browser's half of Instant Connect: it races a ticket against ordinary signalling.
// It imports nothing, so a page can load the compiled file as it is.

/** What this needs of an `RTCPeerConnection`. */
interface Connection {
  readonly localDescription: { sdp: string } | null;
  setLocalDescription(): Promise<void>;
  setRemoteDescription(description: { type: "pranswer" | "answer"; sdp: string }): Promise<void>;
}

export interface IssuedTicket {
  ticket: string;
  /** The answer that the ticket stands for. */
  sdp: string;
  expiresInMs: number;
}

export interface Signalling {
  /** Asks for a ticket, ahead of time. If it fails or is late, the call goes on without one. */
  ticket(offer: string): Promise<IssuedTicket>;
  /** The ordinary request. It must pass the ticket on, so that the server makes one session of the two. */
  answer(offer: string, ticket: string | undefined): Promise<string>;
}

export interface PreparedCall {
  /** Resolves when the ticket has come, to whether there is one. There is no need to wait for it. */
  ticketed: Promise<boolean>;
  /** Call it once. Media may flow before it resolves. If it rejects, close the connection. */
  connect(): Promise<void>;
}

/** Add the audio transceiver and the data channel first. Nothing reaches the media port until `connect`. */
export async function prepareCall(connection: Connection, signalling: Signalling): Promise<PreparedCall> {
  await connection.setLocalDescription();
  const offer = connection.localDescription!.sdp;
  // The wall clock, since `performance.now()` may stop while the device sleeps.
  const askedMs = Date.now();
  let issued: IssuedTicket | undefined;
  return {
    ticketed: signalling.ticket(offer).then(
      (ticket) => Boolean((issued = ticket)),
      () => false,
    ),
    async connect() {
      const usable = issued && Date.now() - askedMs < issued.expiresInMs ? issued : undefined;
      // A provisional answer starts ICE and DTLS, and still lets the ordinary answer replace it.
      const [sdp] = await Promise.all([
        signalling.answer(offer, usable?.ticket),
        usable && connection.setRemoteDescription({ type: "pranswer", sdp: usable.sdp }),
      ]);
      await connection.setRemoteDescription({ type: "answer", sdp });
    },
  };
}
