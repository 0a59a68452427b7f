// The floor of a container hook: a Node start that answers as little as the runner accepts, and runs nothing.
const fs = process.getBuiltinModule("node:fs");

const { command, responseFile } = JSON.parse(fs.readFileSync(0, "utf8"));
if (command === "prepare_job") fs.writeFileSync(responseFile, '{"isAlpine": false}');
