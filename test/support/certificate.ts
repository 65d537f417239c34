// A throwaway self-signed certificate for 127.0.0.1.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generate } from "selfsigned";

export async function certificateIn(folder) {
  const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }] as any;
  const { cert, private: key } = await generate(undefined, { keyType: "ec", algorithm: "sha256", extensions });
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  writeFileSync(certFile, cert);
  writeFileSync(keyFile, key);
  return { cert, key, certFile, keyFile };
}
