// The SRTP protection profiles that DTLS may choose, by their IANA numbers.

export const SRTP_AES_CM = 1;
export const SRTP_AES_GCM = 7;

export interface MasterKey {
  key: Uint8Array;
  salt: Uint8Array;
}

export interface SrtpKeys {
  profile: number;
  local: MasterKey;
  remote: MasterKey;
}
