import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../package.json" with { type: "json" };

// Every command and flag. A command's module is loaded only when it runs, which keeps `--help` and `status` quick.

// biome-ignore lint/suspicious/noExplicitAny: commander gives each action its own arguments
type Action = (...args: any[]) => unknown;

/** These leave the local service as they find it. Any other carries runs on after a reboot. */
const PASSIVE = ["down", "verify", "completion", "init", "worker", "doctor"];

export function createProgram(): Command {
  const program = new Command("loopforge")
    .description("Runs coding agents unattended, and returns a proven branch or a true account of why there is none.")
    .version(manifest.version)
    .exitOverride()
    .showHelpAfterError("  fix: See the command's --help.")
    .hook("preAction", async (_, command) => {
      if (!PASSIVE.includes(command.name()) && !process.env.TEMPORAL_ADDRESS)
        (await import("../workers/local-service.ts")).carryOn();
    });
  const add = <Name extends string>(
    parent: Command,
    usage: string,
    description: string,
    load: () => Promise<Record<Name, Action>>,
    name: Name,
  ): Command =>
    parent
      .command(usage)
      .description(description)
      .action(async (...args) => void (await (await load())[name](...args)));
  const json = (command: Command): Command => command.option("--json", "print one JSON value, and all else on stderr");
  const task = (command: Command): Command => command.option("--task <id>", "one task, or one competing candidate");
  const starting = (command: Command): Command =>
    json(command)
      .option("--check <command>", "a command that must pass (repeatable)", collect)
      .option("--agent <name>", "claude, codex, gemini or opencode (repeat for a fallback order)", collect)
      .option("--reviewer <name>", "an agent, or none")
      .option("--scope <glob>", "what the maker may change (repeatable)", collect)
      .option("--tolerate <name>", "a check or case, red on the baseline, that may stay red (repeatable)", collect)
      .option("--attempts <n>", "maker turns for each task", positive)
      .option("--candidates <n>", "competing makers for each task, 2 to 8", positive)
      .addOption(
        new Option("--pick <how>", "how the winning candidate is chosen").choices(["first", "evidence", "user"]),
      )
      .option("--parallel <n>", "tasks at once", positive)
      .addOption(new Option("--dirty <how>", "what to do with uncommitted work").choices(["include", "ignore"]))
      .option("--again", "try a strategy that an earlier run retired")
      .option("--pr", "push the branch and open a pull request, once every gate has passed")
      .option("--detach", "start the run and return");

  program.commandsGroup("Start work:");
  starting(
    add(
      program,
      "run [objective]",
      "Take one objective to a verified branch",
      () => import("./commands/run.ts"),
      "run",
    ),
  )
    .option("-f, --file <path>", "a loop file (default: loop.md, else .claude/loop.md)")
    .option("--issue <number>", "take the objective from a GitHub issue", positive);
  starting(
    add(
      program,
      "graph [objective]",
      "Run many tasks from a plan, a task list or a planner",
      () => import("./commands/graph.ts"),
      "graph",
    ),
  )
    .option("-f, --file <path>", "a YAML plan or a Markdown task list")
    .option("--plan-only", "write the plan for you to edit, and run nothing")
    .option("--out <path>", "where --plan-only writes (default: plan.yaml)");
  const watch = program.command("watch").description("Find work on a schedule");
  const watching = (): Promise<typeof import("./commands/watch.ts")> => import("./commands/watch.ts");
  json(add(watch, "add <file>", "Set a watcher, or replace the one with its name", watching, "add"));
  json(add(watch, "once <file>", "Do one pass, and wait for its runs", watching, "once"));
  json(add(watch, "list", "Show the watchers", watching, "list"));
  json(add(watch, "pause [name]", "Do no more passes", watching, "pause"));
  json(add(watch, "resume [name]", "Go on, and renew the expiry", watching, "resume"));
  json(add(watch, "trigger [name]", "Do a pass now", watching, "trigger"));
  json(add(watch, "remove [name]", "Remove a watcher. Its runs go on", watching, "remove"));

  program.commandsGroup("Look:");
  json(add(program, "list", "List runs, newest first", () => import("./commands/list.ts"), "list"))
    .addOption(
      new Option("--state <state>", "only runs in this state").choices([
        "running",
        "waiting",
        "paused",
        "completed",
        "abandoned",
        "stopped",
        "cleanup-failed",
      ]),
    )
    .option("--agent <name>", "only runs of this agent")
    .option("--repository <name>", "only runs of this repository, by name or path");
  task(json(add(program, "status [run]", "Show where a run stands", () => import("./commands/status.ts"), "status")));
  json(
    add(program, "wait [run]", "Follow a run until it ends or needs you", () => import("./commands/wait.ts"), "wait"),
  );
  task(
    add(program, "logs [run]", "Print what the agents and checks printed", () => import("./commands/logs.ts"), "logs"),
  )
    .option("-f, --follow", "go on until the run is at rest")
    .option("--raw", "an agent CLI's events as they came");
  task(
    add(
      program,
      "diff [run]",
      "Show the latest candidate, accepted or not",
      () => import("./commands/diff.ts"),
      "diff",
    ),
  )
    .option("--stat", "only the files and their sizes")
    .option("--raw", "an exact patch, with binary files and control characters");
  json(add(program, "history [run]", "Print the journal", () => import("./commands/history.ts"), "history"));
  json(
    add(program, "report [run]", "Write the evidence as one HTML page", () => import("./commands/report.ts"), "report"),
  )
    .option("--out <file>", "where to write it; a name that ends in .md gets Markdown")
    .option("--markdown", "Markdown for a pull request, on stdout unless --out is given");
  json(
    add(
      program,
      "board",
      "Show what needs you, what is running and what has ended",
      () => import("./commands/board.ts"),
      "board",
    ),
  ).option("--out <file>", "write it as Markdown");
  json(add(program, "usage", "Show this month's spend", () => import("./commands/usage.ts"), "usage"));

  program.commandsGroup("Control:");
  const control = (): Promise<typeof import("./commands/control.ts")> => import("./commands/control.ts");
  const token = (command: Command): Command =>
    task(json(command)).option("--token", "print a one-use proof for Temporal's web UI, and send nothing");
  json(add(program, "pause [run]", "Pause a run, keeping its work", control, "pause"));
  json(add(program, "resume [run]", "Go on with a run, from its journal if need be", control, "resume"));
  json(add(program, "stop [run]", "End a run for good", control, "stop"));
  token(add(program, "steer <run> [text]", "Give the maker guidance", control, "steer"));
  token(add(program, "approve [run]", "Answer a run's question with yes, or give it more budget", control, "approve"))
    .option("--attempts <n>", "more attempts for each task", positive)
    .option("--time <duration>", "more time, such as 2h")
    .option("--cost <dollars>", "more money", Number)
    .option("--tokens <n>", "more tokens", positive);
  task(json(add(program, "reject [run]", "Answer a run's question with no", control, "reject")));

  program.commandsGroup("Land:");
  json(
    add(
      program,
      "merge [run]",
      "Land a run's branch on the current branch",
      () => import("./commands/merge.ts"),
      "merge",
    ),
  );
  json(add(program, "undo [run]", "Revert that", () => import("./commands/merge.ts"), "undo"));
  json(
    add(
      program,
      "verify [run]",
      "Audit a run's evidence, with no server",
      () => import("./commands/verify.ts"),
      "verify",
    ),
  ).option("--rerun", "also run the checks again");

  program.commandsGroup("Set up and operate:");
  json(
    add(
      program,
      "init",
      "Write loopforge.yaml from the repository's manifests",
      () => import("./commands/init.ts"),
      "init",
    ),
  ).option("--key <file>", "make a fleet's key file, and nothing else");
  json(
    add(program, "doctor", "Check this machine and this repository", () => import("./commands/doctor.ts"), "doctor"),
  );
  json(
    add(
      program,
      "demo",
      "Watch a cheating agent get caught, with no model account",
      () => import("./commands/demo.ts"),
      "demo",
    ),
  ).option("--agent <name>", "use a real agent");
  json(add(program, "ui [run]", "Open Temporal's web UI", () => import("./commands/ui.ts"), "ui"));
  add(
    program,
    "worker",
    "Work for the cluster that TEMPORAL_ADDRESS names",
    () => import("./commands/worker.ts"),
    "worker",
  )
    .option("--slots <n>", "tasks at once (default: 4)", positive)
    .option("--label <name>", "something that this host offers (repeatable)", collect)
    .option("--metrics <address>", "serve Prometheus metrics on host:port")
    .option("--drain <duration>", "how long work in hand may take after SIGTERM (default: 10m)");
  json(add(program, "down", "Pause the runs and end the local service", () => import("./commands/down.ts"), "down"));
  json(
    add(
      program,
      "prune",
      "Remove old runs whose work is delivered, and old caches",
      () => import("./commands/prune.ts"),
      "prune",
    ),
  )
    .option("--older-than <duration>", "default: 30d")
    .option("--undelivered", "also remove runs whose work was never merged")
    .option("--dry-run", "only say what would go");
  const service = program.command("service").description("Carry runs on after a reboot");
  add(service, "install", "Write a systemd or launchd unit", () => import("./commands/service.ts"), "install");
  add(service, "uninstall", "Remove it", () => import("./commands/service.ts"), "uninstall");
  add(program, "mcp", "Serve the Model Context Protocol on stdio", () => import("./commands/mcp.ts"), "mcp");
  add(
    program,
    "completion <shell>",
    "Print completion for bash, zsh or fish",
    () => import("./commands/completion.ts"),
    "completion",
  );
  return program;
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function positive(value: string): number {
  if (!/^[1-9]\d{0,11}$/.test(value)) throw new InvalidArgumentError("It must be a whole number, 1 or more.");
  return Number(value);
}
