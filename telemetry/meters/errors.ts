// Which of a backend's error events say something of its health. The judge takes the primary's from the candidate's,
// so each one that a client provokes from the primary alone would excuse a real one of the candidate.

/** A client's message crossed the server's. A shadow is spared most of these, and is not to blame for the rest. */
const OUT_OF_TURN = new Set([
  "response_cancel_not_active",
  "conversation_already_has_active_response",
  "item_truncate_invalid_item_id",
  "input_audio_buffer_commit_empty",
]);
/** A refused message. The guard keeps the caller's bad ones from a shadow, so there it means an incompatibility. */
const BAD_REQUEST = new Set(["invalid_value", "unknown_parameter", "missing_required_parameter"]);

export function isEvidence(code: string, onPrimary: boolean): boolean {
  return !OUT_OF_TURN.has(code) && !(onPrimary && BAD_REQUEST.has(code));
}
