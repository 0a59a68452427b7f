import { type DestinationStream, type Logger, pino } from "pino";

export type { Logger };

/** Log an error as `messageOf(error)`, never as an object: HTTP errors hold request headers and bodies. */
export function createLogger(level: string, destination?: DestinationStream): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination,
  );
}
