/** The first index from `low` up to `high` at which `isReached` holds, or else `high`. */
export function firstWhere(low: number, high: number, isReached: (at: number) => boolean): number {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isReached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** A set of times. How much of any range it covers takes two binary searches. */
export class Intervals {
  private readonly starts: number[] = [];
  /** The length of each interval and all before it. */
  private readonly sums: number[] = [];
  private end = -Infinity;
  total = 0;

  /** In order of start. What overlaps counts once. */
  add(start: number, end: number): void {
    if (end <= this.end) return;
    this.total += end - Math.max(start, this.end);
    if (start > this.end) this.starts.push(start);
    this.sums[this.starts.length - 1] = this.total;
    this.end = end;
  }

  /** The length that lies before a time. */
  before(time: number): number {
    const { starts, sums } = this;
    const last = firstWhere(0, starts.length, (at) => starts[at] > time) - 1;
    if (last < 0) return 0;
    return Math.min(sums[last], (last > 0 ? sums[last - 1] : 0) + (time - starts[last]));
  }

  covered(from: number, to: number): number {
    return to > from ? this.before(to) - this.before(from) : 0;
  }
}
