import type { Entry } from './entry.ts';

/** An entry's link in the line of its group. */
export interface Membership {
  readonly entry: Entry;
  ahead: Membership | undefined;
  behind: Membership | undefined;
}

/** The line of each group of one queue. A group exists only while it has members. */
export class Groups {
  readonly #lastOf = new Map<string, Membership>();

  /** Puts an entry at the back of its group, if it has one and has not joined yet. */
  join(entry: Entry): void {
    if (entry.group === undefined || entry.membership) return;
    const ahead = this.#lastOf.get(entry.group);
    entry.membership = { entry, ahead, behind: undefined };
    if (ahead) ahead.behind = entry.membership;
    this.#lastOf.set(entry.group, entry.membership);
  }

  /** Takes an entry out of its group. If it was first, returns the one that is first now. */
  leave(entry: Entry): Entry | undefined {
    if (entry.group === undefined || !entry.membership) return undefined;
    const { ahead, behind } = entry.membership;
    entry.membership = undefined;
    if (ahead) ahead.behind = behind;
    if (behind) behind.ahead = ahead;
    else if (ahead) this.#lastOf.set(entry.group, ahead);
    else this.#lastOf.delete(entry.group);
    return ahead ? undefined : behind?.entry;
  }

  /** Whether another entry is ahead of this one in its group, or would be if it joined. */
  blocks({ group, membership }: Entry): boolean {
    if (group === undefined) return false;
    return membership ? membership.ahead !== undefined : this.#lastOf.has(group);
  }
}
