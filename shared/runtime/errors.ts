/** An error that a retry will not cure. Its message is shown to users. */
export class Refusal extends Error {}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const message = error instanceof AggregateError ? messageOf(error.errors[0]) : error.message;
  const cause = error.cause === undefined ? "" : messageOf(error.cause);
  return message.includes(cause) ? message : `${message}: ${cause}`;
}
