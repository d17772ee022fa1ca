import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";

const MAX_REFUSED = 20;
const LOOPBACK = /^(127\.\d+\.\d+\.\d+|localhost):(\d+)$/;

/** A sandbox's only ways out. Each is a socket that the sandbox relays one of its own loopback addresses to. */
export interface Gateway {
  folder: string;
  /** The proxy's port: inside the sandbox where it has a network of its own, else on the host. */
  proxyPort: number | null;
  relays: { socket: string; address: string; port: number }[];
  refused: Set<string>;
  close(): Promise<void>;
}

/** A grant with no port covers the web's two. */
export function isGranted(grants: string[], host: string, port: number): boolean {
  return grants.some((grant) => {
    const [, name = "", only] = /^(.*?)(?::(\d+))?$/.exec(grant.toLowerCase()) ?? [];
    const named = name === "*" || name === host || (name.startsWith("*.") && host.endsWith(name.slice(1)));
    const local = /^(127\.|localhost$|0\.|\[|\d+$|0x)/.test(host) && name !== host;
    return named && !local && (only ? Number(only) === port : port === 80 || port === 443);
  });
}

export async function openGateway(
  grants: string[],
  env: Record<string, string>,
  ownNetwork: boolean,
): Promise<Gateway> {
  const { RequestError, Server: ProxyServer } = await import("proxy-chain");
  // A socket's path may have only about 100 bytes.
  const folder = mkdtempSync("/tmp/loopforge-net-");
  const refused = new Set<string>();
  const proxy = new ProxyServer({
    prepareRequestFunction({ hostname, port }) {
      if (isGranted(grants, hostname.toLowerCase(), port)) return { upstreamProxyUrl: upstreamFor(hostname, env) };
      const host = (port === 80 || port === 443 ? hostname : `${hostname}:${port}`).slice(0, 200);
      if (refused.size < MAX_REFUSED) refused.add(host);
      throw new RequestError(`LoopForge refused ${host}: it is not in the run's network settings.`, 403);
    },
  });
  // The library drops a connection that has no address, and one on a Unix socket has none.
  if (ownNetwork)
    proxy.server.prependListener("connection", (socket) =>
      Object.defineProperty(socket, "remoteAddress", { value: "127.0.0.1" }),
    );
  const sockets = new Set<Socket>();
  const loopback = ownNetwork ? loopbackGrants(grants) : [];
  const forwarders = loopback.map(({ host, port }) =>
    createServer({ allowHalfOpen: true }, (inner) => {
      const outer = connect({ host, port, allowHalfOpen: true });
      inner.on("error", () => outer.destroy()).pipe(outer);
      outer.on("error", () => inner.destroy()).pipe(inner);
      sockets.add(outer.on("close", () => sockets.delete(outer)));
    }),
  );
  const servers: Server[] = [proxy.server, ...forwarders];
  const inside = [{ address: "127.0.0.1", port: unusedPort(loopback) }, ...loopback];
  const relays = inside.map(({ address, port }, index) => ({ socket: String(index), address, port }));
  await Promise.all(
    servers.map((server, index) =>
      once(ownNetwork ? server.listen(join(folder, String(index))) : server.listen(0, "127.0.0.1"), "listening"),
    ),
  );
  return {
    folder,
    proxyPort: ownNetwork ? (inside[0]?.port ?? null) : (proxy.server.address() as AddressInfo).port,
    relays,
    refused,
    async close() {
      for (const socket of sockets) socket.destroy();
      for (const server of forwarders) server.close();
      await Promise.all([proxy.close(true), rm(folder, { recursive: true, force: true })]);
    },
  };
}

export function proxyEnvironment(port: number): Record<string, string> {
  const [url, direct] = [`http://127.0.0.1:${port}`, "127.0.0.1,localhost,::1"];
  const lower = { http_proxy: url, https_proxy: url, no_proxy: direct };
  const upper = Object.entries(lower).map(([name, value]) => [name.toUpperCase(), value]);
  return { ...lower, ...Object.fromEntries(upper) };
}

export function loopbackGrants(grants: string[]): { host: string; address: string; port: number }[] {
  const entries = grants.flatMap((grant) => {
    const [, host = "", port] = LOOPBACK.exec(grant) ?? [];
    return port ? [{ host, address: host === "localhost" ? "127.0.0.1" : host, port: Number(port) }] : [];
  });
  return [...new Map(entries.map((entry) => [`${entry.address}:${entry.port}`, entry])).values()];
}

function unusedPort(taken: { port: number }[], port = 31_280): number {
  return taken.some((entry) => entry.port === port) ? unusedPort(taken, port + 1) : port;
}

function upstreamFor(host: string, env: Record<string, string>): string | null {
  const direct = `${env.NO_PROXY ?? env.no_proxy ?? ""},localhost,127.0.0.1`.split(/[\s,]+/).filter(Boolean);
  if (direct.some((name) => name === "*" || `.${host}`.endsWith(name.replace(/^\*?\.?/, ".")))) return null;
  return env.HTTPS_PROXY || env.https_proxy || env.HTTP_PROXY || env.http_proxy || null;
}
