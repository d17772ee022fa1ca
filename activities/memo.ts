/** Remembers the last `size` results. A promise that rejects is forgotten. */
export function memo<Value>(size: number): (key: string, make: () => Value) => Value {
  const known = new Map<string, Value>();
  return (key, make) => {
    const value = known.has(key) ? (known.get(key) as Value) : make();
    if (value instanceof Promise && !known.has(key)) value.catch(() => known.delete(key));
    known.delete(key);
    known.set(key, value);
    if (known.size > size) known.delete(known.keys().next().value as string);
    return value;
  };
}

/** Works a value out once for each object, such as a run, and lets it go with that object. */
export function perObject<Key extends object, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    if (!known.has(key)) {
      const value = make(key);
      if (value instanceof Promise) value.catch(() => known.delete(key));
      known.set(key, value);
    }
    return known.get(key) as Value;
  };
}

/** Makes the work under one key take turns. */
export function turns(): <Result>(key: string, work: () => Promise<Result>) => Promise<Result> {
  const tails = new Map<string, Promise<unknown>>();
  return (key, work) => {
    const result = (tails.get(key) ?? Promise.resolve()).then(work);
    const tail: Promise<unknown> = result.catch(() => {}).then(() => tails.get(key) === tail && tails.delete(key));
    tails.set(key, tail);
    return result;
  };
}
