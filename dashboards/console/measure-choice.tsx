// The measure that a page shows, kept in the URL.
import type { VNode } from "preact";
import type { Measure } from "../../analyzers/survey/measures.ts";
import { MEASURE_NAMES } from "../views/parts.tsx";
import type { Params } from "./location.ts";
import { Choice } from "./widgets.tsx";

/** The first of `offered` is the default. */
export function chooseMeasure<Offered extends Measure>(params: Params, offered: readonly Offered[]): [Offered, VNode] {
  const chosen = offered.find((measure) => measure === params.measure) ?? offered[0]!;
  const options = Object.fromEntries(offered.map((measure) => [measure, MEASURE_NAMES[measure]]));
  return [chosen, <Choice label="Measure" param="measure" chosen={chosen} options={options} />];
}
