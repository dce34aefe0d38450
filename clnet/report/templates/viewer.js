// A viewer. The reader picks a name on one of its sides, such as a regulator or a target, and sees that name's rows.

const MOST_CHOICES = 2000;
const MOST_SUGGESTIONS = 20;
const MOST_GROUPS = 30;
const ROWS_AT_A_TIME = 1000;

class Viewer {
  // `visit` is given the change that a link makes, so that the browser's Back can undo it.
  constructor(section, data, columns, visit) {
    Object.assign(this, { section, data, columns, visit });
    this.column = (name) => columns.find((each) => each.name === name);
    this.sides = data.picks.map(this.column).filter((each) => each.texts);
    for (const side of this.sides) side.codeOf = new Map(side.texts.map((name, code) => [name, code]));
    this.names = new Names(this.sides.flatMap((side) => side.texts), data.aliases ?? []);
    this.find = section.querySelector(".find");
    this.select = section.querySelector("select");
    this.listing = new Listing(section, ROWS_AT_A_TIME);
    this.listing.spell = (text) => this.names.spelled(text);
    this.listing.onSearch = (matches) => this.answer(matches);
    this.radios = this.sides.map((side, at) => {
      const radio = Object.assign(element("input"), { type: "radio", name: section.id, autocomplete: "off" });
      radio.addEventListener("change", () => this.turnTo(at));
      section.querySelector("fieldset").append(element("label", "", radio, ` ${side.name}`));
      return radio;
    });
    this.find.addEventListener("input", () => this.search());
    this.select.addEventListener("change", () => {
      this.name = this.sides[this.side].texts[this.select.value];
      this.show();
    });
    this.restore({ side: 0, name: this.sides[0].texts[0], find: "", filter: "" });
  }

  get state() {
    return { side: this.side, name: this.name, find: this.find.value, filter: this.listing.input.value };
  }

  restore({ side, name, find, filter }) {
    if (!this.sides[side]) return; // the page has been rebuilt since
    this.usualSide = this.side = side;
    this.name = name;
    this.find.value = find;
    this.listing.input.value = filter;
    this.list();
  }

  // Returns what the box holds: a first name as it was typed, the names that this means, and any that follow it.
  sought() {
    const [wanted = "", ...others] = this.names.split(tidied(this.find.value));
    return { wanted, meant: this.names.meant(wanted), others };
  }

  // One name is taken on the side that the reader chose, if it is there. Two are read in the table's own order
  // if they can be, so that a pair is not mistaken for its reverse. Else they are taken on a side where they meet.
  search() {
    const { meant, others } = this.sought();
    const holds = (at, names) => names.some((name) => this.sides[at]?.codeOf.has(name));
    const possible = [others.length ? 0 : this.usualSide, ...this.sides.keys()].filter((at) => holds(at, meant));
    const partners = others.map((text) => this.names.meant(text));
    const isInOrder = this.sides.length === 2 && holds(0, meant) && holds(1, partners.flat());
    const meet = (at) => meant.some((name) => this.haveRow(this.sides[at], name, partners));
    this.side = (isInOrder ? 0 : possible.find(meet)) ?? possible[0] ?? this.side;
    if (meant.length) this.listing.input.value = others.join(" ");
    this.list();
  }

  // Tells whether one of a name's rows has, on its other sides, a name of each of the `partners`.
  haveRow(side, name, partners) {
    const has = (row, names) => this.sides.some((other) => other !== side && names.includes(other.text(row)));
    return this.rowsOf(side, name).some((row) => partners.every((names) => has(row, names)));
  }

  turnTo(side) {
    const stays = this.sides[side].codeOf.has(this.name);
    this.restore({ side, name: this.name, find: stays ? this.find.value : "", filter: "" });
  }

  // Following a link removes it, so the keyboard's focus goes to the list.
  linkTo(text, side, name, filter = "") {
    return link(text, () => {
      this.visit(() => this.restore({ side, name, find: "", filter }));
      this.select.focus({ preventScroll: true });
    });
  }

