import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { quote } from "shell-quote";

// Commands that join a sandbox to a Unix socket of the worker's. socat starts some 40 ms sooner than Node does.

const SOCAT = "/loopforge/socat/bin/socat";
const NET =
  'const net=require("net"),[path,port,host]=process.argv.slice(1),open=()=>net.connect({path,allowHalfOpen:true});';
const SERVER = `${NET}net.createServer({allowHalfOpen:true},a=>{const b=open();a.on("error",()=>b.destroy()).pipe(b).on("error",()=>a.destroy()).pipe(a)}).listen(port,host,()=>console.log("listening"))`;
const CLIENT = `${NET}process.stdin.pipe(open()).on("error",()=>process.exit()).pipe(process.stdout)`;

/** Listens on a loopback address, and prints a line with "listening" once it does. */
export function relayCommand(socat: boolean, address: string, port: number, socket: string): string {
  if (!socat) return quote([process.execPath, "-e", SERVER, socket, `${port}`, address]);
  return `${SOCAT} -d -d -t 3600 TCP4-LISTEN:${port},bind=${address},fork,reuseaddr,backlog=128 UNIX-CONNECT:${socket}`;
}

/** Sends its stdin, and prints the answer. */
export function clientCommand(socket: string): string {
  return `if [ -x ${SOCAT} ]; then ${SOCAT} -t 2 - ${quote([`UNIX-CONNECT:${socket}`])}; else ${quote([process.execPath, "-e", CLIENT, socket])}; fi`;
}

/** A copy from conda-forge finds its libraries beside its `bin` folder. */
export function socatShares(socat: string): { path: string; at: string }[] {
  const path = realpathSync(socat);
  return [
    { path, at: SOCAT },
    { path: resolve(path, "../../lib"), at: resolve(SOCAT, "../../lib") },
  ];
}
