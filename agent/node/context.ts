import type { Context } from "../../shared/kube/watch.ts";
import type { namesOf, Release } from "../../shared/config/release.ts";
import type { NodeView } from "./view.ts";

/** What the parts of an agent share. */
export interface AgentContext extends Context {
  release: Release;
  names: ReturnType<typeof namesOf>;
  nodeName: string;
  view: NodeView;
}
