import { readFileSync } from 'node:fs';

/** An argument of an SQL function. Arrays are passed as their literals. */
export type Argument = string | number | boolean | null | undefined;

export function readAsset(path: string): string {
  return readFileSync(new URL(`../assets/${path}`, import.meta.url), 'utf8');
}

/** The text of a call with its arguments written in, for a query of several statements, which can have no parameters. */
export function inlineCall(schema: string, name: string, args: readonly Argument[]): string {
  return `"${schema}".${name}(${args.map(literal).join(',')})`;
}

export function parameterCall(schema: string, name: string, args: readonly Argument[]): string {
  return `"${schema}".${name}(${args.map((_, index) => `$${index + 1}`).join(',')})`;
}

/** pg's `escapeLiteral` builds its result a character at a time, which is too slow for a batch. */
function literal(value: Argument): string {
  if (value === null || value === undefined) return 'null';
  return `E'${String(value).replaceAll('\\', '\\\\').replaceAll("'", "''")}'`;
}

/** An array literal of values that need no quotes, or null if there are none. */
export function arrayOf(values: readonly (number | string | undefined)[]): string | null {
  if (!values.some((value) => value !== undefined)) return null;
  return `{${(values.includes(undefined) ? values.map((value) => value ?? 'null') : values).join(',')}}`;
}

/** An array literal of any text. */
export function textArrayOf(values: readonly string[]): string {
  return `{${values.map((value) => `"${value.replace(/["\\]/g, '\\$&')}"`).join(',')}}`;
}

/** A size limit, which may be fractional or infinite, as a bigint. */
export function wholeBytes(bytes: number): number {
  return Math.ceil(Math.min(bytes, 2 ** 40));
}
