import { NONE } from "./tree";
import { type Func, isFunction, Kind, moduleName, type Profile } from "./profile";
import type { Weights } from "./weights";

function baseKey(func: Func): string {
  if (func.kind === Kind.Process) return `${func.names[0]}@process`;
  const place = isFunction(func) ? moduleName(func) || (func.kernel ? "kernel" : "") : "thread";
  return place ? `${func.names[0]}@${place}` : func.names[0];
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

/** The heap's stacks give `malloc` no module, and it is still the `malloc` of the other views. */
export function sameWithWeight({ profile, ofFunction }: Weights, id: number): number {
  const { functions } = profile;
  if (id === NONE || ofFunction.total[id] > 0) return id;
  const { names, module, kind, kernel } = functions[id];
  const found = functions.findIndex(
    (other, its) =>
      ofFunction.total[its] > 0 &&
      other.names[0] === names[0] &&
      other.kind === kind &&
      other.kernel === kernel &&
      !other.module !== !module,
  );
  return found === NONE ? id : found;
}
