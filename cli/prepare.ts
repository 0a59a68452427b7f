// npm's `prepare` script: builds the command for `npm pack`, and for an install from a git URL.
import { execSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const { _PACOTE_NO_PREPARE_: isGitInstall, npm_config_global: isGlobal, npm_package_name: name = "" } = process.env;

// Under `npm install -g`, the install that should fetch a clone's build tools is global too. It fetches none, and turns
// the package's folder into a link to the clone, which is about to be deleted.
if (isGitInstall && isGlobal === "true") {
  const folder = join(execSync("npm root", { encoding: "utf8" }).trim(), name);
  if (existsSync(folder) && realpathSync(folder) === realpathSync(".")) {
    unlinkSync(folder);
    mkdirSync(folder);
  }
  execSync("npm ci --global=false --location=project --prefix=. --include=dev --ignore-scripts", { stdio: "inherit" });
}

execSync("node deploy/build.ts cli", { stdio: "inherit" });
