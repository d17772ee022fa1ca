/** One effect at work on this host. Whatever it starts is owned by `owner` and ends when `signal` aborts. */
export interface Job {
  /** `RUN/LANE`, or `RUN/run`. */
  owner: string;
  /** Unique in the run and safe as a file name. The same when an interrupted effect starts again. */
  name: string;
  signal: AbortSignal;
  /** Tells the live view what is going on now. Cheap to call often. */
  progress(text: string): void;
}
