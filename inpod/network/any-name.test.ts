import { decode, encode } from "dns-packet";
import { expect, test } from "vitest";
import { answerBareName } from "./any-name.ts";
import { parseResolvConf } from "./resolv-conf.ts";

function addresses(name, type, podIp = "10.1.2.3") {
  const answer = answerBareName(encode({ type: "query", id: 7, questions: [{ name, type }] }), podIp);
  return answer && decode(answer).answers.map(({ data }) => data);
}

test("a bare name has the pod's address and no other, and every other query is left to the cluster", () => {
  expect(addresses("my_db", "A")).toEqual(["10.1.2.3"]);
  expect(addresses("my_db", "AAAA")).toEqual([]);
  expect(addresses("my_db", "AAAA", "fd00::1")).toEqual(["fd00::1"]);
  expect(addresses("db.jobs.svc.cluster.local", "A")).toBeUndefined();
  expect(addresses("com", "NS")).toBeUndefined();
  expect(answerBareName(Buffer.from("junk"), "10.1.2.3")).toBeUndefined();
});

test("the kubelet's resolv.conf is read", () => {
  expect(parseResolvConf("# a\nsearch a.svc svc\nnameserver 10.0.0.10\noptions ndots:5 edns0\n")).toEqual({
    nameserver: "10.0.0.10",
    searches: ["a.svc", "svc"],
    options: ["ndots:5", "edns0"],
  });
  expect(parseResolvConf("")).toBeUndefined();
});
