import type { World } from "./world.ts";

// A scripted model behind the Anthropic, OpenAI and Gemini APIs, on loopback.

export type Step = { shell: string } | { text: string } | { refuse: "login" | "limit" };

export interface Asked {
  /** The whole request. */
  body: string;
  /** How many tool results it holds. */
  results: number;
  headers: Record<string, string>;
  /** A reply that is one envelope with these fields. */
  envelope(fields: object): Step;
}

export const RESET_AT = Math.floor(Date.now() / 1000) + 7_200;
let serial = 0;

export function modelServer(world: World, script: (asked: Asked) => Step) {
  return world.server((request, body, response) => {
    const api = APIS.find(({ path }) => path.test(request.url));
    if (!api || request.method !== "POST")
      return void response.writeHead(request.url.includes("count") ? 200 : 404).end('{"totalTokens":1}');
    const [, nonce, subject] = /nonce\\": \\"([\w-]+)\\", \\"subject\\": \\"(\w+)/.exec(body) ?? [];
    const envelope = (fields: object) => ({ text: JSON.stringify({ nonce, subject, ...fields }) });
    const step = script({ body, results: body.split(api.result).length - 1, headers: request.headers, envelope });
    if ("refuse" in step) {
      const [status, headers, error] =
        step.refuse === "login"
          ? [401, {}, { type: "authentication_error", code: 401, status: "UNAUTHENTICATED", message: "invalid key" }]
          : [429, ...api.limit];
      return void response
        .writeHead(status, { "content-type": "application/json", ...headers })
        .end(JSON.stringify({ type: "error", error }));
    }
    const events = api.events(step, JSON.parse(body), `call_${serial++}`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(
      events
        .map((event: any) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
        .join(""),
    );
  });
}

const APIS: {
  path: RegExp;
  result: string;
  limit: [object, object];
  events(step: any, request: any, id: string): object[];
}[] = [
  {
    path: /\/messages(\?|$)/,
    result: '"type":"tool_result"',
    limit: [
      {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": RESET_AT,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "retry-after": 7_200,
      },
      { type: "rate_limit_error", message: "usage limit" },
    ],
    events({ shell, text }, { model, tools }, id) {
      const name = tools?.find((tool: any) => /^bash$/i.test(tool.name))?.name ?? "Bash";
      const input = JSON.stringify({ command: shell, description: "Work" });
      return [
        {
          type: "message_start",
          message: {
            id: `msg_${id}`,
            type: "message",
            role: "assistant",
            model,
            content: [],
            usage: { input_tokens: 1_000, output_tokens: 1 },
          },
        },
        {
          type: "content_block_start",
          index: 0,
          content_block: shell ? { type: "tool_use", id, name, input: {} } : { type: "text", text: "" },
        },
        {
          type: "content_block_delta",
          index: 0,
          delta: shell ? { type: "input_json_delta", partial_json: input } : { type: "text_delta", text },
        },
        { type: "content_block_stop", index: 0 },
        {
          type: "message_delta",
          delta: { stop_reason: shell ? "tool_use" : "end_turn" },
          usage: { output_tokens: 50 },
        },
        { type: "message_stop" },
      ];
    },
  },
  {
    path: /\/responses/,
    result: '"type":"function_call_output"',
    limit: [{}, { type: "usage_limit_reached", plan_type: "plus", resets_at: RESET_AT }],
    events({ shell, text }, _, id) {
      const item = shell
        ? { type: "function_call", call_id: id, name: "exec_command", arguments: JSON.stringify({ cmd: shell }) }
        : { type: "message", role: "assistant", id, content: [{ type: "output_text", text }] };
      const usage = { input_tokens: 1_000, output_tokens: 50, total_tokens: 1_050 };
      return [
        { type: "response.created", response: { id } },
        { type: "response.output_item.done", item },
        { type: "response.completed", response: { id, usage } },
      ];
    },
  },
  {
    path: /streamGenerateContent/,
    result: '"functionResponse"',
    limit: [
      {},
      {
        code: 429,
        status: "RESOURCE_EXHAUSTED",
        message: "Quota exceeded",
        details: [
          {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            violations: [{ quotaId: "RequestsPerDayPerProject" }],
          },
        ],
      },
    ],
    events({ shell, text }) {
      const part = shell ? { functionCall: { name: "run_shell_command", args: { command: shell } } } : { text };
      const usageMetadata = { promptTokenCount: 1_000, candidatesTokenCount: 50, totalTokenCount: 1_050 };
      return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata }];
    },
  },
];
