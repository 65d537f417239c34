// Damages valid input, as bytes, as text or as JSON. Every choice comes from the seeded `random`.

const EDGES = [0, 1, 2, 3, 4, 0x7e, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1];
const NUMBERS = [...EDGES, -1, 0.5, 1e-9, 8001, 22_050, 1e9, 2 ** 53, -(2 ** 53), 1e300, -1e300];
const DEPTH = 6000;
/** As JSON text, since `JSON.stringify` cannot write them all. */
const VALUES = [
  ..."null true false 1e999 -1e999 [] {} [null] [[]] [{}]".split(" "),
  ...NUMBERS.map(String),
  ...["", " ", "A", "====", "\0", "\ud800", "__proto__", "constructor", "toString"].map((text) => JSON.stringify(text)),
  ...["A", "1"].map((digit) => `"${digit.repeat(12_000)}"`),
  '{"toString":1,"valueOf":1}',
  '{"__proto__":{"type":"error"}}',
  `[${"0,".repeat(5000)}0]`,
  `${"[".repeat(DEPTH)}${"]".repeat(DEPTH)}`,
  `${'{"a":'.repeat(DEPTH)}1${"}".repeat(DEPTH)}`,
];
const HOLE = "@hole@";

function* placesIn(parent) {
  for (const [key, value] of Object.entries(parent)) {
    yield { parent, key };
    if (typeof value === "object" && value !== null) yield* placesIn(value);
  }
}

export function mutator(random: () => number) {
  const below = (limit) => Math.floor(random() * limit);
  const pick = (choices) => choices[below(choices.length)];
  const noise = (length) => Buffer.from(Array.from({ length }, () => below(256)));

  function fieldOf() {
    const field = Buffer.alloc(8);
    if (below(5) === 0) field.writeDoubleLE(pick([...NUMBERS, NaN, Infinity]));
    else field[pick(["writeUInt32BE", "writeUInt32LE"])](pick(EDGES));
    return pick([field, field.subarray(0, 4), field.subarray(2, 4), field.subarray(3, 4)]);
  }

  function bytes(valid: Uint8Array): Buffer {
    const whole = Buffer.from(valid);
    // Headers come first, and hold most of the logic.
    const at = Math.floor(random() ** 2 * whole.length);
    const [head, tail, span] = [whole.subarray(0, at), whole.subarray(at), 1 + below(16)];
    const parts = pick([
      () => ((whole[at] ^= 1 << below(8)), [whole]),
      () => (noise(span).copy(whole, at), [whole]),
      () => (fieldOf().copy(whole, at), [whole]),
      () => (fieldOf().copy(whole, at & ~1), [whole]),
      () => [head],
      () => [head, tail.subarray(span)],
      () => [head, noise(span), tail],
      () => [head, ...Array(1 + below(40)).fill(tail.subarray(0, 4 * span)), tail],
      () => [whole, whole],
    ])();
    return below(3) === 0 ? bytes(Buffer.concat(parts)) : Buffer.concat(parts);
  }

  /** Replaces, drops or repeats words and lines. */
  function text(valid: string): string {
    const pieces = valid.split(pick([/(?<=\n)/, /\b/]));
    const at = below(pieces.length);
    pieces[at] = pick(["", pick(pieces), String(pick(NUMBERS)), pick(VALUES), pieces[at].repeat(2 + below(300))]);
    return below(3) === 0 ? text(pieces.join("").slice(0, 100_000)) : pieces.join("");
  }

  /** Gives JSON text in which one value has gone, or is an odd one or a piece of one of `others`. */
  function json(valid: object, others: object[] = [valid]): string {
    const copy = { root: structuredClone(valid) };
    const { parent, key } = pick([...placesIn(copy)]);
    const graft = pick([...placesIn({ root: pick(others) })]);
    const how = parent === copy ? 1 : below(6);
    if (how === 0) delete parent[key];
    else parent[how === 2 ? graft.key : key] = HOLE;
    const value = how === 2 || how === 3 ? JSON.stringify(graft.parent[graft.key] ?? null) : pick(VALUES);
    return JSON.stringify(copy.root).replace(`"${HOLE}"`, () => value);
  }

  /** About two of these are damaged, and now and then one is repeated or out of place. */
  function some(valid: any[], damage, keep = (same) => same) {
    return valid.map((each) => {
      const chosen = below(2 * valid.length) === 0 ? pick(valid) : each;
      return below(valid.length) < 2 ? damage(chosen) : keep(chosen);
    });
  }

  return { below, pick, noise, bytes, text, json, some };
}

export type Mutator = ReturnType<typeof mutator>;
