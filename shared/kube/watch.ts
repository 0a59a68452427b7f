import type { KubernetesObject, V1ListMeta, V1Secret } from "@kubernetes/client-node";
import { messageOf } from "../runtime/errors.ts";
import { lineBatches } from "../runtime/lines.ts";
import type { Logger } from "../runtime/log.ts";
import { persist } from "../runtime/retry.ts";
import { childController } from "../runtime/abort.ts";
import { pause, SECOND } from "../runtime/time.ts";
import { hasStatus, type Kube, KubeError, type Query } from "./client.ts";

/** What every part that talks to the cluster is handed. */
export interface Context {
  kube: Kube;
  log: Logger;
  signal: AbortSignal;
}

export interface Watcher<T> {
  /** Called with every version seen, the last one of a deleted object included. */
  put(object: T): void;
  drop(key: { name: string; uid: string }): void;
}

/** The server ends each watch after 1 to 1.5 times this, so a much longer silence is a dead connection. */
const WATCH_SECONDS = 50;
const SILENCE = 90 * SECOND;

/** A handler that throws would throw again on the same object, so the fault is logged as ours and the watch goes on. */
function deliver(log: Logger, path: string, name: string, handle: () => void): void {
  try {
    handle();
  } catch (error) {
    log.error({ stack: (error as Error).stack }, `failed to handle a change of ${path}/${name}: ${messageOf(error)}`);
  }
}

/** Follows a collection through resets, 410s and silence. Resolves once the first list has been delivered. */
export function watch<T extends KubernetesObject>(
  { kube, log, signal }: Context,
  path: string,
  query: Query,
  watcher: Watcher<T>,
): Promise<void> {
  const synced = Promise.withResolvers<void>();
  let known = new Map<string, string>();
  let version: string | undefined;
  let failing = false;

  function put(object: T): void {
    const { name = "", uid = "" } = object.metadata ?? {};
    known.set(uid, name);
    deliver(log, path, name, () => watcher.put(object));
  }

  function drop(name: string, uid: string): void {
    deliver(log, path, name, () => watcher.drop({ name, uid }));
  }

  async function list(): Promise<void> {
    const seen = new Map<string, string>();
    let page: { items: T[]; metadata: V1ListMeta & { continue?: string } } | undefined;
    do {
      page = await kube.get<NonNullable<typeof page>>(path, {
        ...query,
        limit: 250,
        continue: page?.metadata.continue,
      });
      for (const item of page.items) {
        seen.set(item.metadata?.uid ?? "", item.metadata?.name ?? "");
        put(item);
      }
    } while (page.metadata.continue);
    for (const [uid, name] of known) if (!seen.has(uid)) drop(name, uid);
    known = seen;
    version = page.metadata.resourceVersion;
    synced.resolve();
  }

  function apply({ type, object }: { type: string; object: T & { code: number; message: string } }): void {
    if (type === "ERROR") throw new KubeError(object.code, object.message);
    const { name = "", uid = "", resourceVersion } = object.metadata ?? {};
    if (type !== "BOOKMARK") put(object);
    if (type === "DELETED" && known.delete(uid)) drop(name, uid);
    version = resourceVersion;
  }

  async function follow(): Promise<void> {
    const scope = childController(signal);
    try {
      if (version === undefined) await list();
      const timeoutSeconds = Math.round(WATCH_SECONDS * (1 + Math.random() / 2));
      const options = { watch: true, resourceVersion: version, allowWatchBookmarks: true, timeoutSeconds };
      const body = await kube.stream(path, { ...query, ...options }, SILENCE, scope.signal);
      failing = false;
      for await (const lines of lineBatches(body)) for (const line of lines) apply(JSON.parse(line));
    } catch (error) {
      // 504 is the answer to a version from the future, as after a restore of etcd.
      if (!hasStatus(error, 410, 504)) throw error;
      version = undefined;
    } finally {
      scope.abort();
    }
  }

  function onError(error: Error): void {
    if (!failing) log.warn(`cannot watch ${path}, and will keep trying: ${messageOf(error)}`);
    failing = true;
  }

  void (async () => {
    while (!signal.aborted) {
      await persist(follow, { signal, onError }).catch(() => {});
      await pause(50 + Math.random() * 100, signal);
    }
  })();
  return synced.promise;
}

/**
 * Follows one object by name. `onChange` gets `undefined` if the object is absent at the start, and when it is deleted.
 * Resolves once `onChange` has been called for the first time.
 */
export async function watchOne<T extends KubernetesObject>(
  context: Context,
  path: string,
  name: string,
  onChange: (object: T | undefined) => void,
): Promise<void> {
  let latest: string | undefined;
  function put(object: T): void {
    latest = object.metadata?.uid ?? "";
    onChange(object);
  }
  function drop({ uid }: { uid: string }): void {
    // After a new list, an object that was replaced is dropped only once its successor has been put.
    if (uid === latest) onChange(undefined);
  }
  await watch(context, path, { fieldSelector: `metadata.name=${name}` }, { put, drop });
  if (latest === undefined) deliver(context.log, path, name, () => onChange(undefined));
}

export function secretText(secret: V1Secret | undefined): Record<string, string> {
  const decode = (value: string) => new TextDecoder().decode(Buffer.from(value, "base64"));
  return Object.fromEntries(Object.entries(secret?.data ?? {}).map(([key, value]) => [key, decode(value)]));
}
