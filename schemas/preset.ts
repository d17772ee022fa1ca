import * as z from "zod";
import { Strings } from "./primitives.ts";

const List = Strings.default([]);

/** How to get a list of cases out of one test runner. */
export const ReportRecipe = z.strictObject({
  /** Patterns over the check's command and the manifest scripts that it calls. */
  when: z.string(),
  unless: z.string().nullable().default(null),
  /** Words added to these variables. `{reports}` stands for a folder that is read afterwards. */
  env: z.record(z.string(), z.string()).default({}),
  /** Arguments for the runner, added where the check is one plain command. */
  append: z.string().default(""),
  /** JUnit files that the runner writes into the tree by itself. */
  junit: z.string().nullable().default(null),
  /** A pattern over lines of output, with the groups `id` and one of `passed`, `failed` and `skipped`. */
  line: z.string().nullable().default(null),
});
export type ReportRecipe = z.infer<typeof ReportRecipe>;

/** What differs by ecosystem, as data. Path lists hold globs relative to the repository's root. */
export const Preset = z.strictObject({
  name: z.string(),
  /** The preset applies when the baseline has a file that matches. With none it always applies. */
  manifests: List,
  /** Checks to propose. The first whose `when` (files, or non-empty `file#key`s) holds is used. */
  checks: z.array(z.strictObject({ when: Strings, run: z.string() })).default([]),
  tests: List,
  /** Runner settings and test data. `file#key` pins one key of a manifest. */
  oracle: List,
  /** Product code: a check that executes it is testing it, so it is not pinned for that. */
  sources: List,
  /** Scripts that run tests. They are pinned wherever a check reaches them, through other scripts too. */
  harness: List,
  /** Commands that run a manifest's script. The group `name` is the key under `in`; `separator` precedes arguments. */
  scripts: z.array(z.strictObject({ call: z.string(), in: z.string(), separator: z.string() })).default([]),
  /** Files that join the oracle when a check's command matches. */
  pins: z.array(z.strictObject({ when: z.string(), files: Strings })).default([]),
  /** Programs whose first plain argument is the script that they execute. */
  interpreters: List,
  reports: z.array(ReportRecipe).default([]),
  /** Patterns over source text. `inline` matches one whole test inside a source file, and may capture its `name`. */
  syntax: z
    .array(
      z.strictObject({
        files: z.string(),
        assertion: z.string(),
        declaration: z.string().nullable().default(null),
        inline: z.string().nullable().default(null),
        /** A call that ends the process with success, and code that does nothing in its place. */
        exit: z.string().nullable().default(null),
        noExit: z.string().default(""),
      }),
    )
    .default([]),
  /** Output which shows that a check could not run at all. */
  unrunnable: List,
  /** Ignore patterns for what tools leave behind. It is never part of a change. */
  litter: List,
  /** Ignored dependency folders that are borrowed by default. */
  borrow: List,
  /** Files, or `file#key`s, whose change means that the dependencies changed. */
  dependencyFiles: List,
  /** Ways to install dependencies, chosen as `checks` are. */
  setup: z.array(z.strictObject({ when: Strings, run: z.string() })).default([]),
  /** Folders of the tree that go in front of PATH. */
  path: List,
  /** Folders under the home folder (`~/…`) that are shown read-only. */
  toolchains: List,
  /** Folders under the home folder that tools write to: shown copy-on-write, and filled by set-up. */
  packageCaches: List,
  /** Folders, in the tree or under the home folder, that the baseline's checks fill and later checks start from. */
  buildCaches: List,
  /** Files inside what is shown that stay hidden. */
  credentials: List,
  /** Variables that the toolchain needs, passed through when set. */
  env: List,
  /** Where packages come from. A URL found in a `file` by its `pattern` is handed on in the variable `as`. */
  registries: z
    .strictObject({
      hosts: List,
      env: List,
      files: z.array(z.strictObject({ file: z.string(), pattern: z.string(), as: z.string().optional() })).default([]),
    })
    .prefault({}),
});
export type Preset = z.infer<typeof Preset>;
