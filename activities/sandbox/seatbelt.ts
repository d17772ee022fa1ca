import { isAbsolute } from "node:path";
import { userHome } from "./confinement.ts";
import { loopbackGrants } from "./proxy.ts";
import type { SandboxRequest } from "./request.ts";
import { visibilityOf } from "./visibility.ts";

/** The macOS profile for a request. In Seatbelt the last rule that matches wins. */
export function seatbeltProfile(
  request: SandboxRequest,
  root: string,
  writable: string[],
  proxyPort: number | null,
): string {
  const { confinement, shares = [], layers = [], network = [] } = request;
  const { shown, masked } = visibilityOf(confinement);
  const paths = (list: string[]): string => list.map((path) => `(subpath ${JSON.stringify(path)})`).join(" ");
  const home = userHome(confinement);
  const caches = layers.map(({ path }) => path).filter((path) => isAbsolute(path));
  const written = shares.filter(({ access }) => access === "write").map(({ path }) => path);
  const ports = [...(proxyPort ? [proxyPort] : []), ...loopbackGrants(network).map(({ port }) => port)];
  return [
    "(version 1)",
    "(allow default)",
    "(deny network* file-write* appleevent-send)",
    "(deny signal) (allow signal (target same-sandbox))",
    `(deny file-read-data ${paths([home, "/Users", "/Volumes", confinement.checkout, ...confinement.masked])})`,
    `(allow file-read-data ${paths([root, `${home}/Library/Keychains`, ...shown, ...caches, ...shares.map(({ path }) => path)])})`,
    `(allow file-write* (subpath "/dev") ${paths([...writable, ...written])})`,
    ...masked
      .filter(({ path }) => !confinement.masked.includes(path))
      .map(({ path }) => `(deny file-read-data ${paths([path])})`),
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    ...written.map((path) => `(allow network-outbound (remote unix-socket ${paths([path])}))`),
    ...ports.map((port) => `(allow network-outbound (remote ip "localhost:${port}"))`),
  ].join("\n");
}
