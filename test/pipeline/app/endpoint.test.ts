import { expect, onTestFinished, test, vi } from "vitest";
import { openCall, testApp } from "../../support/app.ts";
import { mockModel, type MockAnswer } from "../../support/model-endpoint.ts";

async function worker(...args: Parameters<typeof mockModel>) {
  const mock = await mockModel(...args);
  onTestFinished(mock.close);
  return mock;
}

function appOn(workers: { url: string }[], delegation = {}, endpoint = {}) {
  const urls = workers.map(({ url }) => url);
  return testApp({ delegation: { endpoint: { urls, model: "big", ...endpoint }, ...delegation } });
}

function calculating({ messages }: any): MockAnswer {
  const last = messages.at(-1);
  return last.role === "tool" ? { text: `So: ${last.content}` } : { tool: "calculate", args: '{"expression":"6*7"}' };
}

test("prefills at the start, then keeps to one worker and one prefix", async () => {
  const workers = [await worker(() => ({ text: "Fine." })), await worker(() => ({ text: "Fine." }))];
  const app = await appOn(workers, { effort: "low", tools: ["calculate"] }, { headers: { authorization: "Bearer k" } });
  const { call, ask } = openCall(app, { instructions: "Be brief.", maxOutputTokens: 99 });
  const { requests } = workers[0]!;
  await vi.waitFor(() => expect(requests).toHaveLength(1), 20_000);

  call.transcript({ speaker: "user", text: "first", startMs: 0, endMs: 500 });
  expect(await ask("first")).toBe("Fine.");
  call.transcript({ speaker: "assistant", text: "Fine then.", startMs: 900, endMs: 1500 });
  await ask("second");

  const [prefill, first, second] = requests.map(({ body }) => body);
  expect(first.messages).toEqual([prefill.messages[0], { role: "user", content: "first" }]);
  expect(second.messages.map(({ content }: any) => content)).toEqual([
    expect.stringContaining("Be brief."),
    "first",
    "Fine then.",
    "second",
  ]);
  const { tools, prompt_cache_key } = prefill;
  expect(second).toMatchObject({
    model: "big",
    reasoning_effort: "low",
    max_completion_tokens: 99,
    tools,
    prompt_cache_key,
  });
  expect(tools).toMatchObject([{ function: { name: "calculate", parameters: { required: ["expression"] } } }]);
  expect(requests[2]).toMatchObject({ url: "/v1/chat/completions", headers: { authorization: "Bearer k" } });
  expect(workers[1]!.requests).toEqual([]);

  await openCall(app, { id: "call-2", shadow: true }).ask("other");
  expect(workers[1]!.requests.at(-1)!.headers["x-understudy-shadow"]).toBe("1");
});

test.each<MockAnswer>([{ status: 503 }, "cut", "hang"])(
  "recovers from %j on another worker, repeating no tool",
  async (fault) => {
    const failing = await worker((body) => (body.messages.at(-1).role === "tool" ? fault : calculating(body)));
    const spare = await worker(calculating);
    const { ask } = openCall(await appOn([failing, spare], { warm: false }, { stallTimeout: "2s" }));
    expect(await ask("six sevens")).toBe("So: The answer is 42.");
    expect(spare.requests.map(({ body }) => body.messages.at(-1).role)).toEqual(["tool"]);
    await ask("again");
    expect(failing.requests).toHaveLength(2);
  },
);

test("a refused request fails without going to another worker", async () => {
  const workers = [await worker(() => ({ status: 401 })), await worker(calculating)];
  const { call } = openCall(await appOn(workers, { warm: false }));
  expect(await call.delegate("hello").outcome).toEqual({ status: "failed", reason: expect.stringContaining("401") });
  expect(await call.summarise([{ role: "user", text: "hello" }], 100)).toBeUndefined();
  expect(workers[1]!.requests).toEqual([]);
});

test("tells the model of its bad calls, and makes it answer after the last round", async () => {
  const script: MockAnswer[] = [
    { tool: "launch", args: "{}" },
    { tool: "calculate", args: "{oops" },
    { tool: "set_timer", args: '{"seconds":-1}' },
    { text: "I give up." },
  ];
  const model = await worker(() => script.shift()!);
  const { ask } = openCall(await appOn([model], { warm: false, maxToolRounds: 3, toolSchemas: "compact" }));
  expect(await ask("go")).toBe("I give up.");
  const { messages, tools, tool_choice } = model.requests.at(-1)!.body;
  expect(tool_choice).toBe("none");
  expect(JSON.stringify(tools.map((tool: any) => tool.function.parameters))).not.toContain("description");
  expect(messages.filter(({ role }: any) => role === "tool").map(({ content }: any) => content)).toEqual([
    expect.stringContaining("no tool named launch"),
    expect.stringContaining("not a JSON object"),
    expect.stringContaining(">=1"),
  ]);
});

test("the parts of a delegation's time add up to the whole", async () => {
  const { call } = openCall(await appOn([await worker(calculating)], { warm: false }));
  const { timing } = (await call.delegate("six sevens").outcome) as any;
  expect(timing.routingMs + timing.prefillMs + timing.inferenceMs + timing.toolsMs).toBeCloseTo(timing.totalMs, 3);
});

test("a model that never answers fails the delegation at its timeout", async () => {
  const { call } = openCall(await appOn([await worker(() => "hang")], { timeout: "100ms" }));
  expect(await call.delegate("hello").outcome).toEqual({
    status: "failed",
    reason: expect.stringContaining("too long"),
  });
});

test("a compaction's summary reaches the delegate, and outlasts the speech that it stands for", async () => {
  const summaries = ["The caller is Ada.", "The caller is Ada, of Leeds."];
  const model = await worker(({ tools }) => ({ text: tools ? "Fine." : summaries.shift()! }));
  const { call, ask } = openCall(await appOn([model], { warm: false, maxContextChars: 1000 }));
  const said = { role: "user" as const, text: "I am Ada." };
  call.note(said);
  const first = await call.summarise([said], 100);
  await call.summarise([{ role: "system", text: first! }], 100);
  for (let count = 0; count < 20; count++) call.note({ role: "user", text: "So. ".repeat(25) });
  await ask("who am i");
  const prompt = model.requests.at(-1)!.body.messages.map(({ content }: any) => content);
  expect(prompt.filter((text: string) => text.includes("Ada"))).toEqual(["The caller is Ada, of Leeds."]);
});

test("a summary of a message that the client has since deleted does not reach the delegate", async () => {
  const model = await worker(({ tools }) => ({ text: tools ? "Fine." : "The code is 1234." }), {
    prefillMsPerToken: 0,
    inferenceMs: 200,
  });
  const { call, ask } = openCall(await appOn([model], { warm: false }));
  const summarised = call.summarise([{ role: "user", text: "The code is 1234." }], 100);
  call.rewrite([]);
  await summarised;
  await ask("what is the code");
  expect(JSON.stringify(model.requests.at(-1)!.body.messages)).not.toContain("1234");
});
