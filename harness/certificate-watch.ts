// Notices a renewed certificate, since the tools that renew one seldom send a signal.
import { unwatchFile, watchFile } from "node:fs";

const LOOK_EVERY_MS = 1000;

/** Polls, which also follows the links that Kubernetes and certbot swap. Returns the function that stops it. */
export function watchCertificate(
  tls: { certFile: string; keyFile: string } | undefined,
  changed: () => void,
): () => void {
  const files = tls ? [tls.certFile, tls.keyFile] : [];
  for (const file of files) watchFile(file, { interval: LOOK_EVERY_MS, persistent: false }, changed);
  return () => files.forEach((file) => unwatchFile(file, changed));
}
