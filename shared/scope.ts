import { setMaxListeners } from "node:events";

/** A lifetime that ends by itself or with its parent. Everything started under its signal stops with it. */
export function childScope(parent?: AbortSignal): AbortController {
  const scope = new AbortController();
  setMaxListeners(0, scope.signal);
  if (parent?.aborted) scope.abort();
  else parent?.addEventListener("abort", () => scope.abort(), { signal: scope.signal });
  return scope;
}

export function onAbort(signal: AbortSignal, action: () => unknown): void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", () => void action(), { once: true });
}
