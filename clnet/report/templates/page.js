"use strict";
// Names come from the data, so they reach the page only as text nodes.

const byName = new Intl.Collator("en", { numeric: true }).compare;
const MOST_CHOICES = 2000;
const ARRAYS = { uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const counted = (count) => count.toLocaleString("en");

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

// A row stays if it has every word of the search.
function setUpTable(section) {
  const table = section.querySelector("table");
  if (!table) return;
  const input = section.querySelector("input");
  const rows = [...table.tBodies[0].rows];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\t"));
  const search = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows.forEach((row, at) => (row.hidden = !words.every((word) => texts[at].includes(word))));
    const found = rows.filter((row) => !row.hidden).length;
    section.querySelector(".count").textContent = words.length
      ? `${counted(found)} of ${counted(rows.length)} rows match.`
      : "Click a heading to sort.";
  };
  input.hidden = false;
  input.addEventListener("input", search);
  search();
  makeSortable(table);
}

function unpacked(column) {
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

function setUpViewer(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const [input, select, table] = ["input", "select", "table"].map((tag) => section.querySelector(tag));
  const columns = data.columns.map(unpacked);
  const [labels, ...others] = columns;
  const [sizes, signs] = [data.size, data.sign].map((title) => columns.find((each) => each.title === title)?.values);
  const places = new Map(data.choices.map((name, place) => [name, place]));
  const starts = [0];
  for (const held of data.held) starts.push(starts.at(-1) + held);
  let current = 0;

  function bar(row, longest) {
    const share = ((signs ? 50 : 100) * Math.abs(sizes[row])) / longest || 0;
    const made = element("div", signs?.[row] > 0 ? "bar up" : signs?.[row] < 0 ? "bar down" : "bar");
    made.style.width = `${share}%`;
    if (signs) made.style.marginLeft = `${signs[row] > 0 ? 50 : signs[row] < 0 ? 50 - share : 50 - share / 2}%`;
    return element("td", "bars", made);
  }

  function name(row) {
    const text = shown(labels, row);
    if (!places.has(text) || places.get(text) === current) return element("td", "", text);
    const link = element("button", "", text);
    link.addEventListener("click", () => {
      input.value = "";
      current = places.get(text);
      list();
    });
    return element("td", "", link);
  }

  function show() {
    const rows = Array.from({ length: data.held[current] }, (_, at) => starts[current] + at);
    const longest = Math.abs(sizes[rows[0]]);
    const cells = (row) => others.map((column) => element("td", column.texts ? "" : "n", shown(column, row)));
    table.tBodies[0].replaceChildren(...rows.map((row) => element("tr", "", name(row), bar(row, longest), ...cells(row))));
    for (const heading of table.tHead.rows[0].cells) heading.removeAttribute("aria-sort");
    table.parentNode.scrollTop = 0;
    const all = data.counts[current];
    let about = `${counted(rows.length)} listed` + (rows.length < all ? ` (the strongest of ${counted(all)})` : "");
    if (signs) {
      const side = (sign) => counted(rows.filter((row) => Math.sign(signs[row]) === sign).length);
      about += `, ${side(1)} ${data.sides[1]} and ${side(-1)} ${data.sides[0]}`;
    }
    section.querySelector(".about").replaceChildren(element("b", "", data.choices[current]), `: ${about}.`);
  }

  // A search finds the choices of that name first, and then those that have a row of that name
  // or, if no row is called just that, of a name that holds it.
  function list() {
    const wanted = input.value.trim().toLowerCase();
    const named = columns
      .filter((column) => wanted && column.texts)
      .map((column) => [column.values, column.texts.map((text) => text.toLowerCase())]);
    const having = (test) => {
      const marked = named.map(([values, texts]) => [values, texts.map(test)]);
      return (place) => marked.some(([values, marks]) => values.subarray(starts[place], starts[place + 1]).some((code) => marks[code]));
    };
    const exact = named.some(([, texts]) => texts.includes(wanted));
    const has = having((text) => (exact ? text === wanted : text.includes(wanted)));
    const grades = data.choices.map((choice, place) => {
      const lower = choice.toLowerCase();
      return lower === wanted ? 3 : lower.includes(wanted) ? 2 : has(place) ? 1 : 0;
    });
    const found = [...grades.keys()].filter((place) => grades[place]).sort((a, b) => grades[b] - grades[a]);
    if (wanted && found.length) current = found[0];
    const listed = found.slice(0, MOST_CHOICES);
    if (found.length && !listed.includes(current)) listed.unshift(current);
    const text = (place) => `${data.choices[place]} (${counted(data.counts[place])})${grades[place] === 1 ? " has it" : ""}`;
    select.replaceChildren(...listed.map((place) => new Option(text(place), place, false, place === current)));
    section.querySelector(".count").textContent =
      `${counted(found.length)} of ${counted(grades.length)}.` + (found.length > MOST_CHOICES ? " Search to see more." : "");
    if (found.length) return show();
    table.tBodies[0].replaceChildren();
    section.querySelector(".about").textContent = "Nothing here has that name.";
  }

  if (!data.choices.length) return section.append(element("p", "", "There are none."));
  const heading = (column) => element("th", column.texts ? "" : "n", element("button", "", column.title));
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
