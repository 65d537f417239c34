// What a fleet needs of the rest of this router.
import type { Query } from "../../telemetry/store/query.ts";
import type { Controller } from "../launch/controller.ts";
import type { Apply } from "../launch/ports.ts";
import type { Erased } from "./messages.ts";
import type { Member } from "./roster.ts";

export interface Host {
  controller: Controller;
  /** The data folder. */
  folder: string;
  query: Query;
  apply: Apply;
  describe(): Omit<Member, "id" | "obeys">;
  /** Ends and erases what this router has of calls that were withdrawn at another. Resolves to the legs ended. */
  withdraw(callHashes: string[]): Promise<number>;
  /** Erases the records and recordings that this router has under these session ids and call hashes. */
  forget(ids: string[]): Promise<Erased>;
  /** Another router's blessing is now in the data folder. */
  blessed(shadow: string): Promise<void>;
}
