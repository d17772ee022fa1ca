// Sandcastle in bubblewrap, with a script in place of its agent. It verifies nothing.
import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { packages } from "../test/support/tools.ts";

const modules = packages("rival", { "@ai-hero/sandcastle": "0.13.0" });

const AGENT = `#!/bin/sh
prompt=$(cat)
mkdir -p out; touch "out/$(ls out | wc -l)-$$-$(date +%N)"
case $prompt in *slowly*) sleep 2 ;; esac
git add out && git commit -qm Step
id=$(cat /proc/sys/kernel/random/uuid)
folder="$HOME/.claude/projects/$(printf %s "$PWD" | tr -c a-zA-Z0-9 -)"
mkdir -p "$folder"; echo '{}' > "$folder/$id.jsonl"
echo "{\\"type\\":\\"system\\",\\"subtype\\":\\"init\\",\\"session_id\\":\\"$id\\"}"
echo '{"type":"result","subtype":"success","result":"Next"}'
`;

const DRIVER = `import { execFileSync } from "node:child_process";
import { claudeCode, run } from "${modules}/@ai-hero/sandcastle/dist/index.js";
import { bwrap } from "${modules}/@ai-hero/sandcastle/dist/sandboxes/bwrap.js";
const [turns, tasks] = process.argv.slice(2).map(Number);
const start = (more) => run({ agent: claudeCode("scripted"), sandbox: bwrap({ mounts: [{ hostPath: process.env.TOOLS, sandboxPath: process.env.TOOLS }] }), ...more });
if (tasks) {
  const branches = Array.from({ length: tasks }, (_, n) => "task" + n);
  await Promise.all(branches.map((branch) => start({ name: branch, prompt: "Work slowly", branchStrategy: { type: "branch", branch } })));
  execFileSync("git", ["merge", "-q", "--no-edit", ...branches]);
} else await start({ prompt: "Work", maxIterations: turns, branchStrategy: { type: "merge-to-head" } });
`;

/** Gives a function that does the work, and throws unless every turn was committed. */
export function rival(world, turns, tasks = 0) {
  const tools = `${world.dir}/rival`;
  const repo = world
    .repo({ ".gitignore": ".sandcastle\n" })
    .write({ [`${tools}/claude`]: AGENT, [`${tools}/driver.mjs`]: DRIVER });
  const env = {
    HOME: world.env.HOME,
    TOOLS: tools,
    PATH: `${tools}:${dirname(world.env.LOOPFORGE_BWRAP)}:${dirname(process.execPath)}:/usr/bin:/bin`,
  };
  return () => {
    execFileSync(process.execPath, [`${tools}/driver.mjs`, `${turns}`, `${tasks}`], {
      cwd: repo.dir,
      env,
      stdio: "pipe",
    });
    return () => repo.sh(`[ $(ls out | wc -l) = ${tasks || turns} ]`);
  };
}
