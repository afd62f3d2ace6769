export interface Charge {
  /** A second charge with the same key gets the first one's answer, and takes no money. */
  readonly idempotencyKey: string;
  readonly card: string;
  readonly cents: number;
}

/** A payment provider. It rejects when it gives no answer. */
export abstract class Gateway {
  abstract charge(charge: Charge, signal: AbortSignal): Promise<'paid' | 'declined'>;
}

/** Moves no money. It declines the card `declined`, and fails at the first try for the card `flaky`. */
export class SandboxGateway extends Gateway {
  readonly #failedOnce = new Set<string>();

  async charge({ idempotencyKey, card }: Charge): Promise<'paid' | 'declined'> {
    if (card === 'flaky' && !this.#failedOnce.delete(idempotencyKey)) {
      this.#failedOnce.add(idempotencyKey);
      throw new Error('The gateway did not answer');
    }
    return card === 'declined' ? 'declined' : 'paid';
  }
}
