export interface Check {
  /** `warn`: jobs run, but a person should know. `fail`: some do not. */
  verdict: "ok" | "warn" | "fail";
  subject: string;
  message: string;
  fix?: string;
}

export function checkLines(checks: Check[]): string[] {
  const count = (wanted: Check["verdict"]) => checks.filter(({ verdict }) => verdict === wanted).length;
  return [
    ...checks.flatMap(({ verdict, subject, message, fix }) => [
      `${(verdict === "ok" ? verdict : verdict.toUpperCase()).padEnd(6)}${subject}: ${message}`,
      ...(fix ? [`      fix: ${fix}`] : []),
    ]),
    "",
    `${count("ok")} ok, ${count("warn")} to note, ${count("fail")} failed`,
  ];
}
