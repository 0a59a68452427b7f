import type { KubernetesObject, V1ConfigMap, V1Secret } from "@kubernetes/client-node";
import { paths } from "../../shared/kube/paths.ts";
import { type Context, watchOne } from "../../shared/kube/watch.ts";
import type { References } from "../../shared/github/connections.ts";

/** Watches each Secret and ConfigMap from the first time that it is asked for, so that rotation needs no restart. */
export function watchReferences(context: Context, namespace: string, onChange: () => void): References {
  function reader<T extends KubernetesObject>(path: string): (name: string) => Promise<T | undefined> {
    const watches = new Map<string, Promise<void>>();
    const objects = new Map<string, T | undefined>();
    const start = (name: string) =>
      watchOne<T>(context, path, name, (object) => {
        objects.set(name, object);
        onChange();
      });
    return async (name) => {
      if (!watches.has(name)) watches.set(name, start(name));
      await watches.get(name);
      return objects.get(name);
    };
  }
  return {
    secret: reader<V1Secret>(paths.secrets(namespace)),
    configMap: reader<V1ConfigMap>(paths.configMaps(namespace)),
  };
}
