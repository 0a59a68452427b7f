import { parse } from "yaml";
import { type Checked, checkValues } from "./parse.ts";
import { messageOf } from "../runtime/errors.ts";

export const CONFIG_KEY = "values.yaml";

/** Reads the text of the configuration's ConfigMap. */
export function readConfig(text: string): Checked {
  try {
    return checkValues(parse(text, { merge: true, prettyErrors: false }));
  } catch (error) {
    return { mistakes: [{ path: [], message: messageOf(error) }] };
  }
}
