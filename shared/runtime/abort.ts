import { setMaxListeners } from "node:events";

/** An `AbortController` that also aborts when `parent` does, and whose signal may have any number of listeners. */
export function childController(parent?: AbortSignal): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  if (!parent) return controller;
  // The listener is removed by hand. With `addEventListener`'s option `signal`, Node keeps aborted controllers on the heap.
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
