import type { Command } from "commander";
import { UserError } from "../../schemas/user-error.ts";
import { say } from "../output.ts";

export function completion(shell: string, _: object, self: Command): void {
  const commands = self.parent?.commands ?? [];
  const names = commands.map((command) => command.name()).join(" ");
  const wordsOf = ({ commands: inner, options }: Command): string =>
    [...inner.map((each) => each.name()), ...options.map(({ long }) => long), "--help"].join(" ");
  const bash = `_loopforge() {
  local words="${names}"
  [ "$COMP_CWORD" -gt 1 ] && case \${COMP_WORDS[1]} in
${commands.map((command) => `    ${command.name()}) words="${wordsOf(command)}" ;;`).join("\n")}
  esac
  COMPREPLY=($(compgen -W "$words" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _loopforge loopforge`;
  const fish = commands.map(
    (command) => `complete -c loopforge -n "__fish_seen_subcommand_from ${command.name()}" -a "${wordsOf(command)}"`,
  );
  const scripts = new Map([
    ["bash", bash],
    ["zsh", `autoload -U bashcompinit && bashcompinit\n${bash}`],
    ["fish", [`complete -c loopforge -f -n __fish_use_subcommand -a "${names}"`, ...fish].join("\n")],
  ]);
  const script = scripts.get(shell);
  if (!script) throw new UserError(`There is no completion for ${shell}.`, "Choose bash, zsh or fish.");
  say(process.stdout, script);
}
