import { expect, test } from "vitest";
import { addressOf } from "./address.ts";

test.for([
  ["https://github.com/acme", "https://api.github.com", "/orgs/acme"],
  ["https://WWW.GitHub.com/acme/shop.git", "https://api.github.com", "/repos/acme/shop"],
  ["https://acme.ghe.com/Enterprises/acme/", "https://api.acme.ghe.com", "/enterprises/acme"],
  ["http://git.example.com:8080//acme//", "http://git.example.com:8080/api/v3", "/orgs/acme"],
])("%s is served by %s under %s", ([url, api, prefix]) => {
  expect(addressOf(url)).toMatchObject({ api, prefix });
});
