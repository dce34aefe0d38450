// Finding a viewer's names in what the reader types.

const BETWEEN_NAMES = /\s*(?:->|[,;→]|\sand\s|\s|[-–])\s*/g;

class Names {
  // A gene that is shown by its symbol is also found by its id, with or without the version.
  constructor(names, aliases) {
    this.all = [...new Set(names)];
    this.byKey = new Map();
    const add = (text, name) => {
      const key = tidied(text).toLowerCase();
      this.byKey.set(key, [...new Set([...(this.byKey.get(key) ?? []), name])]);
    };
    for (const name of this.all) add(name, name);
    for (const [id, label] of aliases) for (const text of [id, id.replace(/\.\d+$/, "")]) add(text, label);
  }

  // Returns the names that a text means. Case counts only where it tells two names apart.
  meant(text) {
    const equal = this.byKey.get(text.toLowerCase()) ?? [];
    const spelled = equal.filter((name) => tidied(name) === text);
    return spelled.length ? spelled : equal;
  }

  // Returns the other names that hold a text, with those that start with it first.
  similar(text) {
    const [lower, meant] = [text.toLowerCase(), this.meant(text)];
    const place = (name) => tidied(name).toLowerCase().indexOf(lower);
    const holding = this.all.filter((name) => place(name) >= 0 && !meant.includes(name));
    return holding.sort((a, b) => Math.sign(place(a)) - Math.sign(place(b)) || byName(a, b));
  }

  // Cuts a text into the longest names that it starts with, and any rest. A name may hold spaces and hyphens.
  // A hyphen cuts only between two names, since NKX2-5 is not NKX2 with 5.
  split(text) {
    if (!text || this.meant(text).length) return text ? [text] : [];
    for (const cut of [...text.matchAll(BETWEEN_NAMES)].reverse()) {
      const [head, tail] = [text.slice(0, cut.index), text.slice(cut.index + cut[0].length)];
      if (!this.meant(head).length) continue;
      const rest = this.split(tail);
      if (!/^[-–]$/.test(cut[0]) || this.meant(rest[0] ?? "").length) return [head, ...rest];
    }
    return [text];
  }

  // Returns a text with each id replaced by the name that is shown.
  spelled(text) {
    return this.split(tidied(text)).map((part) => this.meant(part)[0] ?? part).join(" ");
  }
}
