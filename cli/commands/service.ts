import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { home, packageRoot } from "../../activities/installation.ts";
import { pickVariables } from "../../activities/sandbox/environment.ts";
import { say } from "../output.ts";

const PASSED = ["PATH", "LOOPFORGE_TEMPORAL", "LOOPFORGE_BWRAP", "LOOPFORGE_SOCAT", "LOOPFORGE_KEY"];

/** The unit starts the local service at login, which takes up the open runs and exits when there are none. */
export function install(): void {
  const { path, text, enable } = unit();
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  say(process.stdout, `Wrote ${path}. Switch it on with:`, `  ${enable}`);
}

export function uninstall(): void {
  const { path, disable } = unit();
  rmSync(path, { force: true });
  say(process.stdout, `Removed ${path}. If it was switched on, also run:`, `  ${disable}`);
}

function unit(): { path: string; text: string; enable: string; disable: string } {
  const command = [process.execPath, join(packageRoot, "dist", "keeper.js")];
  const env = Object.entries({ ...pickVariables(process.env, PASSED), LOOPFORGE_HOME: home() });
  if (process.platform === "darwin") {
    const path = join(homedir(), "Library", "LaunchAgents", "loopforge.service.plist");
    const tag = (name: string, value: string): string =>
      `<${name}>${value.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</${name}>`;
    const text = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>Label</key><string>loopforge.service</string>
<key>ProgramArguments</key><array>${command.map((word) => tag("string", word)).join("")}</array>
<key>EnvironmentVariables</key><dict>${env.map(([name, value]) => `${tag("key", name)}${tag("string", value)}`).join("")}</dict>
<key>RunAtLoad</key><true/>
</dict></plist>
`;
    return { path, text, enable: `launchctl load ${path}`, disable: "launchctl remove loopforge.service" };
  }
  const quoted = (word: string): string => JSON.stringify(word).replaceAll("%", "%%");
  const text = `[Unit]
Description=LoopForge's local service

[Service]
ExecStart=${command.map(quoted).join(" ")}
${env.map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`).join("\n")}
Restart=on-failure

[Install]
WantedBy=default.target
`;
  const path = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd", "user", "loopforge.service");
  return {
    path,
    text,
    enable: "systemctl --user enable --now loopforge && loginctl enable-linger",
    disable: "systemctl --user disable --now loopforge",
  };
}
