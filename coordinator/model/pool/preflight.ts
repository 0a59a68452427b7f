import { MINUTE, SECOND } from "../../../shared/runtime/time.ts";
import type { Shape } from "../shape.ts";

/** What the dry runs of a pool's pods have shown. `inputs` is a hash of the settings from which a shape was built. */
export type PreflightResult = Readonly<
  | { state: "unchecked"; shape?: undefined; problem?: undefined }
  | { state: "passed"; shape: Shape; inputs: string; problem?: undefined }
  /** The settings have changed and could not be checked. The pool goes on with the shape that passed before. */
  | { state: "outdated"; shape: Shape; inputs: string; problem: string }
  /** The pool makes no berths. */
  | { state: "failed"; shape?: undefined; problem: string }
>;

export interface PreflightState {
  readonly result: PreflightResult;
  readonly running: boolean;
  readonly dueAt: number;
}

export type PreflightEvent =
  | { type: "preflight-wanted" }
  | { type: "preflight-started" }
  | { type: "preflight-passed"; shape: Shape; inputs: string }
  /** The pods cannot run, and asking again will not change that. */
  | { type: "preflight-refused"; message: string }
  /** The check itself failed, as on a 5xx from the API server. */
  | { type: "preflight-broke"; message: string; inputs: string };

/** Admission policies and storage classes change without notice, so a pool that passed is checked again too. */
const RECHECK = { afterPass: 5 * MINUTE, afterFailure: 5 * SECOND };

export const UNCHECKED: PreflightState = { result: { state: "unchecked" }, running: false, dueAt: 0 };

export const isPreflightDue = ({ running, dueAt }: PreflightState, now: number): boolean => !running && now >= dueAt;

export function recheckSoon(preflight: PreflightState, now: number): PreflightState {
  return { ...preflight, dueAt: Math.min(preflight.dueAt, now + RECHECK.afterFailure) };
}

export function preflightAfter(preflight: PreflightState, event: PreflightEvent, now: number): PreflightState {
  const ended = (result: PreflightResult) => ({ ...preflight, result, running: false });
  switch (event.type) {
    case "preflight-wanted":
      return { ...preflight, dueAt: 0 };
    case "preflight-started":
      return { ...preflight, running: true, dueAt: now + RECHECK.afterPass };
    case "preflight-passed":
      return ended({ state: "passed", shape: event.shape, inputs: event.inputs });
    case "preflight-refused":
      return recheckSoon(ended({ state: "failed", problem: event.message }), now);
    case "preflight-broke":
      return recheckSoon(ended(resultOfBrokenCheck(preflight.result, event)), now);
  }
}

function resultOfBrokenCheck(before: PreflightResult, check: { message: string; inputs: string }): PreflightResult {
  if (!before.shape) return { state: "failed", problem: check.message };
  const { shape, inputs } = before;
  if (inputs === check.inputs) return { state: "passed", shape, inputs };
  const problem = `the pool's new settings cannot be checked, so its pods keep the earlier ones: ${check.message}`;
  return { state: "outdated", shape, inputs, problem };
}
