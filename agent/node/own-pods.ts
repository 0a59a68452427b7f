import type { V1Pod } from "@kubernetes/client-node";
import { LABEL } from "../../shared/pods/labels.ts";

/** The grace period for a pod whose work is over. Zero would free its room before its processes have ended. */
export const CLEAN_UP_GRACE_SECONDS = 1;

export const roleOf = (pod: V1Pod): string | undefined => pod.metadata?.labels?.[LABEL.role];
