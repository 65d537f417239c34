// Checks the token in an `authorization` header, in a time that tells nothing of the right one.
import { createHash, timingSafeEqual } from "node:crypto";

const digest = (token: string): Buffer => createHash("sha256").update(token).digest();

export function bears(authorization: string, token: string): boolean {
  return timingSafeEqual(digest(authorization.replace(/^bearer +/i, "")), digest(token));
}
