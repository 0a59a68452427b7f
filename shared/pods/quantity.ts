export const QUANTITY = /^\+?(\d{1,20}(?:\.\d{0,12})?|\.\d{1,12})(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;

const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/** A Kubernetes quantity as a whole number, rounded up as the scheduler does: millicores for CPU, else units. */
export function parseQuantity(resource: string, quantity: string | number): number {
  const match = QUANTITY.exec(String(quantity));
  if (!match) throw new Error(`${JSON.stringify(quantity)} is not a quantity, such as 500m, 2 or 4Gi`);
  const [, digits, suffix = "", exponent] = match;
  const power = (DECIMAL[suffix] ?? Number(exponent ?? 0)) + (resource === "cpu" ? 3 : 0);
  return Math.ceil(Number(`${digits}e${power}`) * 1024 ** (BINARY.indexOf(suffix) + 1));
}

/** The inverse of `parseQuantity`, in the largest unit that is exact. */
export function formatQuantity(resource: string, amount: number): string {
  if (resource === "cpu") return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
  const unit = amount === 0 ? -1 : BINARY.findLastIndex((_, index) => amount % 1024 ** (index + 1) === 0);
  return `${amount / 1024 ** (unit + 1)}${BINARY[unit] ?? ""}`;
}
