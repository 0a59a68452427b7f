// The DOM library would put its globals into every server file, so the few that the script uses are declared here.
interface DomNode {
  nodeName: string;
  nodeValue: string | null;
  textContent: string;
  id?: string;
  className: string;
  attributes?: Iterable<{ name: string; value: string }>;
  childNodes: Iterable<DomNode>;
  isEqualNode(other: DomNode): boolean;
  getAttribute(name: string): string | null;
  setAttribute(name: string, value: string): void;
  removeAttribute(name: string): void;
  append(child: DomNode): void;
  replaceWith(other: DomNode): void;
  remove(): void;
}
interface DomDocument {
  hidden: boolean;
  body: DomNode;
  querySelector(selector: string): DomNode | null;
}
declare const document: DomDocument;
declare const location: { href: string };
declare const DOMParser: new () => { parseFromString(text: string, type: "text/html"): DomDocument };

/** Runs in the browser, from its own source text: it must use nothing else of this program. */
async function refresher(): Promise<void> {
  const PAUSE_MS = 2000;
  const DEADLINE_MS = 8000;

  /** Changes only what differs, so that focus, selected text, typed text and opened lists stay. */
  function morph(old: DomNode, fresh: DomNode): void {
    if (old.isEqualNode(fresh)) return;
    if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
    old.nodeValue = fresh.nodeValue;
    for (const { name } of Array.from(old.attributes ?? []))
      if (name !== "open" && fresh.getAttribute(name) === null) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes ?? [])
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    const had = [...old.childNodes];
    const wanted = [...fresh.childNodes];
    for (const [index, child] of wanted.entries()) {
      const present = had[index];
      if (present) morph(present, child);
      else old.append(child);
    }
    for (const child of had.slice(wanted.length)) child.remove();
  }

  async function update(): Promise<void> {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(DEADLINE_MS) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    const old = document.querySelector("main");
    if (!response.ok || !old || !fresh) throw new Error("the answer is not the status page");
    morph(old, fresh);
  }

  function report(state: "live" | "lost", text: string): void {
    const contact = document.querySelector("#contact");
    document.body.className = state;
    if (contact && contact.textContent !== text) contact.textContent = text;
  }

  let heardAt = new Date();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (document.hidden) continue;
    try {
      await update();
      heardAt = new Date();
      report("live", "Live");
    } catch {
      report("lost", `Lost contact. Showing the state at ${heardAt.toLocaleTimeString()}, and trying again.`);
    }
  }
}

export const SCRIPT = `(${refresher.toString()})();`;
