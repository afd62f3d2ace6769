// Other ways for the same work to pass through Ackord. Each resolves to the parts of the contender that it changes.

export async function schema() {
  const { z } = await import('zod');
  const fields = { n: z.int(), to: z.email(), template: z.string(), urgent: z.boolean(), token: z.string() };
  return { schema: z.object(fields) };
}
