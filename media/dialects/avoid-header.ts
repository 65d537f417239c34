// Tells a candidate which of its engines are isolated or killed. Such an engine has no sessions, so a balancer that
// picks the emptiest would otherwise send it every new one.

export const AVOID_HEADER = "x-understudy-avoid-engines";

/** Servers limit the length of a header. */
const MAX_ENGINES = 32;
const FITS_A_LIST = /^[\w.:@/[\]-]{1,128}$/;

export function writeAvoided(engines: string[]): string {
  return engines
    .filter((engine) => FITS_A_LIST.test(engine))
    .slice(0, MAX_ENGINES)
    .join();
}

export function readAvoided(header: string | undefined): string[] {
  return header?.split(",") ?? [];
}
