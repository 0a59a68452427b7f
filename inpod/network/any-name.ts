import { isIPv6 } from "node:net";
import { decode, encode, type Packet, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";

function parse(message: Buffer): Packet | undefined {
  try {
    return decode(message);
  } catch {
    return undefined;
  }
}

/**
 * Answers a DNS query for a name without a dot with `ip`, and returns `undefined` for any other message. A client asks
 * for the bare name only after its search domains have failed, so no name that resolved before is changed.
 */
export function answerBareName(message: Buffer, ip: string): Buffer | undefined {
  const query = parse(message);
  const [question] = query?.questions ?? [];
  if (!query || !question || question.name.includes(".")) return undefined;
  if (question.type !== "A" && question.type !== "AAAA") return undefined;
  const type = isIPv6(ip) ? "AAAA" : "A";
  return encode({
    type: "response",
    id: query.id,
    flags: RECURSION_DESIRED | RECURSION_AVAILABLE,
    questions: [question],
    answers: question.type === type ? [{ type, name: question.name, ttl: 60, data: ip }] : [],
  });
}
