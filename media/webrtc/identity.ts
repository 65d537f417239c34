// This process's DTLS certificate. It is self-signed, and trusted through the fingerprint in the SDP.
import { X509Certificate } from "node:crypto";
import { createSelfSignedCertificate, HashAlgorithm, NamedCurveAlgorithm, SignatureAlgorithm } from "werift";

const { certPem, keyPem, signatureHash } = await createSelfSignedCertificate(
  { signature: SignatureAlgorithm.ecdsa_3, hash: HashAlgorithm.sha256_4 },
  NamedCurveAlgorithm.secp256r1_23,
);

export const identity = {
  certificate: { cert: certPem, key: keyPem, signatureHash },
  fingerprint: new X509Certificate(certPem).fingerprint256,
};

export type Certificate = typeof identity.certificate;
