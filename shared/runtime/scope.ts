import { setMaxListeners } from "node:events";

/** A lifetime that ends by itself or with its parent. Everything started under its signal stops with it. */
export function childScope(parent?: AbortSignal): AbortController {
  const scope = new AbortController();
  setMaxListeners(0, scope.signal);
  if (!parent) return scope;
  // Removed by hand: under the listener option `signal`, Node's weak listeners keep ended scopes on the heap.
  const abort = () => scope.abort();
  parent.addEventListener("abort", abort);
  onAbort(scope.signal, () => parent.removeEventListener("abort", abort));
  if (parent.aborted) abort();
  return scope;
}

export function onAbort(signal: AbortSignal, action: () => unknown): void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", () => void action(), { once: true });
}
