// Evaluates a job's `container` and `services`.
import { type Contexts, evaluate, toEnv, toText } from "./expressions.ts";
import type { Container } from "./hook-requests.ts";
import type { JobMessage } from "./protocol.ts";

const optionalText = (value: unknown) => toText(value) || undefined;

/** A container with an empty image is none. */
function toContainer(given: any): Container | undefined {
  const spec = typeof given === "string" ? { image: given } : given;
  const image = toText(spec?.image);
  if (!image) return undefined;
  const { username = "", password = "" } = toEnv(spec.credentials);
  return {
    image,
    env: toEnv(spec.env),
    ports: spec.ports?.map(toText),
    volumes: spec.volumes?.map(toText),
    options: optionalText(spec.options),
    credentials: { username, password },
    entrypoint: optionalText(spec.entrypoint),
    command: optionalText(spec.command),
  };
}

export function evaluateContainers({ jobContainer, jobServiceContainers }: JobMessage, contexts: Contexts) {
  const services: Record<string, Container> = {};
  /** The names of the services that have no image. */
  const leftOut: string[] = [];
  for (const [name, given] of Object.entries(evaluate(jobServiceContainers, contexts) ?? {})) {
    const service = toContainer(given);
    if (service) services[name] = service;
    else leftOut.push(name);
  }
  return { container: toContainer(evaluate(jobContainer, contexts)), services, leftOut };
}
