import { NONE } from "./tree";
import { type Func, isFunction, moduleName, type Profile } from "./profile";

function baseKey(func: Func): string {
  const place = isFunction(func) ? moduleName(func) || (func.kernel ? "kernel" : "") : "thread";
  const key = place ? `${func.names[0]}@${place}` : func.names[0];
  return func.state ? `${key}@${func.state.name}` : key;
}

/** Names for functions, such as "malloc@libc.so.6". Ids change as a recording grows; these stay. */
export class Keys {
  private readonly keys: string[];
  private readonly ids = new Map<string, number>();

  constructor({ functions }: Profile) {
    this.keys = functions.map((func, id) => {
      const base = baseKey(func);
      let key = base;
      for (let copy = 2; this.ids.has(key); copy++) key = `${base}~${copy}`;
      this.ids.set(key, id);
      return key;
    });
  }

  of(func: number): string {
    return this.keys[func];
  }

  find(key: string): number {
    return this.ids.get(key) ?? NONE;
  }
}
