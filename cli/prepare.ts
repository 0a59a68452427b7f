// npm's `prepare` script: builds the command for `npm pack`, and for an install from a git URL.
import { execSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const { _PACOTE_NO_PREPARE_: isGitInstall, npm_config_global: isGlobal, npm_package_name: name = "" } = process.env;

// To install from a git URL, npm clones the repository and runs an inner install there to fetch the build tools. Under
// `-g` that inner install is global too: it fetches no tools, and turns the installed package's folder into a link to
// the clone, which npm is about to delete. So the link is undone here, and the tools are fetched.
if (isGitInstall && isGlobal === "true") {
  const folder = join(execSync("npm root", { encoding: "utf8" }).trim(), name);
  if (existsSync(folder) && realpathSync(folder) === realpathSync(".")) {
    unlinkSync(folder);
    mkdirSync(folder);
  }
  execSync("npm ci --global=false --location=project --prefix=. --include=dev --ignore-scripts", { stdio: "inherit" });
}

execSync("node deploy/build.ts cli", { stdio: "inherit" });
