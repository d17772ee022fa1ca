import { Preset } from "../../schemas/preset.ts";
import { matcher } from "../globs.ts";
import { choose, type ReadFile } from "../workspace/manifests.ts";
import generic from "./generic.yaml";
import go from "./go.yaml";
import jvm from "./jvm.yaml";
import node from "./node.yaml";
import python from "./python.yaml";
import rust from "./rust.yaml";

/** The presets that apply to these files. A user's preset replaces the fields that it gives of the one with its name. */
export function presetsFor(paths: string[], overrides: Partial<Preset>[] = []): Preset[] {
  const byName = new Map<unknown, object>();
  for (const preset of [node, python, go, rust, jvm, generic, ...overrides] as Partial<Preset>[]) {
    byName.set(preset.name, { ...byName.get(preset.name), ...preset });
  }
  const presets = [...byName.values()].map((preset) => Preset.parse(preset));
  return presets.filter(({ manifests }) => manifests.length === 0 || paths.some(matcher(manifests)));
}

/** The checks that the manifests in `folder` declare. The preset that always applies speaks only when no other does. */
export async function proposeChecks(presets: Preset[], folder: string, read: ReadFile): Promise<string[]> {
  const proposals: string[] = [];
  for (const { checks, manifests } of presets) {
    const command = manifests.length > 0 || proposals.length === 0 ? await choose(checks, folder, read) : null;
    if (command) proposals.push(command);
  }
  return proposals;
}