  list() {
    const side = this.sides[this.side];
    const { wanted, meant, others } = this.sought();
    side.inOrder ??= this.side ? [...side.texts].sort(byName) : side.texts;
    const found = wanted ? meant.filter((name) => side.codeOf.has(name)) : side.inOrder;
    if (found.length && !found.includes(this.name)) this.name = found[0];
    const listed = found.slice(0, MOST_CHOICES);
    if (found.length && !listed.includes(this.name)) listed.unshift(this.name);
    const option = (name, code) => new Option(`${name} (${counted(side.counts[code])})`, code, false, name === this.name);
    fill(this.select, listed.map((name) => option(name, side.codeOf.get(name))));
    this.select.setAttribute("aria-label", `Pick a ${side.name}`);
    this.radios[this.side].checked = true;
    const more = found.length > MOST_CHOICES ? ` The first ${counted(MOST_CHOICES)} are listed; search for another.` : "";
    this.say(".listed", `${wanted ? `${found.length} of ` : ""}${plural(side.texts.length, side.name)}.${more}`);
    this.suggest(wanted && !others.length ? this.names.similar(wanted) : []);
    this.section.querySelector(".chosen").classList.toggle("empty", !found.length);
    if (found.length) return this.show();
    this.section.querySelector("tbody").replaceChildren();
    const other = this.columns.find((column) => column.texts?.some((text) => text.toLowerCase() === wanted.toLowerCase()));
    this.say(".about", other ? `${wanted} is in the column ${other.name}. Pick a ${side.name}, and search its rows.` : `${wanted} ${this.data.absent}.`);
    this.say(".means");
    this.say(".answer");
  }

  suggest(similar) {
    const search = (name) => {
      this.find.value = name;
      this.find.focus();
      this.search();
    };
    const links = similar.slice(0, MOST_SUGGESTIONS).flatMap((name) => [" ", link(name, () => search(name))]);
    const more = similar.length > MOST_SUGGESTIONS ? ` and ${counted(similar.length - MOST_SUGGESTIONS)} more` : "";
    this.say(".suggestions", ...(links.length ? ["Suggestions, which are other names:", ...links, more] : []));
  }

  say(selector, ...parts) {
    this.section.querySelector(selector).replaceChildren(...parts);
  }

  rowsOf(side, name) {
    const [rows, code] = [[], side.codeOf.get(name)];
    for (let row = side.codes.indexOf(code); row >= 0; row = side.codes.indexOf(code, row + 1)) rows.push(row);
    return rows;
  }

  show() {
    const { data, name } = this;
    const side = this.sides[this.side];
    const [size, sign] = [data.size, data.sign].map(this.column);
    const partnerSide = this.side ? 0 : Math.min(1, this.sides.length - 1);
    const partner = this.sides[partnerSide];
    const shown = [...new Set([partner, size, ...this.columns.filter((column) => column !== side)])];
    const merit = (value) => (Number.isNaN(value) ? -Infinity : data.highestFirst ? value : Math.abs(value));
    const rows = this.rowsOf(side, name).map((row) => [row, size.number(row)]).sort(([, a], [, b]) => merit(b) - merit(a) || 0);
    const longest = rows.reduce((most, [, value]) => Math.max(most, Number.isFinite(value) ? Math.abs(value) : 0), 0);

    const make = (row, value, cells) => {
      const made = cells.map((text, at) => element("td", shown[at]?.texts ? "" : "n", text));
      made[0].replaceChildren(this.linkTo(cells[0], partnerSide, cells[0]));
      drawBar(made[1], Math.min(1, Math.abs(value) / longest || 0), sign && Math.sign(sign.number(row) || 0));
      return element("tr", "", ...made);
    };
    const headings = shown.map((column) => element("th", column.texts ? "" : "n", column.name));
    headings[1].classList.add("bars");
    if (sign) headings[1].dataset.sides = `◀ ${data.sides[0]} | ${data.sides[1]} ▶`;
    this.listing.table.tHead.replaceChildren(element("tr", "", ...headings, element("th", "n", "place")));
    this.listing.table.classList.toggle("signed", Boolean(sign));
    this.listing.input.placeholder = `Find a ${partner.name}`;
    this.describe(side, partner, rows.map(([row]) => row));
    const listed = rows.map(([row, value], at) => {
      const cells = [...shown.map((column) => column.text(row)), String(at + 1)];
      return { cells, searched: cells.filter((_, column) => shown[column]?.texts), make: () => make(row, value, cells) };
    });
    this.listing.show(listed, { [side.name]: name });
  }

