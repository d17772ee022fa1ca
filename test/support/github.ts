import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { packages } from "./tools.ts";
import type { World } from "./world.ts";

// A loopback GitHub whose requests and replies are checked against GitHub's published description.

const description = JSON.parse(
  readFileSync(
    `${packages("github", { "@octokit/openapi": "24.0.0" })}/@octokit/openapi/generated/api.github.com.json`,
    "utf8",
  ),
);
const resolved = (node: any): any =>
  node?.$ref
    ? resolved(
        node.$ref
          .split("/")
          .slice(1)
          .reduce((inner: any, key: string) => inner[key], description),
      )
    : node;
const typed = (key: string, value: any) =>
  key !== "properties" && value?.nullable === true && !value.type
    ? { anyOf: [{ ...value, nullable: undefined }, { type: "null" }] }
    : value;
const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
ajv.addSchema(JSON.parse(JSON.stringify({ components: { schemas: description.components.schemas } }), typed), "github");
const flawOf = (schema: object, value: unknown) =>
  ajv.validate(JSON.parse(JSON.stringify(schema).replaceAll('"#/', '"github#/'), typed), value)
    ? null
    : ajv.errorsText();

/** The least value that fits a schema, with the given fields on top. */
function filled(given: any, schema: any): any {
  const {
    type,
    nullable,
    required = [],
    properties = {},
    items,
    enum: choices,
    oneOf,
    anyOf,
    allOf,
  } = resolved(schema) ?? {};
  if (given === undefined && nullable && !choices) return null;
  if (oneOf ?? anyOf ?? allOf) return filled(given, (oneOf ?? anyOf ?? allOf)[0]);
  if (type === "array") return (given ?? []).map((item: any) => filled(item, items));
  if (type !== "object" || given === null)
    return given !== undefined
      ? given
      : (choices?.[0] ?? { string: "x", integer: 1, number: 1, boolean: false }[type as string]);
  return Object.fromEntries(
    [...new Set([...required, ...Object.keys(given ?? {})])].map((key) => [key, filled(given?.[key], properties[key])]),
  );
}

export async function gitHub(world: World) {
  const state = {
    issues: [] as any[],
    pulls: [] as any[],
    comments: [] as any[],
    flaws: [] as string[],
    unchanged: 0,
    /** Each is used once, before or after the next write. */
    limits: [] as ("primary" | "secondary")[],
    afterWrite: [] as (() => unknown)[],
  };
  const add = (list: any[], item: object) =>
    list[list.push({ ...item, id: list.length + 1, html_url: `https://example.invalid/${list.length + 1}` }) - 1];
  const routes: Record<string, (place: any, query: URLSearchParams, body: any) => [number, unknown]> = {
    "get /issues": () => [200, state.issues],
    "get /issues/{issue_number}": ({ issue_number }) => [
      200,
      state.issues.find(({ number }) => number === +issue_number),
    ],
    "get /collaborators/{username}/permission": ({ username }) => [
      200,
      { permission: username === "writer" ? "write" : "read" },
    ],
    "get /pulls": (_, query) => [200, state.pulls.filter(({ head }) => `octo:${head.ref}` === query.get("head"))],
    "post /pulls": (_, __, { head, title, body }) => [201, add(state.pulls, { title, body, head: { ref: head } })],
    "get /issues/{issue_number}/comments": ({ issue_number }) => [
      200,
      state.comments.filter(({ issue_url }) => issue_url === issue_number),
    ],
    "post /issues/{issue_number}/comments": ({ issue_number }, _, { body }) => [
      201,
      add(state.comments, { body, issue_url: issue_number }),
    ],
    "patch /issues/comments/{comment_id}": ({ comment_id }, _, { body }) => [
      200,
      Object.assign(state.comments[comment_id - 1], { body }),
    ],
  };
  const server = await world.server(async (request, text, response) => {
    const url = new URL(request.url, server.url);
    const send = (status: number, headers: object, value?: unknown) =>
      void response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
    const limit = state.limits.shift();
    if (limit)
      return send(
        403,
        limit === "primary"
          ? { "x-ratelimit-remaining": 0, "x-ratelimit-reset": Math.ceil(Date.now() / 1000) }
          : { "retry-after": 1 },
        { message: "rate limit" },
      );
    for (const [route, answer] of Object.entries(routes)) {
      const [method, path] = route.split(" ");
      const match = new RegExp(`^/api/v3/repos/octo/sample${path.replace(/\{(\w+)\}/g, "(?<$1>\\w+)")}$`).exec(
        url.pathname,
      );
      if (!match || method !== request.method.toLowerCase()) continue;
      const operation = description.paths[`/repos/{owner}/{repo}${path}`][method];
      const known = operation.parameters.map((parameter: any) => resolved(parameter).name);
      const [status, value] = answer(match.groups, url.searchParams, text && JSON.parse(text));
      const page = Number(url.searchParams.get("page") ?? 1);
      const { schema } = resolved(operation.responses[status]).content["application/json"];
      const reply = filled(Array.isArray(value) ? value.slice(2 * page - 2, 2 * page) : value, schema);
      const flaws = [
        request.headers.authorization !== "token dummy-token" && "no token",
        [...url.searchParams.keys()].find((name) => !known.includes(name)),
        text && flawOf(operation.requestBody.content["application/json"].schema, JSON.parse(text)),
        flawOf(schema, reply),
      ];
      state.flaws.push(...flaws.filter(Boolean).map((flaw) => `${route}: ${flaw}`));
      const lose = method === "post" && state.afterWrite.shift();
      if (lose) return Promise.resolve(lose()).then(() => void response.destroy());
      const etag = JSON.stringify(`${JSON.stringify(value).length}-${page}`);
      if (method === "get" && request.headers["if-none-match"] === etag)
        return send(304, { etag, "x-count": ++state.unchanged });
      url.searchParams.set("page", `${page + 1}`);
      return send(
        status,
        { etag, ...(Array.isArray(value) && value.length > 2 * page ? { link: `<${url}>; rel="next"` } : {}) },
        reply,
      );
    }
    state.flaws.push(`unknown: ${request.method} ${request.url}`);
    send(404, {}, { message: "Not Found" });
  });
  return Object.assign(state, {
    env: { GITHUB_API_URL: `${server.url}/api/v3`, GITHUB_REPOSITORY: "octo/sample", GITHUB_TOKEN: "dummy-token" },
  });
}
