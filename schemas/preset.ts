import * as z from "zod";
import { Strings } from "./primitives.ts";

/** What differs by ecosystem, as data. Path lists hold globs relative to the repository's root. */
export const Preset = z.strictObject({
  name: z.string(),
  /** The preset applies when the baseline has a file that matches. With none it always applies. */
  manifests: Strings,
  /** Tests and runner settings. `file#key` pins one key of a manifest. */
  oracle: Strings,
  /** Ignored dependency folders that are borrowed by default. */
  borrow: Strings,
  /** Files whose change means that the dependencies changed. */
  dependencyFiles: Strings,
  /** Ways to install dependencies. The first whose `when` (a file, or a non-empty `file#key`) holds is used. */
  setup: z.array(z.strictObject({ when: Strings, run: z.string() })),
  /** Folders of the tree that go in front of PATH. */
  path: Strings,
  /** Folders under the home folder (`~/…`) that are shown read-only. */
  toolchains: Strings,
  /** Folders under the home folder that tools write to: shown copy-on-write, and filled by set-up. */
  packageCaches: Strings,
  /** Folders, in the tree or under the home folder, that the baseline's checks fill and later checks start from. */
  buildCaches: Strings,
  /** Files inside `toolchains` or `packageCaches` that stay hidden. */
  credentials: Strings,
  /** Variables that the toolchain needs, passed through when set. */
  env: Strings,
  /** Where packages come from: the defaults, and the variables and `file` patterns that name others. */
  registries: z.strictObject({
    hosts: Strings,
    env: Strings,
    files: z.array(z.strictObject({ file: z.string(), pattern: z.string() })),
  }),
});
export type Preset = z.infer<typeof Preset>;