  describe(side, partner, rows) {
    const { data, name } = this;
    const [size, sign, groups] = [data.size, data.sign, data.groups].map(this.column);
    const all = side.counts[side.codeOf.get(name)];
    let about = ` as ${side.name}: ${plural(rows.length, this.sides.length > 2 ? "row" : partner.name)}`;
    if (rows.length < all) about += ` (the strongest of ${counted(all)})`;
    if (sign) {
      const count = (wanted) => counted(rows.filter((row) => Math.sign(sign.number(row)) === wanted).length);
      about += `, ${count(1)} ${data.sides[1]} and ${count(-1)} ${data.sides[0]}`;
    }
    const elsewhere = this.sides.flatMap((other, at) => {
      if (other === side || !other.codeOf.has(name)) return [];
      return [" See it ", this.linkTo(`as ${other.name} (${counted(other.counts[other.codeOf.get(name)])})`, at, name), "."];
    });
    this.say(".about", element("b", "", name), `${about}.`, ...elsewhere);
    this.say(".means", groups && !this.side && rows.length === all ? meansByGroup(rows, size, groups) : "");
  }

  // Says that the pair which the reader looked up is not here, and whether it is the other way round.
  answer(matches) {
    const wanted = this.names.spelled(this.listing.input.value);
    if (!wanted || matches.length) return this.say(".answer");
    const side = this.sides[this.side];
    const isCut = this.listing.rows.length < side.counts[side.codeOf.get(this.name)];
    const caveat = isCut ? " The page holds only its strongest rows, and the result's tables may have the pair." : "";
    const other = this.names.meant(wanted).find((name) => this.haveRow(side, name, [[this.name]]));
    const isReversed = other !== undefined;
    const reverse = isReversed ? [" It is ", this.linkTo("the other way round", this.side, other, this.name), "."] : [];
    this.say(".answer", `${wanted} is not listed here with the ${side.name} ${this.name}.${caveat}`, ...reverse);
  }
}

// The bar is the cell's decoration, so that a row which is selected and copied stays one line.
function drawBar(cell, share, sign) {
  const width = sign === undefined ? share : share / 2;
  const start = sign === undefined ? 0 : 0.5 - (width * (1 - sign)) / 2;
  cell.classList.add("bars", sign > 0 ? "up" : sign < 0 ? "down" : "plain");
  cell.style.cssText = `--start: ${start}; --width: ${width}`;
}

function meansByGroup(rows, size, groups) {
  const sums = new Map();
  for (const row of rows) {
    const [sum, count] = sums.get(groups.text(row)) ?? [0, 0];
    sums.set(groups.text(row), [sum + size.number(row), count + 1]);
  }
  sums.delete("");
  const means = [...sums].map(([group, [sum, count]]) => [group, sum / count, count]).sort((a, b) => b[1] - a[1]);
  const texts = means.slice(0, MOST_GROUPS).map(([group, mean, count]) => `${group} ${numberText(mean, 3)} (n = ${counted(count)})`);
  const more = means.length > MOST_GROUPS ? `; and ${counted(means.length - MOST_GROUPS)} lower ones` : "";
  return means.length ? `Mean ${size.name} by ${groups.name}: ${texts.join("; ")}${more}.` : "";
}

async function setUpViewer(section, visit) {
  const script = section.querySelector("script");
  if (!script) return;
  const data = JSON.parse(script.textContent);
  const columns = await Promise.all(data.columns.map((column) => decodedColumn(column, data.floors[column.name])));
  const viewer = new Viewer(section, data, columns, visit);
  section.querySelector(".viewing").removeAttribute("aria-busy");
  return viewer;
}
