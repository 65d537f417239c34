// What a survey shows, a sentence at a time. These point at causes; only the judge passes or fails a candidate.
import { PRIMARY } from "../../telemetry/records.ts";
import { ageText, named, plural } from "../figures.ts";
import { groupBy, meanOf, pool, sideOf, SYMPTOMS } from "../survey/measures.ts";
import type { Cell, Measure, Place, Point, Stage, Stats, Survey } from "../survey/measures.ts";
import { blame, differenceText, excess, worstExcess, type Difference } from "./difference.ts";

export interface Finding {
  kind: "engine" | "region" | "load" | "age" | "difference";
  /** False for an improvement. */
  bad: boolean;
  /** The sessions that it is about. */
  place: Place;
  measure: Measure;
  stage?: Stage;
  text: string;
}

/** The start of a session, which its later bands of age are compared with. */
const START_S = 10;

type Ranked = Finding & { size: number };
type Side = { route: string; leg: string };
type Names = (side: Side) => string;

const largestFirst = (ranked: Ranked[]): Ranked[] => ranked.toSorted((a, b) => b.size - a.size);

function found(
  kind: Finding["kind"],
  place: Place,
  lead: string,
  difference: Difference,
  groups: [Stats, Stats],
): Ranked {
  const { stage, text } = blame(difference, ...groups);
  const { measure, size, ours, theirs } = difference;
  return { kind, bad: ours > theirs, place, measure, stage, size, text: `${lead} ${text}`.trim() };
}

/** Each symptom in which `ours` is clearly better or worse. */
export function differences(ours: Cell, theirs: Cell, names: [ours: string, theirs: string]): Ranked[] {
  return SYMPTOMS.flatMap((symptom) => {
    const gain = excess(symptom, theirs.stats, ours.stats);
    const difference =
      excess(symptom, ours.stats, theirs.stats) ?? (gain && { ...gain, ours: gain.theirs, theirs: gain.ours });
    if (!difference) return [];
    const lead = `On ${names[0]}, ${differenceText(difference)} on ${names[1]}.`;
    return found("difference", { route: ours.route, leg: ours.leg }, lead, difference, [ours.stats, theirs.stats]);
  });
}

/** A pool without the engines that are clearly worse than its better half, so that sick ones do not hide one another. */
export function typical(engines: Cell[]): Stats {
  const slow = SYMPTOMS.flatMap((symptom) => {
    const ranked = engines
      .filter(({ stats }) => stats[symptom])
      .toSorted((a, b) => meanOf(a, symptom)! - meanOf(b, symptom)!);
    const middle = (ranked.length - 1) >> 1;
    const betterHalf = pool(ranked.slice(0, middle + 1));
    return ranked.slice(middle + 1).filter(({ stats }) => excess(symptom, stats, betterHalf));
  });
  return pool(engines.filter((engine) => !slow.includes(engine)));
}

function outliers({ engines }: Survey, nameOf: Names): Ranked[] {
  const pools = groupBy(
    engines.filter(({ engine }) => engine !== ""),
    sideOf,
  );
  return pools.flatMap((members) => {
    const peers = typical(members);
    return members.flatMap((member) => {
      const difference = worstExcess(member.stats, peers);
      if (!difference) return [];
      const { route, leg, engine, sessions } = member;
      const lead = `Engine ${engine} of ${nameOf(member)} is an outlier: over ${plural(sessions, "session")}, ${differenceText(difference)} on its peers.`;
      return found("engine", { route, leg, engine }, lead, difference, [member.stats, peers]);
    });
  });
}

/** The way from a caller has two hops: `distance` to the site, and `network` from there to the backend. */
function farRegions({ regionsBySite }: Survey, nameOf: Names): Ranked[] {
  return (["distance", "network"] as const).flatMap((hop) => {
    const measured = regionsBySite.filter(({ stats }) => stats[hop]);
    return groupBy(measured, sideOf).flatMap((cells) => {
      const nearFirst = cells.toSorted((a, b) => meanOf(a, hop)! - meanOf(b, hop)!);
      return cells.flatMap((cell) => {
        const nearest = nearFirst.find(({ stats }) => excess(hop, cell.stats, stats));
        if (!nearest) return [];
        const difference = excess(hop, cell.stats, nearest.stats)!;
        const { route, leg, region, site } = cell;
        const lead =
          `Region ${named(region)} is served from too far by ${nameOf(cell)}: through site ${named(site)}, ` +
          `${differenceText(difference)} for ${named(nearest.region)} through ${named(nearest.site)}.`;
        return found("region", { route, leg, region, site }, lead, difference, [cell.stats, nearest.stats]);
      });
    });
  });
}

/** Each level of load and all above it, against the times with at most two thirds of it. The largest gap is told. */
function growthWithLoad({ byLoad }: Survey, nameOf: Names): Ranked[] {
  return groupBy(byLoad, sideOf).flatMap((points) => {
    const grown = points.flatMap(({ route, leg, x: level }, index) => {
      const quiet = points.filter(({ x }) => x <= (2 / 3) * level);
      const groups: [Stats, Stats] = [pool(points.slice(index)), pool(quiet)];
      const difference = worstExcess(...groups);
      if (!difference) return [];
      const lead =
        `Latency on ${nameOf({ route, leg })} grows with load: from about ${level} sessions at once, ` +
        `${differenceText(difference)} with up to ${quiet.at(-1)!.x}.`;
      return found("load", { route, leg }, lead, difference, groups);
    });
    return largestFirst(grown).slice(0, 1);
  });
}

/** The oldest band that is clearly worse than the start of the same sessions, since long calls may differ from short ones anyway. */
function growthWithAge({ byAge }: Survey, nameOf: Names): Ranked[] {
  return groupBy(byAge, sideOf).flatMap((points) => {
    const { route, leg } = points[0];
    const lived = (band: Point): Point[] => points.filter(({ x, reach }) => x <= START_S && reach >= band.x);
    const later = groupBy(
      points.filter(({ x }) => x > START_S),
      ({ x }) => x,
    );
    const grown = later.flatMap((band) => {
      const groups: [Stats, Stats] = [pool(band), pool(lived(band[0]))];
      const difference = worstExcess(...groups);
      if (!difference) return [];
      const lead =
        `Latency on ${nameOf(band[0])} grows with session age: after ${ageText(band[0].x / 2)}, ` +
        `${differenceText(difference)} in the first ${ageText(START_S)} of the same sessions.`;
      return found("age", { route, leg }, lead, difference, groups);
    });
    return grown.slice(-1);
  });
}

/** What is wrong comes first: by kind, from the narrowest cause to the widest, and then by size. */
export function findingsOf(survey: Survey): Finding[] {
  const routes = new Set(survey.legs.map(({ route }) => route));
  const nameOf: Names = ({ route, leg }) =>
    leg !== PRIMARY ? leg : `the primary${routes.size > 1 ? ` of ${route}` : ""}`;
  const paired = survey.pairs.flatMap(({ shadow, primary }) =>
    differences(shadow, primary, [shadow.leg, "the primary"]),
  );
  const kinds = [outliers, farRegions, growthWithLoad, growthWithAge].map((analyze) => analyze(survey, nameOf));
  return unranked([...kinds, paired].flatMap(largestFirst));
}

export function unranked(findings: Ranked[]): Finding[] {
  return findings.map(({ size: _size, ...finding }) => finding).toSorted((a, b) => Number(b.bad) - Number(a.bad));
}
