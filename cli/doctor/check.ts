export interface Check {
  /** `warn` means that jobs run but something needs attention, and `fail` that some jobs cannot run. */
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
