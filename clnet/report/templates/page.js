"use strict";
// Names come from the data, so they reach the page only as text nodes.

const byName = new Intl.Collator("en", { numeric: true }).compare;
const MOST_CHOICES = 2000;
const MOST_SUGGESTIONS = 20;
const ARRAYS = { uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const counted = (count) => count.toLocaleString("en");
const tidied = (text) => text.trim().replace(/\s+/g, " ");
const wordsOf = (text) => text.toLowerCase().split(/[\s,;]+/).filter(Boolean);

function button(text, act) {
  const made = element("button", "", text);
  made.addEventListener("click", act);
  return made;
}

// Numbers sort from the largest first, and names from A. Empty cells stay last.
function makeSortable(table) {
  table.tHead.addEventListener("click", (event) => {
    const heading = event.target.closest("th");
    if (!heading?.querySelector("button")) return;
    const numeric = heading.classList.contains("n");
    const before = heading.getAttribute("aria-sort");
    const rising = before ? before === "descending" : !numeric;
    for (const each of heading.parentNode.cells) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const number = (text) => Number(text.replace("inf", "Infinity"));
    const compare = numeric ? (a, b) => number(a) - number(b) || 0 : byName;
    const rows = [...table.tBodies[0].rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
    rows.sort(([a], [b]) => (a === "") - (b === "") || (rising ? compare(a, b) : compare(b, a)));
    table.tBodies[0].append(...rows.map(([, row]) => row));
  });
}

// A row matches if it has every word of the search as a whole word, since APC is not ANAPC11.
// Only if none does are the rows shown that have them within longer words, as suggestions.
function setUpTable(section) {
  const table = section.querySelector("table");
  if (!table) return;
  const input = section.querySelector("input");
  const rows = [...table.tBodies[0].rows];
  const rowWords = rows.map((row) => [...row.cells].flatMap((cell) => wordsOf(cell.textContent)));
  const search = () => {
    const words = wordsOf(input.value);
    const having = (test) => new Set(rows.filter((_, at) => words.every((word) => rowWords[at].some((own) => test(own, word)))));
    const matches = having((own, word) => own === word);
    const similar = matches.size ? new Set() : having((own, word) => own.includes(word));
    for (const row of rows) row.hidden = !matches.has(row) && !similar.has(row);
    table.classList.toggle("suggested", similar.size > 0);
    const suggested = similar.size ? ` Suggestions only: ${counted(similar.size)} with that as part of a longer name.` : "";
    section.querySelector(".count").textContent = words.length
      ? `${counted(matches.size)} of ${counted(rows.length)} rows match.${suggested}`
      : "Click a heading to sort.";
  };
  input.hidden = false;
  input.addEventListener("input", search);
  search();
  makeSortable(table);
}

function decoded(column) {
  const text = atob(column.bytes);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return { ...column, values: new ARRAYS[column.type](bytes.buffer) };
}

function shown(column, row) {
  const value = column.values[row];
  if (column.texts) return column.texts[value];
  if (Number.isNaN(value)) return "";
  const rounded = Number(value.toPrecision(3));
  return value && Math.abs(value) < 1e-3 ? rounded.toExponential() : String(Number.isInteger(value) ? value : rounded);
}

// Sorts names into those that a search means, and others that hold it, with those that start with it first.
// Case counts only where it tells two names apart.
function lookUp(wanted, names) {
  const lower = wanted.toLowerCase();
  const holding = names.map((name) => [name, tidied(name).toLowerCase()]).filter(([, text]) => text.includes(lower));
  const equal = holding.filter(([, text]) => text === lower).map(([name]) => name);
  const spelled = equal.filter((name) => tidied(name) === wanted);
  const meant = new Set(spelled.length ? spelled : equal);
  const similar = holding.filter(([name]) => !meant.has(name));
  similar.sort(([a, first], [b, second]) => second.startsWith(lower) - first.startsWith(lower) || byName(a, b));
  return [meant, similar.map(([name]) => name)];
}

function setUpViewer(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const [input, select, table] = ["input", "select", "table"].map((tag) => section.querySelector(tag));
  const columns = data.columns.map(decoded);
  const [labels, ...others] = columns;
  const [sizes, signs] = [data.size, data.sign].map((wanted) => columns.find((each) => each.name === wanted)?.values);
  const indices = new Map(data.choices.map((name, index) => [name, index]));
  const starts = [0];
  for (const kept of data.kept) starts.push(starts.at(-1) + kept);
  const named = columns.filter((column) => column.texts);
  const names = [...new Set([data.choices, ...named.map((column) => column.texts)].flat())];
  const isCut = data.kept.some((kept, index) => kept < data.counts[index]);
  // A gene that is shown by its symbol is also found by its id, with or without the version.
  const aliases = new Map((data.aliases ?? []).flatMap(([id, label]) => [[id.replace(/\.\d+$/, ""), label], [id, label]]));
  let current = 0;
  let meant = new Set();

  function search(text) {
    input.value = text;
    list();
  }

  function bar(row, longest) {
    const share = ((signs ? 50 : 100) * Math.abs(sizes[row])) / longest || 0;
    const made = element("div", signs?.[row] > 0 ? "bar up" : signs?.[row] < 0 ? "bar down" : "bar");
    made.style.width = `${share}%`;
    if (signs) made.style.marginLeft = `${signs[row] > 0 ? 50 : signs[row] < 0 ? 50 - share : 50 - share / 2}%`;
    return element("td", "bars", made);
  }

  function name(row) {
    const text = shown(labels, row);
    if (!indices.has(text) || indices.get(text) === current) return element("td", "", text);
    const go = () => {
      current = indices.get(text);
      search("");
    };
    return element("td", "", button(text, go));
  }

  function show() {
    const rows = Array.from({ length: data.kept[current] }, (_, at) => starts[current] + at);
    const longest = Math.abs(sizes[rows[0]]);
    const cells = (row) => others.map((column) => element("td", column.texts ? "" : "n", shown(column, row)));
    const kind = (row) => (named.some((column) => meant.has(shown(column, row))) ? "found" : "");
    table.tBodies[0].replaceChildren(...rows.map((row) => element("tr", kind(row), name(row), bar(row, longest), ...cells(row))));
    for (const heading of table.tHead.rows[0].cells) heading.removeAttribute("aria-sort");
    table.parentNode.scrollTop = Math.max(0, (table.querySelector(".found")?.offsetTop ?? 0) - 2 * table.tHead.offsetHeight);
    const all = data.counts[current];
    let about = `${counted(rows.length)} listed` + (rows.length < all ? ` (the strongest of ${counted(all)})` : "");
    if (signs) {
      const side = (sign) => counted(rows.filter((row) => Math.sign(signs[row]) === sign).length);
      about += `, ${side(1)} ${data.sides[1]} and ${side(-1)} ${data.sides[0]}`;
    }
    section.querySelector(".about").replaceChildren(element("b", "", data.choices[current]), `: ${about}.`);
  }

  // For each column that has the name that is meant, the choices with such a row.
  function holders() {
    return named.flatMap((column) => {
      const marks = column.texts.map((text) => meant.has(text));
      const has = (index) => column.values.subarray(starts[index], starts[index + 1]).some((code) => marks[code]);
      return marks.includes(true) ? [[column.name, [...data.choices.keys()].filter(has)]] : [];
    });
  }

  // Says on which side the name is. Rows that the page had no room for still leave their names.
  function answer(wanted, isChoice, held) {
    if (!meant.size) return `${wanted} ${data.absent}.`;
    const picks = (count) => `${counted(count)} ${count === 1 ? data.pick : `${data.pick.replace(/y$/, "ie")}s`}`;
    const sides = held.map(([column, own]) => `as ${column} under ${picks(own.length)}`);
    const text = `${[...meant].join(" or ")} is listed ${[...(isChoice ? [`as ${data.pick}`] : []), ...sides].join(", and ")}`;
    if (!held.length) return `${text}, and not as ${labels.name}.`;
    return `${text}.${isCut ? " The page holds only the strongest rows, and the result's tables may have more." : ""}`;
  }

  function suggest(similar) {
    const links = similar.slice(0, MOST_SUGGESTIONS).flatMap((text) => [" ", button(text, () => search(text))]);
    const more = similar.length > MOST_SUGGESTIONS ? ` and ${counted(similar.length - MOST_SUGGESTIONS)} more` : "";
    section.querySelector(".suggestions").replaceChildren(...(links.length ? ["Suggestions, which are other names:", ...links, more] : []));
  }

  // A search lists the choice of just that name, and then those that have a row of just that name.
  function list() {
    const typed = tidied(input.value);
    const wanted = names.includes(typed) ? typed : (aliases.get(typed) ?? typed);
    const [exact, similar] = wanted ? lookUp(wanted, names) : [new Set(), []];
    meant = exact;
    const own = new Set([...data.choices.keys()].filter((index) => !wanted || meant.has(data.choices[index])));
    const held = holders();
    const found = [...new Set([...own, ...held.flatMap(([, having]) => having)])];
    if (wanted && found.length) current = found[0];
    const listed = found.slice(0, MOST_CHOICES);
    if (found.length && !listed.includes(current)) listed.unshift(current);
    const text = (index) => `${data.choices[index]} (${counted(data.counts[index])})${own.has(index) ? "" : " has it"}`;
    select.replaceChildren(...listed.map((index) => new Option(text(index), index, false, index === current)));
    section.querySelector(".count").textContent =
      `${counted(found.length)} of ${counted(data.choices.length)}.` + (found.length > MOST_CHOICES ? " Search to see more." : "");
    section.querySelector(".answer").textContent = wanted && found.length ? answer(wanted, own.size > 0, held) : "";
    suggest(similar);
    if (found.length) return show();
    table.tBodies[0].replaceChildren();
    section.querySelector(".about").textContent = answer(wanted, false, held);
  }

  if (!data.choices.length) return section.append(element("p", "", "There are none."));
  const heading = (column) => element("th", column.texts ? "" : "n", element("button", "", column.name));
  const sides = signs ? [element("span", "", `◀ ${data.sides[0]}`), element("span", "", `${data.sides[1]} ▶`)] : [];
  table.tHead.append(element("tr", "", heading(labels), element("th", "bars", ...sides), ...others.map(heading)));
  table.classList.toggle("signed", Boolean(signs));
  input.addEventListener("input", list);
  select.addEventListener("change", () => {
    current = Number(select.value);
    show();
  });
  makeSortable(table);
  section.querySelector(".viewing").hidden = false;
  list();
}

// In a notebook's frame, a link to a part would otherwise load the notebook's own address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    if (window.top === window) return;
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
document.querySelectorAll("section.table").forEach(setUpTable);
document.querySelectorAll("section.viewer").forEach(setUpViewer);
