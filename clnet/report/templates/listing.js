// A table's rows on the screen: searched, sorted, copied and downloaded.

const AT_MOST = "≤ ";
const wordsOf = (text) => text.toLowerCase().split(/[\s,;]+/).filter(Boolean);
const withoutMark = (text) => text.replace(AT_MOST, "");

// A name is guarded against being run as a formula, and quoted, as in the result's own tables.
function asField(text) {
  const guarded = /^('+[=+\-@]|[=@]|[+-].*[(|!])/s.test(text) ? `'${text}` : text;
  return /^#|["\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

class Listing {
  // Of more than `step` rows, so many are drawn at a time. A search, a copy and a download cover all.
  constructor(section, step = Infinity) {
    this.section = section;
    this.step = step;
    this.input = section.querySelector(".filter");
    this.table = section.querySelector("table");
    this.more = section.querySelector(".more");
    this.onSearch = () => {};
    this.spell = (text) => text;
    this.input.addEventListener("input", () => this.search());
    this.table.tHead.addEventListener("click", (event) => this.sortBy(event.target.closest("th")));
    this.table.tHead.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      this.sortBy(event.target.closest("th"));
    });
    this.more?.addEventListener("click", () => {
      this.draw(this.drawn + step);
      if (this.more.hidden) this.table.parentNode.focus({ preventScroll: true });
    });
    section.querySelector(".copy").addEventListener("click", () => copy(section, this.text(), plural(this.found.length, "row")));
    section.querySelector(".download").addEventListener("click", () => {
      const words = [section.querySelector("h2").textContent, ...Object.values(this.constants)];
      download(section, words, "tsv", new Blob([this.text()], { type: "text/tab-separated-values" }));
    });
    this.input.parentNode.hidden = false;
  }

  // A row has its `cells` as text, `make`, which gives its element, and `searched` if only some cells are.
  // `constants` are columns for the copies alone.
  show(rows, constants = {}) {
    this.rows = rows;
    this.constants = constants;
    this.headings = [...this.table.tHead.rows[0].cells];
    for (const heading of this.headings) heading.tabIndex = 0;
    this.search();
  }

  // A row matches if it has every word of the search as a whole word, since APC is not ANAPC11.
  // Only if none does are the rows shown that have them within longer words, as suggestions.
  search() {
    const words = wordsOf(this.spell(this.input.value));
    const ownWords = (row) => (row.words ??= (row.searched ?? row.cells).flatMap(wordsOf));
    const having = (test) => this.rows.filter((row) => words.every((word) => ownWords(row).some((own) => test(own, word))));
    const matches = having((own, word) => own === word);
    this.found = matches.length ? matches : having((own, word) => own.includes(word));
    const similar = this.found.length - matches.length;
    this.table.classList.toggle("suggested", similar > 0);
    const suggested = similar ? ` Suggestions only: ${counted(similar)} with that as part of a longer name.` : "";
    this.summary = words.length
      ? `${counted(matches.length)} of ${plural(this.rows.length, "row")} match “${tidied(this.input.value)}”.${suggested}`
      : `${plural(this.rows.length, "row")}.`;
    this.section.querySelector(".done").textContent = "";
    this.draw(this.step);
    this.table.parentNode.scrollTop = 0;
    this.onSearch(matches);
  }

  draw(count) {
    this.drawn = Math.min(count, this.found.length);
    fill(this.table.tBodies[0], this.found.slice(0, this.drawn).map((row) => (row.element ??= row.make())));
    const isCut = this.drawn < this.found.length;
    this.section.querySelector(".count").textContent = this.summary + (isCut ? ` The first ${counted(this.drawn)} are shown.` : "");
    if (this.more) this.more.hidden = !isCut;
  }

  // Numbers sort from the largest first, and names from A. Empty cells stay last.
  sortBy(heading) {
    if (!heading) return;
    const numeric = heading.classList.contains("n");
    const before = heading.getAttribute("aria-sort");
    const rising = before ? before === "descending" : !numeric;
    for (const each of this.headings) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const number = (text) => Number(withoutMark(text).replace("inf", "Infinity"));
    const compare = numeric ? (a, b) => number(a) - number(b) || 0 : byName;
    const keyed = this.rows.map((row) => [row.cells[heading.cellIndex], row]);
    keyed.sort(([a], [b]) => (a === "") - (b === "") || (rising ? compare(a, b) : compare(b, a)));
    this.rows = keyed.map(([, row]) => row);
    this.search();
  }

  // The rows that were found, with tabs between their cells. Numbers lose their marks, so that they stay numbers.
  text() {
    const isNumeric = this.headings.map((heading) => heading.classList.contains("n"));
    const names = [...Object.keys(this.constants), ...this.headings.map((heading) => heading.textContent)];
    const constants = Object.values(this.constants).map(asField);
    const lines = this.found.map((row) => [...constants, ...row.cells.map((cell, at) => (isNumeric[at] ? withoutMark : asField)(cell))]);
    return [names.map(asField), ...lines].map((line) => `${line.join("\t")}\n`).join("");
  }
}

function setUpTable(section) {
  const table = section.querySelector("table");
  if (!table) return;
  const rows = [...table.tBodies[0].rows].map((row) => ({ cells: [...row.cells].map((cell) => cell.textContent), element: row }));
  new Listing(section).show(rows);
}
