// Reads what host/profiling/page/page_columns.h writes.

import type { Column } from "./profile";

export type Encoded<Table> = {
  [Key in keyof Table]: Table[Key] extends Column ? string : Table[Key];
};

async function inflate(base64: string): Promise<Uint8Array> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  // Not a Blob, whose bytes would travel to another process and back.
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export async function column(base64: string): Promise<Column> {
  const bytes = await inflate(base64);
  const width = bytes[0];
  const count = (bytes.length - 1) / width;
  // Whole numbers make faster indices, and most columns are indices.
  const values = width < 4 ? new Int32Array(count) : new Float64Array(count);
  values.set(bytes.subarray(1, 1 + count));
  for (let plane = 1, at = 1 + count, scale = 256; plane < width; plane++, scale *= 256) {
    for (let i = 0; i < count; i++) values[i] += bytes[at++] * scale;
  }
  return values;
}

export async function deltaColumn(base64: string): Promise<Float64Array> {
  const deltas = await column(base64);
  const values = new Float64Array(deltas.length);
  for (let i = 0, sum = 0; i < deltas.length; i++) {
    sum += deltas[i] & 1 ? -(deltas[i] + 1) / 2 : deltas[i] / 2;
    values[i] = sum;
  }
  return values;
}
