// An application for the reference pipeline: two tools, a policy and a transcript sink.
// See docs/application-server.md for how to run it.
import { defineApplication, defineTool, z } from "understudy-voice/application";

const stock = new Map([
  ["coffee", 12],
  ["tea", 3],
]);
const item = z.enum([...stock.keys()]);
const itemIn = (request) => [...stock.keys()].find((name) => request.toLowerCase().includes(name));

export default defineApplication({
  instructions: "You work at the counter of a small cafe.",

  tools: {
    check_stock: defineTool({
      description: "Tells how many cups of a drink are left.",
      parameters: z.object({ item }),
      effects: false,
      match: (request) => (/how (much|many)/i.test(request) && itemIn(request) ? { item: itemIn(request) } : undefined),
      run: ({ item }) => `We have ${stock.get(item)} cups of ${item} left.`,
    }),

    place_order: defineTool({
      description: "Orders one cup of a drink.",
      parameters: z.object({ item }),
      effects: true,
      match: (request) => (/order/i.test(request) && itemIn(request) ? { item: itemIn(request) } : undefined),
      run({ item }) {
        stock.set(item, stock.get(item) - 1);
        return `Your ${item} is on its way.`;
      },
    }),
  },

  policy: {
    refuseTool: ({ name, args }) =>
      name === "place_order" && stock.get(args.item) === 0 ? `Sorry, we are out of ${args.item}.` : undefined,
  },

  sink: {
    turn: ({ speaker, text }, { callId }) => console.log(`${callId} ${speaker}: ${text}`),
  },
});
