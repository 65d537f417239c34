// Plays plan.json, which `understudy load k6` made from a scenario: k6 run --no-usage-report scenario.js
import { optionsFor, play } from "./understudy.js";

const plan = JSON.parse(open("./plan.json"));

export const options = optionsFor(plan);

export default function () {
  play(plan);
}
