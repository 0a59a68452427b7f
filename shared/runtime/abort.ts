import { setMaxListeners } from "node:events";

/** A lifetime that ends by itself or with its parent. Everything started under its signal stops with it. */
export function childController(parent?: AbortSignal): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  if (!parent) return controller;
  // Removed by hand: under the listener option `signal`, Node's weak listeners keep aborted controllers on the heap.
  const abort = () => controller.abort();
  parent.addEventListener("abort", abort);
  onAbort(controller.signal, () => parent.removeEventListener("abort", abort));
  if (parent.aborted) abort();
  return controller;
}

export function onAbort(signal: AbortSignal, action: () => unknown): void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", () => void action(), { once: true });
}
