/** Bad input or an unusable environment. The CLI prints the cause and the fix, and exits with 2. */
export class UserError extends Error {
  override readonly name = "UserError";
  /** The next step, as a sentence or a command. */
  readonly fix: string;

  constructor(cause: string, fix: string) {
    super(cause);
    this.fix = fix;
  }
}
