// WebRTC peers that we did not write, kept to loopback. Each sends back the audio and the messages that it gets,
// but closes its channel on the message "close".
import datachannel from "node-datachannel";
import { MediaStreamTrack, RTCPeerConnection } from "werift";

const SSRC = 42;

function werift(settings = {}) {
  const loopback = { iceServers: [], iceUseDefaultStunServer: false, iceUseIpv6: false };
  const connection = new RTCPeerConnection({ ...loopback, iceInterfaceAddresses: { udp4: "127.0.0.1" }, ...settings });
  const track = new MediaStreamTrack({ kind: "audio" });
  const echo = (channel) =>
    channel.onMessage.subscribe((data) => (data === "close" ? channel.close() : channel.send(data)));
  connection.addTrack(track);
  connection.onTrack.subscribe((remote) => remote.onReceiveRtp.subscribe((packet) => track.writeRtp(packet)));
  connection.onDataChannel.subscribe(echo);
  const describe = async () => (await connection.setLocalDescription(), connection.localDescription!.sdp);
  return {
    offer: () => (echo(connection.createDataChannel("events")), describe()),
    answer: async (sdp) => (await connection.setRemoteDescription({ type: "offer", sdp }), describe()),
    accept: (sdp) => connection.setRemoteDescription({ type: "answer", sdp }),
    close: () => connection.close(),
  };
}

function libdatachannel() {
  const connection = new datachannel.PeerConnection("echo", { iceServers: [], bindAddress: "127.0.0.1" });
  // A track or channel that is collected closes.
  const kept: unknown[] = [];
  const echoAudio = (track) => {
    kept.push(track);
    track.onMessage((bytes) => {
      if ((bytes[1] & 0x7f) !== 111 || !track.isOpen()) return;
      bytes.writeUInt32BE(SSRC, 8);
      track.sendMessageBinary(bytes);
    });
  };
  const echo = (channel) => {
    kept.push(channel);
    channel.onMessage((data) => (data === "close" ? channel.close() : channel.sendMessage(data)));
  };
  const described = new Promise<string>((resolve) =>
    connection.onGatheringStateChange((state) => state === "complete" && resolve(connection.localDescription()!.sdp)),
  );
  connection.onTrack(echoAudio);
  connection.onDataChannel(echo);
  return {
    offer() {
      const audio = new datachannel.Audio("audio", "SendRecv");
      audio.addOpusCodec(111);
      audio.addSSRC(SSRC, "echo");
      echoAudio(connection.addTrack(audio));
      echo(connection.createDataChannel("events"));
      return described;
    },
    answer: (sdp) => (connection.setRemoteDescription(sdp, "offer"), described),
    accept: (sdp) => connection.setRemoteDescription(sdp, "answer"),
    close: () => connection.close(),
  };
}

export const OTHER_STACKS = {
  werift,
  "werift with WARP": () => werift({ sped: true, dtls: { protocolVersions: ["1.3", "1.2"] } }),
  "node-datachannel": libdatachannel,
};
